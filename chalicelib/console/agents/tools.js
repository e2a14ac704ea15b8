import { withValue } from "../forms/draft.js";
import { Checkbox, Choices, Group } from "../forms/fields.js";
import { useField, useForm } from "../forms/form.js";
import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Badge, Loaded, Notice } from "../lib/ui.js";
import { Section } from "../manage/parts.js";

async function loadOffers() {
  const lists = ["/v1/toolkits", "/v1/mcp-servers", "/v1/knowledge/bases"];
  return Object.assign({}, ...(await Promise.all(lists.map((list) => api.get(list)))));
}

const byName = (one, other) => one.displayName.localeCompare(other.displayName);

function Switches({ toolkits, servers }) {
  const { value: switches = {}, set } = useField("defaultSettings.enabledTools");
  /** A tool's own switch is kept only where it differs from its server's. */
  const box = (key, label, hint, inherited = false) =>
    html`<${Checkbox} key=${key} label=${label} hint=${hint} checked=${switches[key] ?? inherited}
      onChange=${(on) => set(withValue(switches, [key], on === inherited ? undefined : on))} />`;
  function toolBox(tool, inherited) {
    const label = html`${tool.displayName} ${tool.requiresApproval && html`<${Badge} tone="warn">Asks first<//>`}`;
    return box(tool.name, label, html`<span class="clamp">${tool.description}</span>`, inherited);
  }
  const group = (label, boxes, hint) =>
    html`<${Group} label=${label} hint=${hint}><div class="choices tools">${boxes}</div><//>`;
  const toolsOf = (wanted) => toolkits.filter(wanted).flatMap((kit) => kit.tools).sort(byName);
  const functions = toolsOf((kit) => kit.source === "function");
  const known = [...servers.map((server) => server.id), ...toolsOf(() => true).map((tool) => tool.name)];
  const absent = Object.keys(switches).filter((key) => switches[key] && !known.includes(key));
  return html`
    ${group("Built in", toolsOf((kit) => kit.source === "embedded").map((tool) => toolBox(tool)))}
    ${functions.length > 0 && group("Functions", functions.map((tool) => toolBox(tool)))}
    ${servers.map(({ id, name }) => {
      const tools = toolsOf((kit) => kit.source === "mcp" && kit.id === id);
      const boxes = [box(id, `All tools of ${name}`), ...tools.map((tool) => toolBox(tool, switches[id]))];
      return group(name, boxes, !tools.length && "Its tools are listed here while it is connected.");
    })}
    ${absent.length > 0 && group("Not available now", absent.map((key) => box(key, key)))}
  `;
}

function Bases({ bases }) {
  const { value = [], saved = [] } = useField("defaultSettings.knowledgeBaseIds");
  const gone = saved.filter((id) => !bases.some((base) => base.id === id));
  const options = [...bases.map((base) => [base.id, base.name]), ...gone.map((id) => [id, "A deleted knowledge base"])];
  const none = html`There are none yet. <a href="#/knowledge">Create one</a> and drop files into it.`;
  return html`
    ${gone.some((id) => value.includes(id)) &&
    html`<${Notice} tone="warn">One of its knowledge bases was deleted, and is no longer searched.<//>`}
    <${Choices} name="defaultSettings.knowledgeBaseIds" label="Knowledge bases" hint=${!bases.length && none}
      options=${options} />
  `;
}

const NotForVisitors = () =>
  useForm().draft.assistant?.public &&
  html`<${Notice} tone="warn">
    Visitors do not get the tools below. For them it searches its knowledge, and calls the endpoints that you open to
    visitors under APIs.
  <//>`;

export function Tools() {
  const more = html`Add more as <a href="#/functions">functions</a> or <a href="#/mcp">MCP servers</a>.`;
  return html`<${Loaded} from=${useLoad(loadOffers)}>
    ${({ bases, ...offers }) => html`
      <${Section} title="Knowledge" about="It searches these, and cites what it finds."><${Bases} bases=${bases} /><//>
      <${Section} title="Tools" about=${more}><${NotForVisitors} /><${Switches} ...${offers} /><//>
    `}
  <//>`;
}
