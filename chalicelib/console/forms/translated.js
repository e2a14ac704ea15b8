// A field for text that a visitor reads, which may be written in several languages.
import { html } from "../lib/dom.js";
import { isTranslated } from "../lib/languages.js";
import { Button } from "../lib/ui.js";
import { Labelled, Options } from "./fields.js";
import { useField, useForm } from "./form.js";

const OFFERED = "ar bg ca cs da de el en es et fi fr he hi hr hu id it ja ko lt lv nl no pl pt ro ru sk sl sv th tr uk vi zh";
const NAMES = new Intl.DisplayNames("en", { type: "language" });

function nameOf(tag) {
  try {
    return NAMES.of(tag);
  } catch {
    return tag; // the server takes some tags that the browser does not
  }
}

export const LANGUAGES = OFFERED.split(" ").map((tag) => [tag, nameOf(tag)]).sort(([, a], [, b]) => a.localeCompare(b));

/** Plain text has one control, and text in several languages one for each. With `long`, they take several lines. */
export function Translated({ name, label, hint, long, placeholder }) {
  const [field, { draft, readOnly }] = [useField(name), useForm()];
  const [Tag, own] = [long ? "textarea" : "input", draft.assistant?.defaultLanguage ?? "en"];
  const texts = isTranslated(field.value) ? field.value : { [own]: field.value ?? "" };
  const control = (title, value, set, rest) => html`<${Labelled} label=${title} field=${field} ...${rest}>
    ${(attributes) => html`<${Tag} autocomplete="off" dir="auto" rows=${long && 3} placeholder=${placeholder}
      ...${attributes} value=${value} onInput=${(event) => set(event.target.value)} />`}
  <//>`;

  function remove(tag) {
    const { [tag]: _, ...left } = texts;
    const tags = Object.keys(left);
    field.set(tags.some((each) => each !== own) ? left : left[own] || undefined);
  }
  function translation([tag, text], index, all) {
    const title = `${label} (${nameOf(tag)})`;
    const problems = field.problems.filter((problem) => problem.path.endsWith(`.${tag}`) || problem.path === field.path.join("."));
    return html`<div class="translation" key=${tag}>
      ${control(title, text, (typed) => field.set({ ...texts, [tag]: typed }), {
        field: { problems },
        hint: index === all.length - 1 && hint,
      })}
      ${!readOnly && html`<${Button} kind="quiet" icon="x" label="Remove ${title}" onClick=${() => remove(tag)} />`}
    </div>`;
  }
  function add({ target }) {
    field.set({ ...texts, [target.value]: "" });
    target.value = "";
  }
  return html`<div class="translated">
    ${isTranslated(field.value)
      ? Object.entries(texts).map(translation)
      : control(label, field.value ?? "", (typed) => field.set(typed || undefined), { hint })}
    ${!readOnly && field.value &&
    html`<select class="small" aria-label="Translate: ${label}" onChange=${add}>
      <${Options} none="Add a language" options=${LANGUAGES.filter(([tag]) => !(tag in texts))} />
    </select>`}
  </div>`;
}
