// The server keeps an API's stored headers by its id and host, and a webhook's by its desk's id and its URL.
import { originOf, refuseStoredSecrets } from "../forms/secrets.js";

const MOVED = "The address or the id has changed, and what is stored does not follow. Replace this, or remove it";

/** Gives { path, slot, headers } for each API and each channel of a help desk. */
function holdersOf(agent) {
  const catalogs = ["defaultSettings", "assistant"].flatMap((part) =>
    (agent[part]?.apiCatalogs ?? []).map(({ id, baseUrl, headers }, index) =>
      ({ path: [part, "apiCatalogs", index], slot: `catalog ${id} ${originOf(baseUrl)}`, headers })));
  const channels = (agent.assistant?.helpDesks ?? []).flatMap((desk, index) =>
    desk.channels.map(({ url, headers }, number) =>
      ({ path: ["assistant", "helpDesks", index, "channels", number], slot: `desk ${desk.id} ${url}`, headers })));
  return [...catalogs, ...channels];
}

/** Stops a save that counts on stored headers which the server would drop. */
export function refuseMovedHeaders(before, draft) {
  const stored = new Set(holdersOf(before).map(({ slot }) => slot));
  const moved = holdersOf(draft).filter(({ slot, headers }) => headers && !stored.has(slot));
  refuseStoredSecrets(Object.fromEntries(moved.map(({ path, headers }) => [`${path.join(".")}.headers`, headers])), MOVED);
}
