// An id is made from a name, so that nobody has to think of one.
import { html, useLayoutEffect, useRef } from "../lib/dom.js";
import { inLanguage } from "../lib/languages.js";
import { valueAt } from "./draft.js";
import { Text } from "./fields.js";
import { useField, useForm } from "./form.js";

const MOST_WORDS = 6;

/** "Café guide" is `cafe-guide`, or `cafe-guide-2` if that is `taken`. A name with no Latin letters gives `noun`. */
export function idFrom(name, noun, taken = []) {
  const words = name.normalize("NFKD").toLowerCase().replace(/\p{M}|^https?:/gu, "").match(/[a-z0-9]+/g) ?? [noun];
  const stem = words.slice(0, MOST_WORDS).join("-").slice(0, 28).replace(/-$/, "");
  let id = stem;
  for (let number = 2; taken.includes(id); number++) id = `${stem}-${number}`;
  return id;
}

/**
 * The field `id`. An empty one follows the field `from` until it is typed in, and so does one that is only `proposed`.
 * It avoids the ids that are `taken`, and those of the other entries in its list.
 */
export function IdField({ from = "name", noun, taken = [], proposed, ...rest }) {
  const [id, name] = [useField("id"), inLanguage(useField(from).value)];
  const list = valueAt(useForm().draft, id.path.slice(0, -2));
  const others = Array.isArray(list) ? list.toSpliced(id.path.at(-2), 1).map((entry) => entry.id) : [];
  const made = useRef(proposed);
  useLayoutEffect(() => {
    const next = name && idFrom(name, noun, [...taken, ...others]);
    if (id.value === made.current && id.value !== next) id.set((made.current = next));
  }, [name]);
  return html`<${Text} name="id" label="Id" hint="Its name in the API." ...${rest} />`;
}
