import { AgentList } from "../agents/list.js";
import { AgentPage } from "../agents/page.js";
import { html } from "../lib/dom.js";

export default function Agents({ parts: [id, tab] }) {
  return id ? html`<${AgentPage} key=${id} id=${id} tab=${tab} />` : html`<${AgentList} />`;
}
