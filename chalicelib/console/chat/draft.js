// A message being written, with its files, and sending it.
import { html, Icon, useRef, useState } from "../lib/dom.js";
import { fileFields } from "../lib/files.js";
import { fileSize } from "../lib/format.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Button, toast } from "../lib/ui.js";
import { guardPage, keepDraft, keptDraft } from "../lib/unsaved.js";
import { Composer } from "../talk/composer.js";
import { announce } from "./changes.js";

const TITLE_LENGTH = 80;
const drafts = new Map();

guardPage(
  () => [...drafts.values()].some(({ text, files }) => text.trim() || files.length),
  () => drafts.forEach((draft, key) => (Object.assign(draft, { text: "", files: [] }), keepDraft(`message ${key}`))),
);

/** It is kept while the user looks at other threads, and its text over a reload too. */
export function useDraft(key) {
  const [, redraw] = useState();
  if (!drafts.has(key)) drafts.set(key, { text: keptDraft(`message ${key}`) ?? "", files: [] });
  const draft = drafts.get(key);
  function change(changes) {
    redraw({ ...Object.assign(draft, changes) });
    keepDraft(`message ${key}`, draft.text || undefined);
  }
  return [draft, change];
}

export async function startRun(agentId, threadId, input) {
  const accepted = await api.post("/v1/runs", { agentId, threadId, input });
  announce(accepted.threadId);
  if (!threadId) location.hash = path`#/chat/${accepted.threadId}`;
}

async function attach(file, threadId) {
  const { attachment } = await api.post("/v1/attachments", { threadId, ...(await fileFields(file)) });
  if (attachment.extractionError && !file.type.startsWith("image/")) {
    toast(`${file.name}: ${attachment.extractionError}`, "error");
  }
  return attachment.id;
}

export function DraftComposer({ agent, threadId, draft, change, onStop }) {
  const picker = useRef();

  // What has been stored is noted on the draft, so that another try does not store it twice.
  async function send(message, messageId) {
    if (!threadId && draft.files.length) {
      const title = [...message.trim().split("\n")[0]].slice(0, TITLE_LENGTH).join("");
      draft.threadId ??= (await api.post("/v1/threads", { title, modeId: agent.id })).thread.id;
    }
    const [target, attachments] = [threadId ?? draft.threadId, []];
    for (const chosen of draft.files) attachments.push((chosen.id ??= await attach(chosen.file, target)));
    await startRun(agent.id, target, { message, messageId, attachments });
    change({ files: [], threadId: undefined });
    if (!threadId && target) location.hash = path`#/chat/${target}`;
  }

  const add = (files) => change({ files: [...draft.files, ...[...files].map((file) => ({ file }))] });
  function take(event, { files }) {
    if (!files.length) return;
    event.preventDefault();
    add(files);
  }
  function picked({ target }) {
    add(target.files);
    target.value = "";
  }

  const tools = html`<input ref=${picker} type="file" multiple hidden onChange=${picked} />
    <${Button} kind="quiet" icon="paperclip" label="Attach files" onClick=${() => picker.current.click()} />`;
  return html`<${Composer} text=${draft.text} setText=${(text) => change({ text })} onSend=${send} onStop=${onStop}
    placeholder="Message ${agent.branding?.name ?? agent.id}" tools=${tools}
    onDragOver=${(event) => event.preventDefault()} onDrop=${(event) => take(event, event.dataTransfer)}
    onPaste=${(event) => event.clipboardData.getData("text") || take(event, event.clipboardData)}>
    ${draft.files.length > 0 &&
    html`<ul class="chips" aria-label="Files to send">
      ${draft.files.map(
        (chosen) => html`<li class="chip">
          <${Icon} name="file" /><span>${chosen.file.name}</span>${fileSize(chosen.file.size)}
          <${Button} kind="quiet small" icon="x" label="Remove ${chosen.file.name}"
            onClick=${() => change({ files: draft.files.filter((other) => other !== chosen) })} />
        </li>`,
      )}
    </ul>`}
  <//>`;
}
