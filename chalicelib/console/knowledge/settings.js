// A base's name, language and embedding model, and what its index holds.
import { Anonymize } from "../forms/anonymize.js";
import { Fields, Select, Text } from "../forms/fields.js";
import { FormDialog } from "../forms/form.js";
import { html } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { Notice } from "../lib/ui.js";
import { Facts } from "../manage/parts.js";

const CODES = "ar ca cs da de el en es et eu fa fi fr ga hi hu hy id it ja ko lt ne nl no pl pt ro ru sr sv ta th tr zh";
const NAMES = new Intl.DisplayNames(["en"], { type: "language" });
const nameOf = (code) => (/^[a-z]{2,3}(-[A-Z]{2})?$/.test(code) ? NAMES.of(code) : code);
const LANGUAGES = CODES.split(" ").map((code) => [code, nameOf(code)]).sort(([, a], [, b]) => a.localeCompare(b));

/** With no `base`, it makes a new one. */
export const BaseEditor = ({ base, onSave, onClose }) =>
  html`<${FormDialog} title=${base ? "Edit knowledge base" : "New knowledge base"} verb=${base ? "Save" : "Create"}
    value=${base ?? { language: "auto" }} onSave=${onSave} onClose=${onClose}>
    <${Text} name="name" label="Name" />
    <${Text} name="description" label="Description" />
    <${Fields}>
      <${Select} name="language" label="Language" options=${[["auto", "Detect it"], ...LANGUAGES]}
        hint="It decides which forms of a word match." />
      <${Text} name="embeddings" label="Embedding model" placeholder="The server's" suggestions=${["multilingual"]}
        hint="multilingual is built in. Give a provider's as openai/text-embedding-3-small." />
    <//>
    <${Anonymize} name="anonymize"
      hint="A provider's embedding model gets placeholders for personal data, and no model reads the scans." />
    ${base && html`<p class="muted small">A new language or model rebuilds the index, which stays searchable.</p>`}
  <//>`;

export function IndexFacts({ base: { language = "auto", index } }) {
  const found = Object.entries(index.languages).sort(([, a], [, b]) => b - a).map(([code]) => nameOf(code));
  const facts = {
    Passages: number(index.passages),
    Language: language === "auto" ? found.slice(0, 3).join(", ") || "Not yet detected" : nameOf(language),
    "Embedding model": index.model ?? "None: it is searched by words",
  };
  return html`
    <${Facts} facts=${facts} />
    ${index.outdatedPassages > 0 &&
    html`<${Notice} tone="accent">Still to be indexed anew: ${count(index.outdatedPassages, "passage")}.<//>`}
  `;
}
