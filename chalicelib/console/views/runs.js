import { html } from "../lib/dom.js";
import { RunList } from "../runs/list.js";
import { RunPage } from "../runs/page.js";

/** `#/runs/RUN_ID` is one run. `#/runs/agent/ID` and `#/runs/trigger/ID` are the list, filtered. */
export default function Runs({ parts: [first, second] }) {
  if (first && !second) return html`<${RunPage} key=${first} id=${first} />`;
  return html`<${RunList} key=${second} linked=${second ? { [`${first}Id`]: second } : {}} />`;
}
