// The list's folder and search stay in the address from one thread to the next.
import { address, withQuery } from "../lib/address.js";

/** With no parts, it is a new chat. */
export function chatAddress(...parts) {
  const { folder, q } = address().query;
  return withQuery(["#/chat", ...parts.map(encodeURIComponent)].join("/"), { folder, q });
}
