// An answer, and what comes with it.
import { html, Icon } from "../lib/dom.js";
import { Link, Markdown, Verbatim } from "../lib/markdown.js";
import { Button } from "../lib/ui.js";

const GENERATIVE = ["basic_reply", "search_knowledge"];
const SOURCE_ICONS = { document: "file-text", faq: "message-square", api: "plug", page: "link" };

/** Markdown would drop or renumber characters, so an answer with any stored text in it is shown as it is. */
export function hasStoredText({ actionResults }) {
  const actions = actionResults ?? [];
  const speaks = (action) => !action.ok || ["message", "escalate"].includes(action.type);
  return actions.some(speaks) || !actions.some((action) => GENERATIVE.includes(action.type));
}

export const AnswerText = ({ text, stored, sources }) =>
  html`<${stored ? Verbatim : Markdown} text=${text} sources=${sources} />`;

export const Sources = ({ sources }) =>
  sources?.length > 0 &&
  html`<ul class="chips" aria-label="Sources">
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
