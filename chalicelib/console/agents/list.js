import { agentName } from "../forms/pickers.js";
import { errorInWords } from "../forms/problems.js";
import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Badge, Loaded, Page, toast } from "../lib/ui.js";
import { FileButton, Table, Title, Warnings } from "../manage/parts.js";
import { NewButton, useDialog, useRecords } from "../manage/records.js";
import { NewAgent } from "./create.js";

export const Kind = ({ agent }) =>
  html`<span class="row">
    <${Badge} tone=${agent.assistant && "accent"}>${agent.assistant ? "Assistant" : "Agent"}<//>
    ${agent.source === "builtin" && html`<${Badge}>Built in<//>`}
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
  async function install([file]) {
    try {
      const saved = JSON.parse(await file.text());
      const { agent, warnings } = await api.post("/v1/agents/import", { package: saved.package ?? saved });
      await agents.reload();
      const title = `${agentName(agent)} is imported`;
      warnings.length ? open(Warnings, { title, warnings }) : toast(`${title}.`);
    } catch (error) {
      toast(`${file.name} was not imported. ${errorInWords(error)}`, "error");
    }
  }
  const actions = html`
    <${FileButton} accept=".json" onFiles=${install}>Import<//>
    <${NewButton} onClick=${() => open(NewAgent)}>New agent<//>
  `;
  const ownFirst = (all) => all.toSorted((one, other) => other.source.localeCompare(one.source));
  return html`<${Page} title="Agents" about="A prompt, a model and tools under one name." actions=${actions}>
    <${Loaded} from=${agents}>
      ${(all) => html`<${Table} label="Agents" rows=${ownFirst(all)} columns=${COLUMNS} actions=${tryLink} />`}
    <//>
    ${dialog}
  <//>`;
}
