import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { can } from "../lib/rights.js";
import { api } from "../lib/session.js";
import { Badge, Loaded, Notice } from "../lib/ui.js";
import { Report, Table, Title } from "../manage/parts.js";
import { kindOf } from "./editor.js";

const COLUMNS = {
  Tool: (tool) => html`<${Title} about=${tool.description}><code>${tool.name}</code><//>`,
  Approval: (tool) => tool.requiresApproval && html`<${Badge} tone="warn">Asks first<//>`,
};

export function ServerTools({ server, servers, onClose }) {
  const tools = useLoad(async () => {
    // The list of toolkits leaves out a server that fails. Asking the server itself starts it, or says why not.
    const mayAsk = kindOf(server) !== "openapi" && can("config:write");
    if (mayAsk) await api.post(servers.at(server, "/call"), { method: "tools/list" });
    const { toolkits } = await api.get("/v1/toolkits");
    return toolkits.find((kit) => kit.source === "mcp" && kit.id === server.id)?.tools ?? [];
  });
  const empty = html`<${Notice} tone="warn">It offers no tools. If it could not be read, Alerts says why.<//>`;
  return html`<${Report} title="Tools of ${server.name}" wide onClose=${onClose}>
    <${Loaded} from=${tools}>
      ${(all) => html`<${Table} label="Tools" rows=${all} columns=${COLUMNS} empty=${empty} />`}
    <//>
  <//>`;
}
