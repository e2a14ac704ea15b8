// The address is `#/view/part/part?name=value`. Every change of it, by a link, Back or code, passes the guard here.
import { useEffect, useState } from "./dom.js";
import { discardFor, isLeaving, mayLeave, samePage } from "./unsaved.js";

/** Text with a malformed escape stands for itself. */
export function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function withQuery(target, query) {
  const text = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return text ? `${target}?${text}` : target;
}

/** What the page shows, and its place in the history. While the guard asks, the browser is already further. */
let shown = { hash: location.hash, place: history.state?.place ?? history.length };

/** Gives { path, parts, query } of what the page shows. */
export function address() {
  const [path, search] = shown.hash.split(/\?(.*)/);
  const parts = path.slice(2).split("/").filter(Boolean).map(decoded);
  return { path, parts, query: Object.fromEntries(new URLSearchParams(search)) };
}

function show(hash, place) {
  shown = { hash, place };
  dispatchEvent(new Event("address"));
}

/** Changes the address with no question, and with no new step for Back. */
export function replaceAddress(hash) {
  history.replaceState({ place: shown.place }, "", hash);
  show(hash, shown.place);
}

/**
 * Call it before a request, and what it gives afterwards, to go to an address unless the person has moved on by then.
 * `within` is the address of a page that has tabs. With `discard`, unsaved work is given up with no question.
 */
export function onward(within) {
  const stays = samePage(address().path, within);
  return (hash, { discard } = {}) => {
    if (!stays(address().path)) return;
    if (discard) discardFor(hash);
    location.hash = hash;
  };
}

async function moved() {
  const [hash, place] = [location.hash, history.state?.place ?? shown.place + 1];
  history.replaceState({ place }, "");
  if (hash === shown.hash) return void (shown.place = place);
  const allowed = !isLeaving(hash) || (await mayLeave(hash));
  if (location.hash !== hash) return; // it moved again while the question was open
  if (allowed) show(hash, place);
  else history.go(shown.place - place);
}

history.replaceState({ place: shown.place }, "");
addEventListener("popstate", moved);

export function useAddress() {
  const [, redraw] = useState(shown.hash);
  useEffect(() => {
    const changed = () => redraw(shown.hash);
    changed();
    addEventListener("address", changed);
    return () => removeEventListener("address", changed);
  }, []);
  return address();
}

/** Sets these names in the address's query. An empty value takes its name out. */
export const setQuery = (changes) => replaceAddress(withQuery(address().path, { ...address().query, ...changes }));

/**
 * Like `useState`, for a filter or any other choice that Back, a reload and a copied link should keep. With `options`,
 * a value that is not one of its keys counts as the usual one.
 */
export function useQuery(name, usual = "", options) {
  const given = useAddress().query[name] ?? usual;
  const value = !options || Object.hasOwn(options, given) ? given : usual;
  return [value, (chosen) => setQuery({ [name]: chosen === usual ? "" : chosen })];
}
