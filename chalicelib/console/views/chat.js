// #/chat, #/chat/new/AGENT_ID and #/chat/THREAD_ID.
import { Conversation, NewConversation } from "../chat/conversation.js";
import { Sidebar } from "../chat/sidebar.js";
import { html, useEffect, useState } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Button, Loaded } from "../lib/ui.js";

export default function Chat({ parts: [first = "new", agentId = "general"] }) {
  const agents = useLoad(() => api.get("/v1/agents"));
  const [listing, setListing] = useState(false);
  useEffect(() => setListing(false), [first]);
  const menu = html`<${Button} kind="quiet show-threads" icon="arrow-left" label="Threads"
    onClick=${() => setListing(true)} />`;
  return html`<div class="chat ${listing ? "listing" : ""}">
    <${Sidebar} current=${first} onPick=${() => setListing(false)} />
    <${Loaded} from=${agents}>
      ${({ agents }) =>
        first === "new"
          ? html`<${NewConversation} agents=${agents} agentId=${agentId} menu=${menu} />`
          : html`<${Conversation} key=${first} agents=${agents} id=${first} menu=${menu} />`}
    <//>
  </div>`;
}
