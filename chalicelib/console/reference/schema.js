// JSON Schemas as lists of fields. A nested shape is drawn when it is opened, as some hold themselves.
import { html, useState } from "../lib/dom.js";
import { Markdown } from "../lib/markdown.js";

const LIMITS = {
  minimum: "at least",
  exclusiveMinimum: "above",
  maximum: "at most",
  maxLength: "length up to",
  maxItems: "items up to",
  pattern: "matches",
  default: "default",
};

/** The shapes that a value may have, with references followed and null left out. */
export function choices(schema, named) {
  const { $ref, anyOf, oneOf, ...own } = schema;
  if ($ref) {
    const name = $ref.split("/").pop();
    return choices({ title: name, ...named[name], ...own }, named);
  }
  const listed = anyOf ?? oneOf;
  if (listed) return listed.flatMap((choice) => choices(choice, named));
  return schema.type === "null" ? [] : [schema];
}

const inside = (shape) =>
  shape.items ?? (typeof shape.additionalProperties === "object" && shape.additionalProperties);

function typeName(schema, named) {
  const names = choices(schema, named).map((shape) => {
    if ("const" in shape || shape.enum) return (shape.enum ?? [shape.const]).map((v) => JSON.stringify(v)).join(" | ");
    if (inside(shape)) return `${shape.items ? "list" : "map"} of ${typeName(inside(shape), named)}`;
    return shape.format ?? [shape.type ?? "any"].flat().join(" | ");
  });
  return [...new Set(names)].join(" | ");
}

/** The objects in a value, through any lists and maps. */
const objects = (schema, named) =>
  choices(schema, named).flatMap((shape) =>
    shape.properties ? [shape] : inside(shape) ? objects(inside(shape), named) : [],
  );

export function Field({ name, schema, required, named, depth = 1 }) {
  const [open, setOpen] = useState(depth === 0);
  const own = { ...choices(schema, named)[0], ...schema };
  const limits = Object.entries(LIMITS)
    .filter(([key]) => (own[key] ?? "") !== "")
    .map(([key, words]) => `${words} ${key === "default" ? JSON.stringify(own[key]) : own[key].toLocaleString()}`);
  return html`<li>
    <div class="row">
      <code>${name}</code>
      <span class="muted small">${[typeName(schema, named), ...limits].join(" · ")}</span>
      ${required && html`<span class="badge warn">required</span>`}
      ${objects(schema, named).length > 0 &&
      html`<button class="button quiet small" aria-expanded=${open} aria-label="${open ? "Hide" : "Show"} fields of ${name}"
        onClick=${() => setOpen(!open)}>${open ? "Hide" : "Show"} fields</button>`}
    </div>
    ${own.description && html`<${Markdown} text=${own.description} />`}
    ${open && html`<${Fields} schema=${schema} named=${named} />`}
  </li>`;
}

export function Fields({ schema, named, reply }) {
  const shapes = objects(schema, named);
  return shapes.map(({ title, properties, required = [] }) => {
    const depth = reply && Object.keys(properties).length <= 2 ? 0 : 1;
    return html`${shapes.length > 1 && html`<p class="muted small">As ${title}:</p>`}
      <ul class="fields">
        ${Object.entries(properties).map(
          ([name, field]) => html`<${Field} name=${name} schema=${field} required=${required.includes(name)}
            named=${named} depth=${depth} />`,
        )}
      </ul>`;
  });
}

/** The least that fits a schema's shape: its required fields. */
export function example(schema, named, name = "…") {
  const [shape = {}] = choices(schema, named);
  if ("const" in shape || shape.enum) return shape.const ?? shape.enum[0];
  if (shape.type === "object") {
    const fields = (shape.required ?? []).map((field) => [field, example(shape.properties[field], named, field)]);
    return Object.fromEntries(fields);
  }
  if (shape.type === "array") return [example(shape.items ?? {}, named, name)];
  if (["integer", "number"].includes(shape.type)) return shape.minimum ?? 1;
  return shape.type === "boolean" || `<${name}>`;
}
