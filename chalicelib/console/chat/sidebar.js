// The list of threads, with the archive and the trash.
import { html, Icon, useRef, useState } from "../lib/dom.js";
import { count, relativeTime } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Badge, Button, confirmed, Loaded, toast } from "../lib/ui.js";
import { announce, useReloadOnChange } from "./changes.js";

const FOLDERS = {
  Chats: ["/v1/threads?archived=false&", "No threads yet. Send a message to start one."],
  Archive: ["/v1/threads?archived=true&", "Threads that you archive are kept here."],
  Trash: ["/v1/threads/trash?", "The trash is empty."],
};

async function listed(folder, pages) {
  const threads = [];
  let cursor = "";
  for (let page = 0; page < pages && cursor !== null; page++) {
    const reply = await api.get(`${FOLDERS[folder][0]}limit=50&cursor=${encodeURIComponent(cursor)}`);
    threads.push(...reply.threads);
    cursor = reply.nextCursor;
  }
  return { threads, more: cursor !== null };
}

export async function restore(id) {
  await api.post(path`/v1/threads/${id}/restore`);
  announce(id);
}

async function emptyTrash() {
  const consequence = "Its threads are erased for good, with their messages, runs and files. Protected threads stay.";
  if (!(await confirmed("Empty the trash?", consequence, "Erase"))) return;
  const { deletedCount, protectedCount } = await api.post("/v1/threads/trash/empty");
  toast(`Erased ${count(deletedCount, "thread")}.${protectedCount ? ` Kept ${protectedCount} protected.` : ""}`);
  announce();
}

function Row({ thread, current, onPick }) {
  const text = html`<span class="thread-title">${thread.title}</span>
    <span class="muted small">
      ${relativeTime(thread.updatedAt)}${thread.visitorId && " · visitor"}${thread.scheduledTaskId && " · trigger"}
      ${thread.protected && " · protected"}${thread.escalated && html` <${Badge} tone="warn">Escalated<//>`}
    </span>`;
  if (thread.deletedAt) {
    return html`<li>
      <div>${text}</div>
      <${Button} kind="quiet" icon="undo-2" label="Restore ${thread.title}" onClick=${() => restore(thread.id)} />
    </li>`;
  }
  return html`<li>
    <a href=${path`#/chat/${thread.id}`} aria-current=${current ? "page" : undefined} onClick=${onPick}>${text}</a>
  </li>`;
}

function Folder({ name, current, onPick }) {
  const pages = useRef(1);
  const list = useLoad(() => listed(name, pages.current));
  useReloadOnChange(list.reload);
  function showMore() {
    pages.current++;
    return list.reload();
  }
  return html`<${Loaded} from=${list}>
    ${({ threads, more }) => html`<ul>
        ${threads.map((thread) => html`<${Row} key=${thread.id} thread=${thread} current=${thread.id === current}
          onPick=${onPick} />`)}
        ${!threads.length && html`<li class="muted small none">${FOLDERS[name][1]}</li>`}
        ${more && html`<li><${Button} kind="quiet small" onClick=${showMore}>Show older threads<//></li>`}
      </ul>
      ${name === "Trash" && threads.length > 0 &&
      html`<${Button} kind="danger" onClick=${emptyTrash}>Empty trash<//>`}`}
  <//>`;
}

export function Sidebar({ current, onPick }) {
  const [folder, setFolder] = useState("Chats");
  return html`<nav class="threads" aria-label="Threads">
    <a class="button" href="#/chat" onClick=${onPick}><${Icon} name="plus" />New chat</a>
    <div class="folders">
      ${Object.keys(FOLDERS).map(
        (name) => html`<button aria-pressed=${name === folder} onClick=${() => setFolder(name)}>${name}</button>`,
      )}
    </div>
    <${Folder} key=${folder} name=${folder} current=${current} onPick=${onPick} />
  </nav>`;
}
