import { Fields, Numeric, Words } from "../forms/fields.js";
import { Form, saveButtons, useField, useForm } from "../forms/form.js";
import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Badge, Button, Loaded } from "../lib/ui.js";
import { Filter, Section, Table, Title, words } from "../manage/parts.js";

const MODES = { ask: "Always ask", approve_all: "Never ask" };
const RISKS = { medium: "warn", high: "error" };

/** A row for each name that a setting can have: a server, a tool, an action, and any that is set but not listed. */
function rowsOf(toolkits, settings) {
  const ofAction = (tool, action) => ({ id: `${tool.name}.${action.id}`, title: action.displayName, inner: true });
  const ofTool = (tool) => [
    { id: tool.name, title: tool.displayName, risk: tool.riskTier },
    ...(tool.actions ?? []).map((action) => ofAction(tool, action)),
  ];
  const rows = toolkits.flatMap((kit) => [
    ...(kit.source === "mcp" ? [{ id: kit.id, title: `All tools of ${kit.displayName}` }] : []),
    ...kit.tools.flatMap(ofTool),
  ]);
  const others = Object.keys({ ...settings.toolApprovalModes, ...settings.toolTiers });
  return [...rows, ...others.filter((id) => !rows.some((row) => row.id === id)).map((id) => ({ id, title: id }))];
}

function Setting({ name, ...props }) {
  const { value, set } = useField(name);
  return html`<${Filter} none="Default" value=${value} onChange=${(chosen) => set(chosen || undefined)} ...${props} />`;
}

const Tier = ({ id }) =>
  html`<${Setting} name=${["toolTiers", id]} label="Tier of ${id}" options=${useForm().draft.tiers ?? []} />`;

const COLUMNS = {
  Tool: (row) => html`<div class=${row.inner ? "inner" : ""}><${Title} about=${row.id}>${row.title}<//></div>`,
  Risk: (row) => row.risk && html`<${Badge} tone=${RISKS[row.risk]}>${words(row.risk)}<//>`,
  Approval: ({ id }) =>
    html`<${Setting} name=${["toolApprovalModes", id]} label="Approval of ${id}" options=${MODES} />`,
  Tier: ({ id }) => html`<${Tier} id=${id} />`,
};

function AlwaysAllowed({ profile }) {
  const { value: names = [], set } = useField(["alwaysAllowedTools", profile.id]);
  const revoke = (name) => html`<${Button} kind="small" icon="x" label="Stop allowing ${name}"
    onClick=${() => set(names.filter((each) => each !== name))}>${name}<//>`;
  return names.length > 0 && html`<${Section} title="Always allowed for ${profile.name}"
    about="These were allowed for good when they asked, which wins over their approval mode.">
    <div class="row">${names.map(revoke)}</div>
  <//>`;
}

export function ToolPolicy({ settings, change }) {
  const loaded = useLoad(() => Promise.all([api.get("/v1/toolkits"), api.get("/v1/profiles")]));
  return html`<${Loaded} from=${loaded}>
    ${([{ toolkits }, { profiles }]) => html`<${Form} bar value=${settings} onSave=${(_, patch) => change(patch)}
      footer=${saveButtons}>
      ${profiles.map((profile) => html`<${AlwaysAllowed} profile=${profile} />`)}
      <${Section} title="Approvals and tiers"
        about="By default, a tool asks first if it sends or changes something outside, and every tier may use it.">
        <${Fields}>
          <${Words} name="tiers" label="Tiers" hint="Lowest first. A profile may use tools up to its own tier." />
          <${Numeric} name="approvalTimeoutSeconds" label="Seconds to wait for an approval" />
        <//>
        <${Table} label="Tools" rows=${rowsOf(toolkits, settings)} columns=${COLUMNS} />
      <//>
    <//>`}
  <//>`;
}
