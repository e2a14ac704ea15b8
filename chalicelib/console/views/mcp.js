import { useReloadOn } from "../lib/changes.js";
import { html, useEffect, useState } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Badge, Button, Empty, Loaded, Page } from "../lib/ui.js";
import { usedBy } from "../manage/dependents.js";
import { Fault, Table, Title } from "../manage/parts.js";
import { DeleteButton, EditButton, NewButton, Switch, useDialog, useEditor, useRecords } from "../manage/records.js";
import { kindOf, KINDS, ServerEditor } from "../mcp/editor.js";
import { SignInState } from "../mcp/sign-in.js";
import { ServerTools } from "../mcp/tools.js";

const addressOf = (server) => server.specPath ?? server.url ?? [server.command, ...(server.args ?? [])].join(" ");

export default function McpServers() {
  const servers = useRecords("/v1/mcp-servers", "servers", "mcp-servers");
  useReloadOn(servers.reload, (change) => change.kind === "mcp-sign-ins");
  const [dialog, open] = useDialog();
  const [editor, edit] = useEditor(servers.data, (server, onClose) =>
    html`<${ServerEditor} server=${server} servers=${servers} onClose=${onClose} />`);
  // A deployment keeps no processes, and refuses this.
  const processes = useLoad(() => api.get("/v1/mcp-servers/processes"));
  useEffect(() => void (servers.data && processes.reload()), [servers.data, Boolean(dialog)]);
  const isRunning = (server) => processes.data?.processes.some((each) => each.id === server.id && each.running);
  const alerts = useRecords("/v1/alerts", "alerts").data ?? [];
  // How the last start from this screen ended, for each server as it was then set up.
  const [starts, setStarts] = useState({});
  const setup = (server) => `${server.id} ${server.updatedAt}`;

  async function start(server) {
    const failure = await api.post(servers.at(server, "/start")).then(() => "", (error) => error.message);
    setStarts((latest) => ({ ...latest, [setup(server)]: failure }));
  }
  function faultOf(server) {
    const alert = alerts.find(({ id, updatedAt }) => id === `mcp:${server.id}` && updatedAt > server.updatedAt);
    return !isRunning(server) && (starts[setup(server)] ?? alert?.message);
  }
  function processOf(server) {
    if (kindOf(server) !== "local" || !processes.data) return null;
    const stop = () => api.post(servers.at(server, "/stop"));
    const [state, verb, act] = isRunning(server) ? ["Running", "Stop", stop] : ["Stopped", "Start", start];
    return html`<span class="row process">
      <${Badge} tone=${isRunning(server) ? "ok" : ""}>${state}<//>
      <${Button} needs="config:write" kind="small" disabled=${!server.enabled} label="${verb} ${server.name}"
        onClick=${() => act(server).then(processes.reload)}>${verb}<//>
    </span>`;
  }
  const columns = {
    Name: (server) => html`
      <${Title} about=${addressOf(server)}>${server.name}<//>
      ${server.needsReview && html`<${Fault} text="A sync switched it off. Check it, then switch it on." />`}
      <div role="status">${faultOf(server) && html`<${Fault} text=${faultOf(server)} />`}</div>
    `,
    Kind: (server) => KINDS[kindOf(server)],
    Connection: (server) =>
      processOf(server) ?? html`<${SignInState} server=${server} servers=${servers} open=${open} />`,
    On: (server) => html`<${Switch} label="${server.name} is on" on=${server.enabled}
      onChange=${(enabled) => servers.change(server, { enabled })} />`,
  };
  const actions = (server) => html`
    <${Button} kind="quiet" icon="wrench" label="Tools of ${server.name}" disabled=${!server.enabled}
      onClick=${() => open(ServerTools, { server, servers })} />
    <${EditButton} name=${server.name} onClick=${() => edit(server)} />
    <${DeleteButton} name=${server.name} consequence="Agents lose its tools."
      lists=${() => usedBy("mcp_server", server.id)} onDelete=${() => servers.remove(server)} />
  `;
  const empty = html`<${Empty} icon="plug" title="No MCP servers yet">
    Add a command, a URL or an OpenAPI document, then switch its tools on for an agent.
  <//>`;
  return html`<${Page} title="MCP servers" about="Tools from other programs and services."
    actions=${html`<${NewButton} onClick=${() => edit()}>New server<//>`}>
    <${Loaded} from=${servers}>
      ${(all) => html`<${Table} label="MCP servers" rows=${all} columns=${columns} actions=${actions}
        empty=${empty} />`}
    <//>
    ${editor}${dialog}
  <//>`;
}
