// The message that opens a turn, and editing it.
import { html, useLayoutEffect, useRef, useState } from "../lib/dom.js";
import { saveAs } from "../lib/files.js";
import { path } from "../lib/http.js";
import { Verbatim } from "../lib/markdown.js";
import { api } from "../lib/session.js";
import { Button } from "../lib/ui.js";
import { keepDraft, keptDraft, mayLeave, useLeaveGuard } from "../lib/unsaved.js";

function Attachment({ id, fileName }) {
  if (!fileName) return html`<span class="chip">A deleted file</span>`;
  const save = async () => saveAs(fileName, await (await api.send("GET", path`/v1/attachments/${id}/content`)).blob());
  return html`<${Button} kind="chip" icon="file" title="Download" onClick=${save}><span>${fileName}</span><//>`;
}

function Editor({ text, original, mayBeEmpty, setText, onSend }) {
  const [box, field, closed] = [useRef(), useRef(), useRef(false)];
  useLayoutEffect(() => field.current.focus(), []);
  useLeaveGuard(() => text !== original && !closed.current, close, { element: box });
  function close() {
    closed.current = true;
    setText(undefined);
  }
  const cancel = async () => (await mayLeave(box.current)) && close();
  function pressed(event) {
    const sends = event.key === "Enter" && (event.ctrlKey || event.metaKey);
    if (event.isComposing || !(sends || event.key === "Escape")) return;
    event.preventDefault();
    if (sends) box.current.querySelector(".primary").click();
    else cancel();
  }
  return html`<div class="editor" ref=${box} onKeyDown=${pressed}>
    <textarea ref=${field} rows="3" aria-label="Edited text" value=${text} onInput=${(event) => setText(event.target.value)} />
    <div class="row">
      <${Button} onClick=${cancel}>Cancel<//>
      <${Button} kind="primary" disabled=${!text.trim() && !mayBeEmpty}
        onClick=${async () => (await onSend(text)) && close()}>Send the edit<//>
    </div>
  </div>`;
}

/** `onReplace(text)` resolves to whether it was sent. Without it, the message cannot be edited. */
export function Question({ messageId, question, attachments, onReplace }) {
  const [box, draft] = [useRef(), `edit ${messageId}`];
  const [edited, setEdited] = useState(() => keptDraft(draft));
  const editing = onReplace && edited !== undefined;
  function setText(text) {
    setEdited(text);
    keepDraft(draft, text);
    if (text === undefined) requestAnimationFrame(() => box.current?.querySelector(".edit")?.focus());
  }
  return html`<div class="question" ref=${box}>
    ${editing
      ? html`<${Editor} text=${edited} original=${question} mayBeEmpty=${attachments.length > 0} setText=${setText}
          onSend=${onReplace} />`
      : html`<div class="sent">
          ${onReplace && html`<${Button} kind="quiet edit" icon="pencil" label="Edit" onClick=${() => setText(question)} />`}
          ${question && html`<${Verbatim} text=${question} />`}
        </div>`}
    ${attachments.length > 0 &&
    html`<div class="chips">${attachments.map((file) => html`<${Attachment} ...${file} />`)}</div>`}
  </div>`;
}
