import { replaceAddress, withQuery } from "../lib/address.js";
import { html, useLayoutEffect } from "../lib/dom.js";
import { RunList } from "../runs/list.js";
import { RunPage } from "../runs/page.js";

/** `#/runs/RUN_ID` is one run. `#/runs/agent/ID` and `#/runs/trigger/ID` lead to the list, filtered. */
export default function Runs({ parts: [first, second] }) {
  useLayoutEffect(() => void (second && replaceAddress(withQuery("#/runs", { [`${first}Id`]: second }))), [second]);
  if (!first) return html`<${RunList} />`;
  return !second && html`<${RunPage} key=${first} id=${first} />`;
}
