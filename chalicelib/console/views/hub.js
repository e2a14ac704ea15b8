import { FormDialog } from "../forms/form.js";
import { Secret } from "../forms/secrets.js";
import { onward } from "../lib/address.js";
import { useCurrent } from "../lib/changes.js";
import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { can } from "../lib/rights.js";
import { api } from "../lib/session.js";
import { Badge, Button, confirmed, Consequences, Empty, Loaded, Notice, Page, toast } from "../lib/ui.js";
import { inScreenWords } from "../lib/wording.js";
import { noun } from "../manage/dependents.js";
import { Section } from "../manage/parts.js";
import { useDialog } from "../manage/records.js";

const addressOf = ({ id }) => path`/v1/hub/packages/${id}`;
const named = (records) => records.map((each) => `The ${noun(each.kind)} ${each.name}`);
const DETAILS = { code: "Its code", command: "Its environment", host: "Its endpoints", access: "Its prompt" };

const Ability = ({ kind, text, detail, unconfined }) =>
  html`<li>
    ${unconfined && html`<${Badge} tone="error">On the server's machine<//> `}${text}
    ${detail && html`<details open=${unconfined}><summary>${DETAILS[kind]}</summary><pre class="output" tabindex="0">${detail}</pre></details>`}
  </li>`;

/** The focus starts at the top. In a secret's field, it would scroll the gravest abilities out of sight. */
function PlanDialog({ plan, onDone, onClose }) {
  const { package: offered, installedVersion, abilities } = plan;
  const verb = installedVersion ? "Update" : "Install";
  const heading = installedVersion ? "It will now also be able to" : "It will be able to";
  const parts = (action) => named(plan.parts.filter((part) => part.action === action));
  async function agree({ secrets }) {
    await api.post(`${addressOf(offered)}/${verb.toLowerCase()}`, { consent: plan.consent, secrets });
    toast(`${offered.name} ${offered.version} is installed.`);
    await onDone();
  }
  return html`<${FormDialog} title="${verb} ${offered.name} ${offered.version}" wide transient value=${{ secrets: {} }}
    verb=${abilities.length ? `Allow and ${verb.toLowerCase()}` : verb} onSave=${agree} onClose=${onClose}>
    <div class="plan">
      <p tabindex="-1" autofocus>${offered.description}</p>
      ${abilities.length > 0 && html`<section class="consequences" aria-label=${heading}>
        <h3>${heading}</h3>
        <ul>${abilities.map((ability) => html`<${Ability} ...${ability} />`)}</ul>
      </section>`}
      <${Consequences} lists=${{ Adds: parts("add"), Changes: parts("change"), Removes: parts("remove"), Kept: plan.kept,
        "Before you use it": plan.warnings.map(inScreenWords) }} />
    </div>
    ${plan.secrets.map((name) => html`<${Secret} name=${["secrets", name]} label=${name} required />`)}
  <//>`;
}

function Package({ listed, open, reload }) {
  const { name, installedVersion, hasUpdate, agentId } = listed;
  async function review() {
    const { plan } = await api.get(`${addressOf(listed)}/plan`);
    return plan.isCurrent ? reload() : open(PlanDialog, { plan, onDone: reload });
  }
  async function remove() {
    const { parts, dependents } = await api.get(`${addressOf(listed)}/removal`);
    const lists = { "Deleted with it": named(parts), "Used by": named(dependents) };
    const consequence = "Your changes and secrets go with it, and so do the results of its evals. Its threads stay.";
    if (!(await confirmed(`Remove ${name}?`, consequence, "Remove", { lists }))) return;
    await api.remove(`${addressOf(listed)}?force=${dependents.length > 0}`);
    await reload();
  }
  async function evaluate() {
    const go = onward();
    go(path`#/evals/${(await api.post(`${addressOf(listed)}/evals`, {})).eval.id}`);
  }
  const action = (title, onClick, options) =>
    html`<${Button} key=${title} needs="config:write" aria-label="${title}: ${name}" onClick=${onClick} ...${options}>${title}<//>`;
  const actions = html`
    ${!installedVersion && action("Install", review, { kind: "primary" })}
    ${hasUpdate && action("Update", review, { kind: "primary" })}
    ${agentId && can("threads:write") && html`<a class="button" href=${path`#/chat/new/${agentId}`} aria-label="Try: ${name}">Try</a>`}
    ${agentId && html`<a class="button" href=${path`#/agents/${agentId}`} aria-label="Settings: ${name}">Settings</a>`}
    ${listed.evalCases > 0 && action("Run evals", evaluate, { needs: "customize_runs" })}
    ${installedVersion && action("Remove", remove)}
  `;
  return html`<${Section} title=${name} about="${listed.id} ${listed.version}" actions=${actions}>
    <p>${listed.description}</p>
    ${installedVersion && html`<div class="row">
      <${Badge} tone="ok">Installed: ${installedVersion}<//>
      ${hasUpdate && html`<${Badge} tone="warn">Update available<//>`}
    </div>`}
  <//>`;
}

export default function Hub() {
  const hub = useCurrent(["hub"], () => api.get("/v1/hub/packages"));
  const [dialog, open] = useDialog();
  return html`<${Page} title="Hub" about="Ready-made agents and tools. You see what each can do before it is installed.">
    <${Loaded} from=${hub}>
      ${({ packages, problem }) => html`
        ${problem && html`<${Notice}>${problem} <${Button} kind="small" onClick=${hub.reload}>Try again<//><//>`}
        ${!problem && !packages.length && html`<${Empty} icon="download" title="No packages">This hub's index lists none.<//>`}
        ${packages.map((each) => html`<${Package} key=${each.id} listed=${each} open=${open} reload=${hub.reload} />`)}`}
    <//>
    ${dialog}
  <//>`;
}
