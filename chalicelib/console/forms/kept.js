// A form's unsaved changes, carried over a reload.
import { keepDraft, keptDraft } from "../lib/unsaved.js";
import { differences, MASK, TypedSecret, Unparsed, valueAt, withValue } from "./draft.js";

function withoutSecrets(key, value) {
  const held = this[key]; // `value` has been through toJSON
  if (held instanceof TypedSecret) return held.replaces ? MASK : undefined;
  return held instanceof Unparsed ? { $unparsed: [held.text, held.message] } : value;
}

const revived = (_, value) => (value?.$unparsed ? new Unparsed(...value.$unparsed) : value);

export function keepChanges(name, saved, draft) {
  const changes = differences(saved, draft).map((path) => ({ path, old: valueAt(saved, path), value: valueAt(draft, path) }));
  keepDraft(name, changes.length ? changes : undefined, withoutSecrets);
}

/** Gives [saved, draft]. A changed field keeps the value it was changed from, so that a save still notices a rival's. */
export function withKeptChanges(name, record) {
  const changes = keptDraft(name, revived) ?? [];
  const side = (which) => changes.reduce((draft, change) => withValue(draft, change.path, change[which]), record);
  return [side("old"), side("value")];
}
