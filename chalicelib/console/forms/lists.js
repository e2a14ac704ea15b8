// Fields for many values.
import { html, Icon, useLayoutEffect, useState } from "../lib/dom.js";
import { inLanguage } from "../lib/languages.js";
import { Badge, Button } from "../lib/ui.js";
import { isWithin, MASK, TypedSecret } from "./draft.js";
import { Group, useTyped } from "./fields.js";
import { At, useField, useForm } from "./form.js";
import { Problems } from "./problems.js";
import { SecretControl } from "./secrets.js";

const withoutEntry = (entries, index) => entries.toSpliced(index, 1);

/**
 * A list of records, of which one is open. `children(entry)` draws its fields, and `summary(entry)` gives its
 * [title, detail]. `without(entries, index)` gives the list once an entry is removed, if the others refer to it.
 */
export function Entries({ name, noun, fresh, summary, ordered, without = withoutEntry, children }) {
  const { value: entries = [], set, path, problems } = useField(name);
  const { failure, readOnly } = useForm();
  const [open, setOpen] = useState();
  const isWrong = (index) => problems.some((problem) => isWithin(problem, [...path, index].join(".")));
  useLayoutEffect(() => {
    if (problems.length) setOpen(entries.findIndex((_, index) => isWrong(index)));
  }, [failure]);

  const change = (changed, opened) => (set(changed), setOpen(opened));
  const remove = (index) => change(without(entries, index), open === index ? undefined : open - (open > index));
  function raise(index) {
    const swapped = entries.with(index - 1, entries[index]).with(index, entries[index - 1]);
    change(swapped, { [index]: index - 1, [index - 1]: index }[open] ?? open);
  }

  function draw(entry, index) {
    const [title, detail] = summary(entry).map((text) => inLanguage(text));
    const place = `${noun} ${index + 1}`;
    return html`<div class="entry" role="group" aria-label=${place}>
      <div class="entry-head">
        <button type="button" aria-expanded=${open === index} onClick=${() => setOpen(open === index ? -1 : index)}>
          <${Icon} name=${open === index ? "chevron-down" : "chevron-right"} />
          <b>${title || `New ${noun}`}</b><span class="muted">${detail}</span>
          ${isWrong(index) && html`<${Badge} tone="error">Check this<//>`}
        </button>
        ${ordered && index > 0 && !readOnly &&
        html`<${Button} kind="quiet small" icon="arrow-up" label="Move ${place} up" onClick=${() => raise(index)} />`}
        ${!readOnly && html`<${Button} kind="quiet small" icon="trash-2" label="Remove ${place}" onClick=${() => remove(index)} />`}
      </div>
      ${open === index &&
      html`<div class="stack"><${At} name=${[...name.split("."), index]}>${children(entry)}<//></div>`}
    </div>`;
  }

  return html`<div class="entries">
    ${entries.map(draw)}
    <div class="about"><${Problems} problems=${problems.filter((problem) => problem.path === path.join("."))} /></div>
    ${!readOnly &&
    html`<${Button} kind="small" icon="plus" onClick=${() => change([...entries, fresh], entries.length)}>Add ${noun}<//>`}
  </div>`;
}

function objectOf(rows) {
  const named = rows.filter(([key]) => key.trim());
  return named.length ? Object.fromEntries(named.map(([key, value]) => [key.trim(), value])) : undefined;
}

/** Names with a text each. A stored secret belongs to its name, so that name cannot be edited. */
export function Pairs({ name, label, hint, noun, secret }) {
  const field = useField(name);
  const [rows, setRows] = useTyped(field, (value) => Object.entries(value ?? {}), objectOf);
  function draw([key, value], index) {
    const set = (column, changed) => setRows(rows.with(index, rows[index].with(column, changed)));
    const [place, stored] = [`${noun} ${index + 1}`, secret && (value === MASK || Boolean(value.replaces))];
    return html`<div class="pair">
      <input aria-label="Name of ${place}" placeholder="Name" value=${key} readonly=${stored}
        onInput=${(event) => set(0, event.target.value)} />
      ${secret
        ? html`<${SecretControl} label=${key} aria-label="Value of ${place}" value=${value} stored=${stored}
            onChange=${(changed) => set(1, changed ?? new TypedSecret(""))} />`
        : html`<input aria-label="Value of ${place}" placeholder="Value" onInput=${(event) => set(1, event.target.value)}
            value=${typeof value === "string" ? value : JSON.stringify(value)} />`}
      <${Button} kind="quiet" icon="x" label="Remove ${place}" onClick=${() => setRows(rows.toSpliced(index, 1))} />
    </div>`;
  }
  return html`<${Group} label=${label} hint=${hint} problems=${field.problems} disabled=${useForm().readOnly}>
    <div class="entries">
      ${rows.map(draw)}
      <${Button} kind="small" icon="plus" onClick=${() => setRows([...rows, ["", ""]])}>Add ${noun}<//>
    </div>
  <//>`;
}
