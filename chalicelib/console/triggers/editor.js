import { pick } from "../forms/draft.js";
import { Choices, Fields, Group, Prose, Select, Text, Words } from "../forms/fields.js";
import { FormDialog, useField, useForm } from "../forms/form.js";
import { Entries } from "../forms/lists.js";
import { useAgentOptions } from "../forms/pickers.js";
import { html } from "../lib/dom.js";
import { Notice } from "../lib/ui.js";
import { Report, Value } from "../manage/parts.js";
import { FIRST_SCHEDULE, Schedule } from "./schedule.js";

const KINDS = { schedule: "On a schedule", webhook: "On a webhook", messaging: "On a chat message" };
const COMMON = ["name", "kind", "approvedTools", "callbackUrl"];
const OF_KIND = {
  schedule: ["schedule"],
  webhook: ["events"],
  messaging: ["messagingAdapterId", "messagingChannelFilter"],
};
const PLACEHOLDERS = {
  webhook: "{{webhook.body}} becomes the request's body.",
  messaging: "{{message.text}} becomes the message.",
};

export const SecretOnce = ({ title, url, secret, about, onClose }) =>
  html`<${Report} title=${title} wide onClose=${onClose}>
    ${secret && html`<${Notice} tone="warn">Copy the secret now. It is not shown again.<//>`}
    <${Value} label="URL" text=${url} />
    ${secret && html`<${Value} label="Secret" text=${secret} />`}
    <p class="muted small">${about}</p>
  <//>`;

export const webhookSecret = ({ trigger, webhookUrl, webhookSecret }) => ({
  title: `The webhook of ${trigger.name}`,
  url: webhookUrl,
  secret: webhookSecret,
  about: "Send the hex HMAC-SHA256 of the body in X-Webhook-Signature. GitHub's own signature works too.",
});

function Nodes({ agents }) {
  const { value: graph, problems } = useField("graph");
  const others = (node) => graph.nodes.filter((each) => each !== node && each.id).map((each) => each.id);
  return html`<${Group} label="Nodes" problems=${problems.filter((problem) => problem.path === "graph")}>
    <${Entries} name="graph.nodes" noun="node" fresh=${{ agentId: "general" }}
      summary=${(node) => [node.id, node.dependsOn?.length > 0 && `after ${node.dependsOn.join(", ")}`]}>
      ${(node) => html`
        <${Fields}><${Text} name="id" label="Id" /><${Select} name="agentId" label="Agent" options=${agents} /><//>
        <${Prose} name="prompt" label="Prompt" hint="{{outputs.ID}} becomes the answer of an earlier node." />
        ${graph.nodes.length > 1 && html`<${Choices} name="dependsOn" label="Runs after" options=${others(node)} />`}
      `}
    <//>
  <//>`;
}

function Target() {
  const { value: draft, set } = useField();
  const agents = useAgentOptions();
  function retarget(event) {
    const { graph, prompt, modeId, ...rest } = draft;
    const [first] = graph?.nodes ?? [];
    if (event.target.value === "agent") set({ ...rest, prompt: first?.prompt, modeId: first?.agentId ?? "general" });
    else set({ ...rest, graph: { nodes: [{ id: "first", agentId: modeId, prompt }] } });
  }
  const choice = (value, title, checked) =>
    html`<label class="check"><input type="radio" name="target" value=${value} checked=${checked} />${title}</label>`;
  return html`
    <${Group} label="Runs">
      <div class="choices" onChange=${retarget}>
        ${choice("agent", "One agent", !draft.graph)}${choice("workflow", "A workflow", Boolean(draft.graph))}
      </div>
    <//>
    ${draft.graph
      ? html`<${Nodes} agents=${agents} />`
      : html`<${Select} name="modeId" label="Agent" options=${agents} />
          <${Prose} name="prompt" label="Prompt" hint=${PLACEHOLDERS[draft.kind]} />`}
  `;
}

function Cause({ adapters }) {
  const { kind } = useForm().draft;
  if (kind === "schedule") return html`<${Schedule} />`;
  if (kind === "webhook") {
    return html`<${Words} name="events" label="GitHub events" placeholder="Any" hint="Such as issues, push." />`;
  }
  return html`<${Fields}>
    <${Text} name="messagingAdapterId" label="Adapter" suggestions=${adapters.map((adapter) => adapter.id)} />
    <${Text} name="messagingChannelFilter" label="Channel" placeholder="Any, or #support" />
  <//>`;
}

export function TriggerEditor({ trigger, triggers, adapters = [], open, onClose }) {
  async function save(draft, patch) {
    if (trigger) return triggers.change(trigger, patch);
    const made = await triggers.create(pick(draft, [...COMMON, ...OF_KIND[draft.kind], "graph", "modeId", "prompt"]));
    if (made.webhookSecret) open(SecretOnce, webhookSecret(made));
  }
  return html`<${FormDialog} title=${trigger ? "Edit trigger" : "New trigger"} wide onSave=${save} onClose=${onClose}
    value=${trigger ?? { kind: "schedule", schedule: FIRST_SCHEDULE, modeId: "general" }}>
    <${Fields}>
      <${Text} name="name" label="Name" />
      <${Select} name="kind" label="Fires" options=${KINDS} disabled=${Boolean(trigger)} />
    <//>
    <${Cause} adapters=${adapters} />
    <${Target} />
    <${Fields}>
      <${Words} name="approvedTools" label="Tools that need not ask" placeholder="send_email, gmail" />
      <${Text} name="callbackUrl" label="Callback URL" placeholder="Gets each finished run" />
    <//>
  <//>`;
}
