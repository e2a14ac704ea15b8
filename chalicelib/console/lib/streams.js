// A tab's side of stream-worker.js.
import { ApiError } from "./http.js";

const script = new URL("stream-worker.js", import.meta.url);
// Chrome on Android has no shared workers, so each tab there gets a worker of its own.
const port = self.SharedWorker
  ? new SharedWorker(script, { type: "module" }).port
  : new Worker(script, { type: "module" });
const readers = new Map();
let lastId = 0;

/** An `id` with a `request` follows a stream, and an `id` alone leaves it. */
const post = (message) => port.postMessage({ ...message, visible: !document.hidden });

port.onmessage = ({ data }) => readers.get(data.id)?.(data);
addEventListener("visibilitychange", () => post());
addEventListener("pagehide", () => readers.forEach((_, id) => post({ id })));
// A page that comes back from the browser's cache has left its streams.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

/** As a client's `follow`, over the connection that all tabs share. */
export async function* followShared(target, headers, { signal, onState } = {}) {
  const [id, inbox] = [++lastId, []];
  let wake;
  readers.set(id, (message) => (inbox.push(message), wake?.()));
  signal?.addEventListener("abort", () => wake?.());
  post({ id, request: { target, headers } });
  try {
    while (!signal?.aborted) {
      if (!inbox.length) await new Promise((resolve) => (wake = resolve));
      for (const { event, state, ended, refusal } of inbox.splice(0)) {
        if (refusal) throw new ApiError(refusal.status, refusal);
        if (ended) return;
        if (state) onState?.(state);
        if (event) yield event;
      }
    }
  } finally {
    readers.delete(id);
    post({ id });
  }
}
