// Saving an edit so that nothing is lost without a word.
import { leaves, valueAt } from "../forms/draft.js";
import { ApiError } from "../lib/http.js";
import { api } from "../lib/session.js";

const CHANGED = "someone else has changed this since you opened it. Copy your change, discard it, and reload the page";
const NULL = 'an edit cannot store null here. In place of "const": null, write "enum": [null]';

const jsonAt = (record, path) => JSON.stringify(valueAt(record, path) ?? null);

function refuse(paths, message) {
  const details = paths.map((path) => ({ path: path.join("."), message }));
  if (details.length) throw new ApiError(409, { error: message, details });
}

/**
 * Sends `patch`, which makes `draft` of the record `before`. Another editor's changes to other fields stay; a change
 * to one of the same fields stops the save.
 */
export async function saveEdit(target, before, patch, draft) {
  const paths = leaves(patch);
  // In a merge patch null removes. A schema accepts the same values without its "default": null.
  refuse(paths.filter((path) => valueAt(draft, path) === null && path.at(-1) !== "default"), NULL);

  const response = await api.send("GET", target);
  const [current] = Object.values(await response.json());
  const differs = (record, path) => jsonAt(record, path) !== jsonAt(current, path);
  refuse(paths.filter((path) => differs(before, path) && differs(patch, path)), CHANGED);
  return api.patch(target, patch, { headers: { "If-Match": response.headers.get("ETag") ?? "*" } });
}
