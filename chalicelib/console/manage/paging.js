// Lists that can be long are shown a page at a time.
import { setQuery, useAddress, withQuery } from "../lib/address.js";
import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Button } from "../lib/ui.js";

const PAGE = 50;

/** Gives a list's filters, which live in the address, and a way to change some. That leads to the first page. */
export function useFilters(...names) {
  const { query } = useAddress();
  return [Object.fromEntries(names.map((name) => [name, query[name]])), (changes) => setQuery({ ...changes, after: "" })];
}

/** Gives a `useLoad` of one page, and the buttons that lead to the others. The address holds the way to the page. */
export function usePages(target, query) {
  const cursors = useAddress().query.after?.split(" ") ?? [];
  const request = withQuery(target, { ...query, limit: PAGE, cursor: cursors.at(-1) });
  const page = useLoad(() => api.get(request), [request]);
  const next = page.data?.nextCursor;
  const go = (changed) => () => setQuery({ after: changed.join(" ") });
  const pager = html`<div class="row">
    <${Button} disabled=${!cursors.length} onClick=${go(cursors.slice(0, -1))}>Previous<//>
    <${Button} disabled=${!next} onClick=${go([...cursors, next])}>Next<//>
    <span class="muted small">Page ${cursors.length + 1}</span>
  </div>`;
  return [page, (next || cursors.length > 0) && pager];
}
