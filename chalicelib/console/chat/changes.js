// The feed of changes, for threads.
import { announceChange, useReloadOn } from "../lib/changes.js";

/** With no id, anything may have changed. */
export const announce = (threadId) => announceChange(threadId ? { type: "THREAD_CHANGED", threadId } : {});

/** Reloads when that thread changes, or with no id when any does. */
export const useReloadOnChange = (reload, threadId) =>
  useReloadOn(reload, (change) => change.threadId && (!threadId || change.threadId === threadId), [threadId]);
