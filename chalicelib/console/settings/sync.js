import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Badge, Button, Empty, Loaded } from "../lib/ui.js";
import { Section, Table, Title, When } from "../manage/parts.js";

const KINDS = {
  agent: ["Agent", (id) => path`#/agents/${id}`],
  function: ["Function", (id) => path`#/functions/${id}`],
  "mcp-server": ["MCP server", (id) => path`#/mcp?edit=${id}`],
  skill: ["Skill", (id) => path`#/skills?edit=${id}`],
  thread: ["Thread", (id) => path`#/chat/${id}`],
};

const SYNCS = {
  With: (last) => html`<${Title} about="Profile ${last.peerProfileId}">${last.peerUrl}<//>`,
  Sent: (last) => last.sent,
  Received: (last) => last.received,
  Conflicts: (last) => last.conflicts,
  Refused: (last) => (last.refused ? html`<${Badge} tone="warn">${last.refused}<//>` : 0),
  When: (last) => html`<${When} at=${last.at} />`,
};

const COPIES = {
  Copy: (copy) => html`<${Title} href=${KINDS[copy.kind][1](copy.recordId)} about="Of ${copy.copyOf}">${copy.name}<//>`,
  Kind: (copy) => KINDS[copy.kind][0],
  Changed: (copy) => html`<${When} at=${copy.changedAt} />`,
};

export function Sync() {
  const loaded = useLoad(() => api.get("/v1/sync"));
  const neverSynced = html`<${Empty} icon="refresh-cw" title="This profile has not been synced">
    Run <code>skerry sync URL --token TOKEN</code> with the address and the token of another installation.
  <//>`;
  return html`<${Loaded} from=${loaded}>
    ${({ sync }) => html`
      <${Section} title="Last syncs" about="For this profile, the latest with each installation."
        actions=${html`<${Button} icon="refresh-cw" onClick=${loaded.reload}>Refresh<//>`}>
        <${Table} label="Last syncs" rows=${sync.lastSyncs} columns=${SYNCS} empty=${neverSynced}
          numeric=${["Sent", "Received", "Conflicts", "Refused"]} />
      <//>
      <${Section} title="Conflicts"
        about="What was changed in two places keeps its earlier version as a copy. It is listed until you edit or delete it.">
        <${Table} label="Conflicts" rows=${sync.conflicts} columns=${COPIES}
          empty=${html`<${Empty} icon="circle-check" title="No conflicts" />`} />
      <//>
    `}
  <//>`;
}
