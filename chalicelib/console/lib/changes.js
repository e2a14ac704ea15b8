// The server's feed of changes, which keeps what is on screen current and shows when the server is lost.
import { useEffect, useState } from "./dom.js";
import { useLoad } from "./hooks.js";
import { api, secret } from "./session.js";

const BETWEEN_RELOADS_MS = 500;

/** Tells this tab of a change, as the feed would. One with no `type` means that anything may have changed. */
export const announceChange = (change = {}) => dispatchEvent(new CustomEvent("serverchange", { detail: change }));

/** The frame follows the feed, once. Gives whether the server is lost. */
export function useChangeFeed() {
  const [lost, setLost] = useState(false);
  useEffect(() => {
    const stop = new AbortController();
    function onState(state) {
      setLost(state === "lost");
      if (state === "listening") announceChange();
    }
    async function follow() {
      const changes = api.follow("/v1/changes?records=true", { signal: stop.signal, onState });
      for await (const change of changes) announceChange(change);
    }
    // After a refusal, such as of an erased profile, each list's own request gives the reason.
    follow().catch(() => announceChange());
    return () => stop.abort();
  }, [secret()]);
  return lost;
}

/**
 * Reloads after each change that `matters(change)`. A burst of changes costs two reloads, and a hidden tab waits until
 * it is shown. `deps` are what `matters` reads.
 */
export function useReloadOn(reload, matters, deps = []) {
  useEffect(() => {
    const listening = new AbortController();
    let [stale, working] = [false, false];
    async function catchUp() {
      if (working) return;
      working = true;
      while (stale && !document.hidden && !listening.signal.aborted) {
        stale = false;
        await Promise.all([reload(), new Promise((resolve) => setTimeout(resolve, BETWEEN_RELOADS_MS))]);
      }
      working = false;
    }
    function changed({ detail: change }) {
      stale ||= !change.type || Boolean(matters(change));
      catchUp();
    }
    addEventListener("serverchange", changed, { signal: listening.signal });
    addEventListener("visibilitychange", catchUp, { signal: listening.signal });
    return () => listening.abort();
  }, [reload, ...deps]);
}

/** A `useLoad` that loads again when records of one of these `kinds` change, such as "triggers". */
export function useCurrent(kinds, load, deps) {
  const loaded = useLoad(load, deps);
  useReloadOn(loaded.reload, (change) => kinds.includes(change.kind));
  return loaded;
}
