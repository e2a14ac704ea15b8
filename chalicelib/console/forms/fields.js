// Fields for one value. An empty field leaves its key out of the draft.
import { html, useMemo, useState } from "../lib/dom.js";
import { Unparsed } from "./draft.js";
import { useField, useForm } from "./form.js";
import { Problems } from "./problems.js";

let ids = 0;
const useNewId = () => useMemo(() => `field-${++ids}`, []);

/** `children(attributes)` draws the control. */
export function Labelled({ label, hint, field, children }) {
  const [id, { readOnly }] = [useNewId(), useForm()];
  return html`<div class="field">
    <label for=${id}>${label}</label>
    ${children({ id, disabled: readOnly, "aria-invalid": field.problems.length > 0, "aria-describedby": `${id}-about` })}
    <div id="${id}-about" class="about"><${Problems} problems=${field.problems} />${hint}</div>
  </div>`;
}

/** Keeps what was typed for as long as the draft holds what was made of it, so that typing is not reformatted. */
export function useTyped(field, format, parse) {
  const [typed, setTyped] = useState();
  function type(shown) {
    const value = parse(shown);
    setTyped({ shown, value });
    field.set(value);
  }
  return [typed && typed.value === field.value ? typed.shown : format(field.value), type];
}

const typedField =
  (Tag, defaults, format = (value) => value ?? "", parse = (text) => text || undefined) =>
  ({ name, label, hint, suggestions, ...rest }) => {
    const field = useField(name);
    const [text, type] = useTyped(field, format, parse);
    return html`<${Labelled} label=${label} hint=${hint} field=${field}>
      ${(attributes) => html`
        <${Tag} autocomplete="off" ...${defaults} ...${attributes} ...${rest} value=${text}
          list=${suggestions && `${attributes.id}-list`} onInput=${(event) => type(event.target.value)} />
        ${suggestions &&
        html`<datalist id="${attributes.id}-list">${suggestions.map((each) => html`<option value=${each} />`)}<//>`}`}
    <//>`;
  };

const listOf = (separator) => (text) => {
  const items = text.split(separator).map((item) => item.trim()).filter(Boolean);
  return items.length ? items : undefined;
};

function parseJson(text) {
  try {
    return text.trim() ? JSON.parse(text) : undefined;
  } catch (error) {
    return new Unparsed(text, `this is not JSON (${error.message})`);
  }
}

const formatJson = (value) => (value instanceof Unparsed ? value.text : (JSON.stringify(value, null, 2) ?? ""));
const CODE = { class: "code", spellcheck: false, autocapitalize: "off", rows: 4 };

export const Text = typedField("input", {});
export const Prose = typedField("textarea", { rows: 3 });
export const Code = typedField("textarea", CODE);
export const Json = typedField("textarea", CODE, formatJson, parseJson);
export const Lines = typedField("textarea", { rows: 3 }, (value) => value?.join("\n") ?? "", listOf("\n"));
export const Words = typedField("input", {}, (value) => value?.join(", ") ?? "", listOf(","));
// What is no number goes to the server as text, and is refused there. A number input would make it an empty field.
export const Numeric = typedField("input", { inputmode: "decimal" }, undefined, (text) =>
  text.trim() ? (Number.isFinite(Number(text)) ? Number(text) : text) : undefined,
);

/** Options are a list of values, a list of [value, title], or an object of titles. */
const pairsOf = (options) =>
  Array.isArray(options) ? options.map((each) => (Array.isArray(each) ? each : [each, each])) : Object.entries(options);

/** A value that is no longer on offer must still show, or it could not be taken away. */
function including(options, values) {
  const pairs = pairsOf(options);
  const others = values.filter((value) => value && !pairs.some(([known]) => known === value));
  return [...pairs, ...others.map((value) => [value, value])];
}

export const Options = ({ options, none, value }) => html`
  ${none && html`<option value="" selected=${!value}>${none}</option>`}
  ${including(options, [value]).map(
    ([key, title]) => html`<option value=${key} selected=${key === value}>${title}</option>`,
  )}
`;

/** `none` names the choice of nothing. `onPick` takes the place of setting the field. */
export function Select({ name, label, hint, options, none, onPick, ...rest }) {
  const field = useField(name);
  return html`<${Labelled} label=${label} hint=${hint} field=${field}>
    ${(attributes) => html`<select ...${attributes} ...${rest}
      onChange=${(event) => (onPick ?? field.set)(event.target.value || undefined)}>
      <${Options} options=${options} none=${none} value=${field.value} />
    </select>`}
  <//>`;
}

export const Checkbox = ({ label, hint, checked, onChange, ...rest }) =>
  html`<label class="check">
    <input type="checkbox" checked=${Boolean(checked)} disabled=${useForm()?.readOnly} ...${rest}
      onChange=${(event) => onChange(event.target.checked)} />
    <span>${label}${hint && html`<span class="about">${hint}</span>`}</span>
  </label>`;

export function Check({ name, ...rest }) {
  const field = useField(name);
  return html`<${Checkbox} checked=${field.value} onChange=${field.set} ...${rest} />`;
}

export const Group = ({ label, hint, problems = [], disabled, children }) =>
  html`<fieldset class="group" disabled=${disabled}>
    <legend>${label}</legend>
    ${children}
    <div class="about"><${Problems} problems=${problems} />${hint}</div>
  </fieldset>`;

/** A list of any of the options. */
export function Choices({ name, label, hint, options }) {
  const { value = [], set, problems } = useField(name);
  function toggle(key, on) {
    const chosen = on ? [...value, key] : value.filter((each) => each !== key);
    set(chosen.length ? chosen : undefined);
  }
  return html`<${Group} label=${label} hint=${hint} problems=${problems}>
    <div class="choices">
      ${including(options, value).map(
        ([key, title]) => html`<${Checkbox} key=${key} label=${title} checked=${value.includes(key)}
          onChange=${(on) => toggle(key, on)} />`,
      )}
    </div>
  <//>`;
}

/** Side by side where there is room. */
export const Fields = ({ children }) => html`<div class="fields">${children}</div>`;
