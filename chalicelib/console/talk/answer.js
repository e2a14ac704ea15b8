// An answer, and what comes with it.
import { html, Icon } from "../lib/dom.js";
import { Link, Markdown, Verbatim } from "../lib/markdown.js";
import { Button } from "../lib/ui.js";
import { WORDS } from "./words.js";

const GENERATIVE = ["basic_reply", "search_knowledge"];
const SOURCE_ICONS = { document: "file-text", faq: "message-square", api: "plug", page: "link" };

/** Markdown would drop or renumber characters, so an answer of stored text is shown as it is. */
export function hasStoredText({ actionResults }) {
  const actions = actionResults ?? [];
  const speaks = (action) => !action.ok || ["message", "escalate"].includes(action.type);
  return actions.some(speaks) || !actions.some((action) => GENERATIVE.includes(action.type));
}

/** An answer has `parts` if it joins stored and generated text. */
export const AnswerText = ({ text, stored, parts, sources }) =>
  (parts ?? [{ text, generated: !stored }]).map(
    (part) => html`<${part.generated ? Markdown : Verbatim} text=${part.text} sources=${sources} />`,
  );

export const StaffMessage = ({ name, content, internal, when }) =>
  html`<article class="said ${internal ? "note" : "staff"}">
    <p class="byline">${internal ? `Note by ${name}` : name} ${when && html`<time>${when}</time>`}</p>
    <${Verbatim} text=${content} />
  </article>`;

export const Sources = ({ sources }) =>
  sources?.length > 0 &&
  html`<ul class="chips" aria-label=${WORDS.sources}>
    ${sources.map(
      ({ name, type, url }) => html`<li>
        <${Link} class="chip" href=${url}><${Icon} name=${SOURCE_ICONS[type]} /><span>${name}</span><//>
      </li>`,
    )}
  </ul>`;

export const Buttons = ({ buttons, onReply }) =>
  buttons?.length > 0 &&
  html`<div class="row replies">
    ${buttons.map(({ label, url, reply }) =>
      url
        ? html`<${Link} class="button" href=${url}>${label}<${Icon} name="external-link" /><//>`
        : html`<${Button} onClick=${() => onReply(reply ?? label)}>${label}<//>`,
    )}
  </div>`;

export const Working = ({ children }) =>
  html`<p class="working" role="status"><${Icon} name="loader-circle" />${children}</p>`;
