// The anonymiser's switch. The setting is `true`, or an object once it has terms or regions.
import { html } from "../lib/dom.js";
import { Checkbox, Lines, Words } from "./fields.js";
import { At, useField } from "./form.js";

export function Anonymize({ name, hint }) {
  const { value, saved, set } = useField(name);
  return html`
    <${Checkbox} label="Anonymise" hint=${hint} checked=${value} onChange=${(on) => set(on ? saved || true : undefined)} />
    ${value &&
    html`<${At} name=${name}>
      <${Lines} name="terms" label="Names and words to mask"
        hint="One on each line. A name or a street address is masked only if it is listed here." />
      <${Words} name="regions" label="Countries of local phone numbers" placeholder="US, GB, DE, FR, IT, ES"
        hint="For numbers that are written with no country code." />
    <//>`}
  `;
}
