// A message being written, with its files.
import { onward } from "../lib/address.js";
import { html, Icon, useRef, useState } from "../lib/dom.js";
import { fileSize } from "../lib/format.js";
import { useWindowEvent } from "../lib/hooks.js";
import { Button, Notice } from "../lib/ui.js";
import { guardPage, keepDraft, keptDraft } from "../lib/unsaved.js";
import { Composer } from "../talk/composer.js";
import { chatAddress } from "./addresses.js";
import { sendMessage } from "./sending.js";

const drafts = new Map();

/** A reload keeps the text, and of the files only their names, which become `lost`. */
function draftOf(key) {
  if (!drafts.has(key)) drafts.set(key, { text: "", lost: [], ...keptDraft(`message ${key}`), files: [] });
  return drafts.get(key);
}

function changeDraft(key, changes) {
  const { text, files, lost } = Object.assign(draftOf(key), changes);
  const names = [...lost, ...files.map(({ file }) => file.name)];
  keepDraft(`message ${key}`, text || names.length ? { text, lost: names } : undefined);
  dispatchEvent(new Event("draft"));
}

export const dropDraft = (key) => changeDraft(key, { text: "", files: [], lost: [] });

guardPage(
  () => [...drafts.values()].some(({ text, files }) => text.trim() || files.length),
  () => [...drafts.keys()].forEach(dropDraft),
);

/** It is kept while the user looks at other threads and views. */
export function useDraft(key) {
  const [, redraw] = useState();
  function change(changes) {
    changeDraft(key, changes);
    redraw({});
  }
  useWindowEvent("draft", () => redraw({}));
  return [draftOf(key), change];
}

export function DraftComposer({ agent, threadId, draft, change, onStop }) {
  const picker = useRef();

  async function send(message, messageId) {
    const [sent, go] = [draft.files, onward()];
    const target = await sendMessage(agent.id, threadId, { message, messageId }, sent);
    // A file that was attached meanwhile goes with the thread's next message.
    const files = draft.files.filter((chosen) => !sent.includes(chosen));
    change({ files: [], lost: [] });
    changeDraft(target, { files });
    if (!threadId) go(chatAddress(target));
  }

  const add = (files) => change({ files: [...draft.files, ...[...files].map((file) => ({ file }))], lost: [] });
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
    placeholder="Message ${agent.branding?.name ?? agent.id}" tools=${tools} enclosed=${draft.files}
    onDragOver=${(event) => event.preventDefault()} onDrop=${(event) => take(event, event.dataTransfer)}
    onPaste=${(event) => event.clipboardData.getData("text") || take(event, event.clipboardData)}>
    ${draft.lost.length > 0 &&
    html`<${Notice} tone="warn">The page was reloaded. Attach ${draft.lost.join(", ")} again.<//>`}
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
