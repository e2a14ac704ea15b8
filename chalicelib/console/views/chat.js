// #/chat, #/chat/new/AGENT_ID and #/chat/THREAD_ID.
import { Conversation, NewConversation } from "../chat/conversation.js";
import { Sidebar } from "../chat/sidebar.js";
import { useQuery } from "../lib/address.js";
import { useCurrent } from "../lib/changes.js";
import { html } from "../lib/dom.js";
import { can } from "../lib/rights.js";
import { api } from "../lib/session.js";
import { Button, Loaded } from "../lib/ui.js";

export default function Chat({ parts: [first = "new", agentId = "general"] }) {
  const agents = useCurrent(["agents"], async () => (can("config:read") ? api.get("/v1/agents") : { agents: [] }));
  const [listing, setListing] = useQuery("list"); // a narrow screen shows either the list or a thread
  const menu = html`<${Button} kind="quiet show-threads" icon="arrow-left" label="Threads"
    onClick=${() => setListing("open")} />`;
  return html`<div class="chat ${listing ? "listing" : ""}">
    <${Sidebar} current=${first} />
    <${Loaded} from=${agents}>
      ${({ agents }) =>
        first === "new"
          ? html`<${NewConversation} agents=${agents} agentId=${agentId} menu=${menu} />`
          : html`<${Conversation} key=${first} agents=${agents} id=${first} menu=${menu} />`}
    <//>
  </div>`;
}
