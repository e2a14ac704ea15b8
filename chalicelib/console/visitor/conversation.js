// A visitor's conversation, kept current. It is always drawn from their history, so no message can show twice.
import { useEffect, useRef, useState } from "../lib/dom.js";
import { useLoad, useWindowEvent } from "../lib/hooks.js";
import { base, loadConversation, visitor } from "./session.js";

const BETWEEN_RELOADS_MS = 150;
// On AWS an open stream occupies a function, so a page that is left open only looks now and then.
const IDLE_AFTER_MS = 15 * 60_000;
const IDLE_RELOAD_MS = 30_000;

/** A turn is a question with its run, or a `message` from the desk. */
function turnsOf(messages) {
  return [...Map.groupBy(messages, (message) => message.runId || message.id)].map(([key, [first, answer]]) =>
    first.runId ? { key, question: first.content, run: answer ?? { ...first, content: "" } } : { key, message: first },
  );
}

function follow(reload) {
  const stop = new AbortController();
  let timer;
  function soon() {
    timer ??= setTimeout(() => {
      timer = undefined;
      reload();
    }, BETWEEN_RELOADS_MS);
  }
  const onState = (state) => state === "listening" && soon();
  async function listen() {
    for await (const _ of visitor.follow(`${base}/events`, { signal: stop.signal, onState })) soon();
  }
  const end = () => stop.signal.aborted || soon();
  listen().then(end, end); // a refusal shows when the history is loaded again
  return () => stop.abort();
}

/** Gives { turns, handling, error, reload }. */
export function useConversation() {
  const { data, error, reload } = useLoad(loadConversation);
  const kept = useRef({ messages: [] });
  const { messages, handling, token } = (kept.current = data ?? kept.current);
  const [hidden, setHidden] = useState(document.hidden);
  useWindowEvent("visibilitychange", () => setHidden(document.hidden));
  const idle = handling === "bot" && !(Date.now() - new Date(messages.at(-1)?.createdAt) < IDLE_AFTER_MS);
  useEffect(() => {
    if (!token || hidden || error?.status === 404) return;
    const timer = setInterval(reload, IDLE_RELOAD_MS);
    const stop = idle ? undefined : follow(reload);
    return () => {
      clearInterval(timer);
      stop?.();
    };
  }, [token, hidden, idle, error?.status === 404]);
  return { turns: turnsOf(messages), handling, error, reload };
}
