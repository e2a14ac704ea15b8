// The list of threads, with its search, the archive and the trash.
import { useQuery, withQuery } from "../lib/address.js";
import { html, Icon, useEffect, useRef, useState } from "../lib/dom.js";
import { count, relativeTime } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { can } from "../lib/rights.js";
import { api } from "../lib/session.js";
import { Badge, Button, Loaded } from "../lib/ui.js";
import { chatAddress } from "./addresses.js";
import { useReloadOnChange } from "./changes.js";
import { emptyTrash, erase, restore } from "./trash.js";

const PAGE = 50;
const TYPING_MS = 250;
const FOLDERS = {
  chats: { title: "Chats", archived: "false", none: "No threads yet. Send a message to start one." },
  archive: { title: "Archive", archived: "true", none: "Threads that you archive are kept here." },
  trash: { title: "Trash", none: "The trash is empty." },
};

/** The server neither searches nor sorts the trash, so it is read whole. */
async function trashed(q, pages) {
  const words = q.toLowerCase().split(/\s+/);
  const found = (await api.get("/v1/threads/trash")).threads
    .filter(({ title }) => words.every((word) => title.toLowerCase().includes(word)))
    .sort((one, other) => other.deletedAt.localeCompare(one.deletedAt));
  return { threads: found.slice(0, pages * PAGE), more: found.length > pages * PAGE };
}

async function listed(archived, q, pages) {
  const threads = new Map();
  let cursor;
  for (let page = 0; page < pages && cursor !== null; page++) {
    const reply = await api.get(withQuery("/v1/threads", { archived, q, sort: "updated", limit: PAGE, cursor }));
    for (const thread of reply.threads) threads.set(thread.id, thread);
    cursor = reply.nextCursor;
  }
  return { threads: [...threads.values()], more: cursor !== null };
}

/** The ids of the threads that await approval. A sub-agent's request is also its parent's, and is counted there. */
async function awaiting() {
  const { runs } = await api.get("/v1/runs?phase=awaiting_approval&limit=200");
  return new Set(runs.filter((run) => !run.parentRunId).map((run) => run.threadId));
}

const Row = ({ thread, current, awaits, act }) =>
  html`<li>
    <a href=${chatAddress(thread.id)} aria-current=${current ? "page" : undefined}>
      <span class="thread-title">${thread.title}</span>
      <span class="muted small">
        ${relativeTime(thread.updatedAt)}${thread.visitorId && " · visitor"}${thread.scheduledTaskId && " · trigger"}
        ${thread.protected && " · protected"}${thread.escalated && html` <${Badge} tone="warn">Escalated<//>`}
        ${awaits && html` <${Badge} tone="warn">Needs approval<//>`}
      </span>
    </a>
    ${thread.deletedAt && can("threads:write") &&
    html`<${Button} kind="quiet" icon="undo-2" label="Restore ${thread.title}" onClick=${() => act(restore, thread)} />
      ${!thread.protected &&
      html`<${Button} kind="quiet" icon="trash-2" label="Erase ${thread.title}" onClick=${() => act(erase, thread)} />`}`}
  </li>`;

function Folder({ title, archived, none, q, current, waiting }) {
  const [pages, rows] = [useRef(1), useRef()];
  const list = useLoad(() => (archived ? listed(archived, q, pages.current) : trashed(q, pages.current)));
  useReloadOnChange(list.reload);
  function showMore() {
    pages.current++;
    return list.reload();
  }
  // The button that was pressed goes with its row.
  const act = async (action, thread) => (await action(thread)) && requestAnimationFrame(() => rows.current?.focus());
  const noMatch = (more) => `No ${more ? "recent " : ""}title in ${title} has these words.`;
  return html`<${Loaded} from=${list}>
    ${({ threads, more }) => html`<ul ref=${rows} tabindex="-1" aria-label=${title}>
        ${threads.map((thread) => html`<${Row} key=${thread.id} thread=${thread} current=${thread.id === current}
          awaits=${waiting?.has(thread.id)} act=${act} />`)}
        ${!threads.length && (q || !more) && html`<li class="muted small none">${q ? noMatch(more) : none}</li>`}
        ${more && html`<li><${Button} kind="quiet small" onClick=${showMore}>Show older threads<//></li>`}
      </ul>
      ${!archived && !q && threads.length > 0 &&
      html`<${Button} needs="threads:write" kind="danger" onClick=${() => act(emptyTrash)}>Empty trash<//>`}`}
  <//>`;
}

/** The value once it has stopped changing. */
function useSettled(value) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(setSettled, TYPING_MS, value);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

export function Sidebar({ current }) {
  const [[named, setFolder], [typed, setTyped]] = [useQuery("folder", "chats"), useQuery("q")];
  const [folder, q] = [Object.hasOwn(FOLDERS, named) ? named : "chats", useSettled(typed.trim())];
  const { data: waiting, reload } = useLoad(awaiting);
  useReloadOnChange(reload);
  return html`<nav class="threads" aria-label="Threads">
    ${can("threads:write") && html`<a class="button" href=${chatAddress()}><${Icon} name="plus" />New chat</a>`}
    <input type="search" aria-label="Search titles" placeholder="Search titles" maxlength="1000" value=${typed}
      onInput=${(event) => setTyped(event.target.value)} />
    <div class="folders">
      ${Object.entries(FOLDERS).map(
        ([name, { title }]) => html`<button aria-pressed=${name === folder} onClick=${() => setFolder(name)}>${title}</button>`,
      )}
    </div>
    <${Folder} key="${folder} ${q}" ...${FOLDERS[folder]} q=${q} current=${current} waiting=${waiting} />
    ${waiting?.size > 0 && can("config:read") &&
    html`<a class="button small" href="#/runs?status=awaiting_approval">
      <${Icon} name="shield-check" />${count(waiting.size, "run")} awaiting approval
    </a>`}
  </nav>`;
}
