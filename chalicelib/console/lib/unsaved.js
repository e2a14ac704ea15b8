// Unsaved work: the one question before it is left, and the store that carries it over a reload.
import { useLayoutEffect, useRef, useState } from "./dom.js";
import { profileId } from "./session.js";
import { confirmed } from "./ui.js";

const guards = new Set();
let question;

/** Gives a test of whether a path is still the page at `home`. A page that has tabs is every path under `within`. */
export const samePage = (home, within) => (path) => (within ? `${path}/`.startsWith(`${within}/`) : path === home);

/** `to` is an address, or the element that is about to close. With neither, the whole page goes. */
function endangered(to) {
  const isLost = ({ stays, element }) =>
    to instanceof Element ? to.contains(element?.current) : !to || !stays(to.split("?")[0]);
  return [...guards].map((guard) => guard.current).filter((guard) => guard.isUnsaved() && isLost(guard));
}

export const isLeaving = (to) => endangered(to).length > 0;

/** Gives up, with no question, the work that leaving would lose. */
export function discardFor(to) {
  for (const guard of endangered(to)) guard.discard();
}

/** Resolves to whether the way is free. If work would be lost it asks, and discards the work on a yes. */
export async function mayLeave(to) {
  if (!isLeaving(to)) return true;
  question ??= confirmed("Leave without saving?", "Your changes will be lost.", "Leave", { cancel: "Keep editing" });
  const leaving = await question;
  question = undefined;
  if (leaving) discardFor(to);
  return leaving;
}

addEventListener("beforeunload", (event) => isLeaving() && event.preventDefault());

/** For work that outlasts its view, such as a typed message: only leaving the page asks. */
export const guardPage = (isUnsaved, discard) => guards.add({ current: { isUnsaved, discard, stays: () => true } });

/**
 * While `isUnsaved()`, every way of leaving asks first, and a yes calls `discard`, which must end that at once. The
 * work lasts at the present path, or at every address under `within`. `element` is a ref, for work in a dialog.
 */
export function useLeaveGuard(isUnsaved, discard, { within, element } = {}) {
  const [home] = useState(location.hash.split("?")[0]);
  const guard = useRef();
  guard.current = { isUnsaved, discard, element, stays: samePage(home, within) };
  useLayoutEffect(() => {
    guards.add(guard);
    return () => guards.delete(guard);
  }, []);
}

const draftKey = (name) => `skerry.draft ${profileId()} ${name}`;

/** What `keepDraft` was last given under this name, in this tab and profile. */
export const keptDraft = (name, reviver) => JSON.parse(sessionStorage.getItem(draftKey(name)), reviver) ?? undefined;

/** Keeps JSON over a reload, or forgets it if `value` is undefined. Never give it a secret. */
export function keepDraft(name, value, replacer) {
  sessionStorage.removeItem(draftKey(name));
  try {
    if (value !== undefined) sessionStorage.setItem(draftKey(name), JSON.stringify(value, replacer));
  } catch (error) {
    // A draft that is too large for the browser's store is still on screen, and the guard still asks.
    if (error.name !== "QuotaExceededError") throw error;
  }
}
