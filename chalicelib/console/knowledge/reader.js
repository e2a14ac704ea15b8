// One document: what is known about it, and the text that was read from it.
import { withQuery } from "../lib/address.js";
import { useCurrent } from "../lib/changes.js";
import { html, useState } from "../lib/dom.js";
import { fileSize, number } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Button, Loaded, Notice } from "../lib/ui.js";
import { Facts, Output, Report, Status, When } from "../manage/parts.js";

const WINDOW = 10000;

function ExtractedText({ target }) {
  const [offset, setOffset] = useState(0);
  const text = useLoad(() => api.get(withQuery(`${target}/text`, { offset, length: WINDOW })), [offset]);
  const { length = 0, totalLength = 0 } = text.data ?? {};
  return html`
    <${Loaded} from=${text}>${({ content }) => html`<${Output} label="Text" value=${content} />`}<//>
    ${(offset > 0 || totalLength > WINDOW) &&
    html`<div class="row">
      <${Button} disabled=${!offset} onClick=${() => setOffset(offset - WINDOW)}>Previous<//>
      <${Button} disabled=${text.data && offset + length >= totalLength}
        onClick=${() => text.data && setOffset(offset + WINDOW)}>Next<//>
      <span class="muted small" role="status">
        ${text.data && `Characters ${number(offset + 1)} to ${number(offset + length)} of ${number(totalLength)}`}
      </span>
    </div>`}
  `;
}

function Contents({ target, document }) {
  const { status, error, sourceUrl, metadata = {} } = document;
  const facts = {
    Status: html`<${Status} value=${status} />`,
    Size: fileSize(document.size),
    Updated: html`<${When} at=${document.updatedAt} />`,
    Group: document.groupId,
    Description: document.description,
    Source: sourceUrl && html`<a href=${sourceUrl} target="_blank" rel="noreferrer">${sourceUrl}</a>`,
  };
  return html`
    ${error && html`<${Notice} tone=${status === "failed" ? "error" : "warn"}>${error}<//>`}
    <${Facts} facts=${facts} />
    ${Object.keys(metadata).length > 0 &&
    html`<div class="field" role="group" aria-label="Metadata">Metadata<${Facts} facts=${metadata} /></div>`}
    ${status === "ready" && html`<${ExtractedText} key=${document.updatedAt} target=${target} />`}
  `;
}

export function Reader({ target, onClose }) {
  const loaded = useCurrent(["documents"], async () => (await api.get(target)).document, [target]);
  return html`<${Report} wide title=${loaded.data?.fileName ?? "Document"} onClose=${onClose}>
    <${Loaded} from=${loaded}>${(document) => html`<${Contents} target=${target} document=${document} />`}<//>
  <//>`;
}
