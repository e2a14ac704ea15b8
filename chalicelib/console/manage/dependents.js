// What would miss a thing if it went.
import { withQuery } from "../lib/address.js";
import { api } from "../lib/session.js";

export const noun = (kind) => kind.replace("mcp_", "MCP ").replaceAll("_", " ");

/** Resolves to `lists` for a confirmation. `kind` is one that `GET /dependents` takes. */
export async function usedBy(kind, id) {
  const { dependents } = await api.get(withQuery("/v1/dependents", { kind, id }));
  return { "Used by": dependents.map((each) => `The ${noun(each.kind)} ${each.name}`) };
}
