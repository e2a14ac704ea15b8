// One stream of /v1/changes for the whole view.
import { useEffect, useState } from "../lib/dom.js";
import { useWindowEvent } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { toast } from "../lib/ui.js";

const BETWEEN_RELOADS_MS = 500;

/** With no id, anything may have changed. */
export const announce = (threadId) => dispatchEvent(new CustomEvent("threadchange", { detail: threadId }));

/** A browser keeps six connections to a server for all its tabs, so a hidden tab must hold none. */
export function useVisible() {
  const [visible, setVisible] = useState(!document.hidden);
  useWindowEvent("visibilitychange", () => setVisible(!document.hidden));
  return visible;
}

export function useChangeFeed() {
  const visible = useVisible();
  useEffect(() => {
    if (!visible) return;
    const stop = new AbortController();
    async function follow() {
      const changes = api.follow("/v1/changes", { signal: stop.signal, onListening: announce });
      for await (const change of changes) announce(change.threadId);
    }
    follow().catch((error) => toast(`Threads no longer update by themselves. ${error.message}`, "error"));
    return () => stop.abort();
  }, [visible]);
}

/** Reloads when that thread changes, or with no id when any does. A burst of changes costs two reloads. */
export function useReloadOnChange(reload, threadId) {
  useEffect(() => {
    let [stale, working] = [false, false];
    async function changed({ detail }) {
      if (threadId && detail && detail !== threadId) return;
      stale = true;
      if (working) return;
      working = true;
      while (stale) {
        stale = false;
        await Promise.all([reload(), new Promise((resolve) => setTimeout(resolve, BETWEEN_RELOADS_MS))]);
      }
      working = false;
    }
    addEventListener("threadchange", changed);
    return () => {
      stale = false;
      removeEventListener("threadchange", changed);
    };
  }, [reload, threadId]);
}
