// A Slate document beside its conversation, at any of its versions.
import { html, useLayoutEffect, useRef } from "../lib/dom.js";
import { saveAs } from "../lib/files.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { Markdown } from "../lib/markdown.js";
import { api } from "../lib/session.js";
import { Button, CopyButton, Loaded } from "../lib/ui.js";

const isProse = (name) => /\.(md|markdown)$/i.test(name) || !/\.[a-z]\w{0,4}$/i.test(name);

/** With no `version` it shows the latest, and follows later edits. */
export function Slate({ threadId, document: { id, name, version: latest }, version: chosen, onVersion, onClose }) {
  const version = Number(chosen) || latest;
  const request = path`/v1/threads/${threadId}/documents/${id}?version=${version}&includeTrashed=true`;
  const loaded = useLoad(() => api.get(request), [request]);
  const [content, panel] = [loaded.data?.document.content, useRef()];
  const versions = Array.from({ length: latest }, (_, index) => latest - index);
  useLayoutEffect(() => {
    const opener = document.activeElement;
    panel.current.focus();
    return () => requestAnimationFrame(() => document.activeElement === document.body && opener.focus());
  }, []);
  return html`<aside class="slate" ref=${panel} tabindex="-1" aria-label="Document"
    onKeyDown=${(event) => event.key === "Escape" && onClose()}>
    <header>
      <h2 title=${name}>${name}</h2>
      <select aria-label="Version" value=${version} onChange=${(event) => onVersion(Number(event.target.value))}>
        ${versions.map((number) => html`<option value=${number}>Version ${number}</option>`)}
      </select>
      ${content !== undefined &&
      html`<${CopyButton} text=${content} label="Copy document" />
        <${Button} kind="quiet" icon="download" label="Download document" onClick=${() => saveAs(name, content)} />`}
      <${Button} kind="quiet" icon="x" label="Close document" onClick=${onClose} />
    </header>
    <div tabindex="0">
      <${Loaded} from=${loaded}>
        ${() => (isProse(name) ? html`<${Markdown} text=${content} />` : html`<pre>${content}</pre>`)}
      <//>
    </div>
  </aside>`;
}
