// A secret is either stored, with no text to edit, or is being typed from nothing.
import { html, Icon, useLayoutEffect, useRef } from "../lib/dom.js";
import { ApiError } from "../lib/http.js";
import { Button } from "../lib/ui.js";
import { leaves, MASK, TypedSecret, valueAt } from "./draft.js";
import { Labelled } from "./fields.js";
import { useField } from "./form.js";

const MOVED = "The address is at another host now, which does not get what is stored. Replace this, or remove it";

export const originOf = (url) => (URL.canParse(url) ? new URL(url).origin : undefined);

export const hostChanged = (before, after) => Boolean(after) && originOf(before) !== originOf(after);

/** The server drops a stored secret when its URL moves to another host. This stops a save that still counts on one. */
export function refuseStoredSecrets(draft, message = MOVED) {
  const sent = JSON.parse(JSON.stringify(draft));
  const kept = leaves(sent).filter((path) => valueAt(sent, path) === MASK);
  const details = kept.map((path) => ({ path: path.join("."), message }));
  if (details.length) throw new ApiError(400, { error: message, details });
}

/** `stored` says whether the server has one under this name. The other attributes go to the control. */
export function SecretControl({ label, value, stored, onChange, onRemove, ...attributes }) {
  const [box, isKept] = [useRef(), value === MASK];
  const wasKept = useRef(isKept);
  useLayoutEffect(() => {
    if (wasKept.current !== isKept) box.current.querySelector("input, button").focus();
    wasKept.current = isKept;
  }, [isKept]);
  const type = (text) => onChange(text || stored ? new TypedSecret(text, stored) : undefined);
  const kept = html`
    <span class="stored"><${Icon} name="key-round" />Stored</span>
    <${Button} kind="small" ...${attributes} aria-label="Replace ${label}" onClick=${() => type("")}>Replace<//>
    ${onRemove && !attributes.disabled && html`<${Button} kind="small" label="Remove ${label}" onClick=${onRemove}>Remove<//>`}
  `;
  const placeholder = stored && (value ? "The new one" : "Removed when you save");
  // With any other `autocomplete`, a browser fills in the relay secret that it saved at sign-in.
  const typed = html`
    <input type="password" autocomplete="new-password" ...${attributes} placeholder=${placeholder || ""}
      value=${value?.text ?? ""} onInput=${(event) => type(event.target.value)} />
    ${stored && html`<${Button} kind="small" label="Keep the stored ${label}" onClick=${() => onChange(MASK)}>Keep<//>`}
  `;
  return html`<div class="secret" ref=${box}>${isKept ? kept : typed}</div>`;
}

/** The form's value holds `MASK` for a stored secret. A `required` one can be replaced, but not removed. */
export function Secret({ name, label, hint, required }) {
  const field = useField(name);
  return html`<${Labelled} label=${label} hint=${hint} field=${field}>
    ${(attributes) => html`<${SecretControl} ...${attributes} label=${label} value=${field.value}
      stored=${field.saved === MASK} onChange=${field.set} onRemove=${!required && (() => field.set(undefined))} />`}
  <//>`;
}
