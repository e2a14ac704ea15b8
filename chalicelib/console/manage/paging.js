// Lists that can be long are shown a page at a time.
import { html, useState } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Button } from "../lib/ui.js";
import { withQuery } from "./records.js";

const PAGE = 50;

/** Gives a `useLoad` of one page, and the buttons that lead to the others. A new query starts at the first. */
export function usePages(target, query) {
  const first = withQuery(target, { ...query, limit: PAGE });
  const [trail, setTrail] = useState({});
  const cursors = trail[first] ?? [];
  const address = cursors.length ? `${first}&cursor=${cursors.at(-1)}` : first;
  const page = useLoad(() => api.get(address), [address]);
  const next = page.data?.nextCursor;
  const go = (changed) => () => setTrail({ [first]: changed });
  const pager = html`<div class="row">
    <${Button} disabled=${!cursors.length} onClick=${go(cursors.slice(0, -1))}>Previous<//>
    <${Button} disabled=${!next} onClick=${go([...cursors, next])}>Next<//>
    <span class="muted small">Page ${cursors.length + 1}</span>
  </div>`;
  return [page, (next || cursors.length > 0) && pager];
}
