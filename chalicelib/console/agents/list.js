import { agentName } from "../forms/pickers.js";
import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { can } from "../lib/rights.js";
import { Badge, Loaded, Page } from "../lib/ui.js";
import { FileButton, Table, Title } from "../manage/parts.js";
import { NewButton, useDialog, useRecords } from "../manage/records.js";
import { NewAgent } from "./create.js";
import { startImport } from "./packages.js";

export const Kind = ({ agent }) =>
  html`<span class="row">
    <${Badge} tone=${agent.assistant && "accent"}>${agent.assistant ? "Assistant" : "Agent"}<//>
    ${agent.source === "builtin" && html`<${Badge}>Built in<//>`}
    ${agent.hubPackageId && html`<${Badge}>From the hub<//>`}
    ${agent.assistant?.public && html`<${Badge} tone="ok">Public<//>`}
  </span>`;

const COLUMNS = {
  Name: (agent) =>
    html`<${Title} href=${path`#/agents/${agent.id}`} about=${agent.branding.description}>${agentName(agent)}<//>`,
  Kind: (agent) => html`<${Kind} agent=${agent} />`,
  Model: (agent) => agent.defaultSettings.model ?? html`<span class="muted">Default</span>`,
};

const tryLink = (agent) =>
  html`<a class="button small" href=${path`#/chat/new/${agent.id}`} aria-label="Try ${agentName(agent)}">Try</a>`;

export function AgentList() {
  const agents = useRecords("/v1/agents", "agents");
  const [dialog, open] = useDialog();
  const taken = agents.data?.map(({ id }) => id) ?? [];
  const actions = can("config:write") && html`
    <${FileButton} accept=".json" onFiles=${([file]) => startImport(file, taken, open)}>Import<//>
    <${NewButton} onClick=${() => open(NewAgent, { taken })}>New agent<//>
  `;
  const ownFirst = (all) => all.toSorted((one, other) => other.source.localeCompare(one.source));
  return html`<${Page} title="Agents" about="A prompt, a model and tools under one name." actions=${actions}>
    <${Loaded} from=${agents}>
      ${(all) => html`<${Table} label="Agents" rows=${ownFirst(all)} columns=${COLUMNS} actions=${can("threads:write") && tryLink} />`}
    <//>
    ${dialog}
  <//>`;
}
