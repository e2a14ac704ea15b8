// The conversations that wait for a person or have one, and telling the desk of a new one.
import { useReloadOnChange } from "../chat/changes.js";
import { html, useEffect, useRef, useState } from "../lib/dom.js";
import { relativeTime } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Button, Loaded } from "../lib/ui.js";

const MOST_LISTED = 200;

const threadsWith = (handling) => api.get(`/v1/threads?handling=${handling}&sort=updated&limit=${MOST_LISTED}`);
const askedAt = (thread) => thread.deskRequest?.askedAt ?? thread.updatedAt;
const mayNotify = () => globalThis.Notification?.permission;

/** How many visitors wait. It goes on looking in a hidden tab, which is when a notification matters. */
export function useWaitingCount(enabled) {
  const { data, reload } = useLoad(async () => (enabled ? (await threadsWith("waiting")).threads : []), [enabled]);
  const known = useRef();
  useEffect(() => {
    let timer;
    // A thread enters and leaves the queue together with its alert.
    function changed({ detail: { type, kind } }) {
      if (type && kind !== "alerts" && type !== "THREAD_DELETED") return;
      clearTimeout(timer);
      timer = setTimeout(reload, 200);
    }
    addEventListener("serverchange", changed);
    return () => removeEventListener("serverchange", changed);
  }, [reload]);
  useEffect(() => {
    if (!data) return;
    const fresh = known.current ? data.filter(({ id }) => !known.current.has(id)) : [];
    known.current = new Set(data.map(({ id }) => id));
    if (mayNotify() !== "granted" || document.hasFocus()) return;
    for (const { id, deskRequest } of fresh) {
      const notification = new Notification(`A visitor is waiting for ${deskRequest.helpDeskName}`, { tag: id });
      notification.onclick = () => (focus(), (location.hash = path`#/inbox/${id}`));
    }
  }, [data]);
  return data?.length;
}

function Group({ title, reply: { threads, nextCursor }, none, current, detail }) {
  return html`<section aria-label=${title}>
    <h2>${title}</h2>
    <ul>
      ${threads.map(
        (thread) => html`<li key=${thread.id}>
          <a href=${path`#/inbox/${thread.id}`} aria-current=${thread.id === current ? "page" : undefined}>
            <span class="thread-title">${thread.title}</span><span class="muted small">${detail(thread)}</span>
          </a>
        </li>`,
      )}
      ${!threads.length && html`<li class="muted small none">${none}</li>`}
      ${nextCursor && html`<li class="muted small none">These are the ${MOST_LISTED} most recently active.</li>`}
    </ul>
  </section>`;
}

export function Queue({ current }) {
  const lists = useLoad(() => Promise.all(["waiting", "staff"].map(threadsWith)));
  const [permission, setPermission] = useState(mayNotify);
  useReloadOnChange(lists.reload);
  const longestFirst = (reply) =>
    ({ ...reply, threads: reply.threads.toSorted((one, other) => askedAt(one).localeCompare(askedAt(other))) });
  return html`<nav class="threads" aria-label="Queue">
    <h1>Inbox</h1>
    <${Loaded} from=${lists}>
      ${([waiting, taken]) => html`
        <${Group} title="Waiting" reply=${longestFirst(waiting)} none="Nobody is waiting." current=${current}
          detail=${(thread) => `${thread.deskRequest?.helpDeskName} · ${relativeTime(askedAt(thread))}`} />
        <${Group} title="With a person" reply=${taken} none="No conversation is taken." current=${current}
          detail=${(thread) => `${thread.assignee} · ${relativeTime(thread.updatedAt)}`} />`}
    <//>
    ${permission === "default" &&
    html`<${Button} kind="small" icon="bell" onClick=${() => Notification.requestPermission().then(setPermission)}>
      Notify me
    <//>`}
  </nav>`;
}
