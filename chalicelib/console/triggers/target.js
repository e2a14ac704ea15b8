// What a trigger runs: one agent or a workflow. The draft holds both until it is saved, so that switching loses neither.
import { Choices, Fields, Group, Labelled, Prose, Select } from "../forms/fields.js";
import { useField, useForm } from "../forms/form.js";
import { idFrom } from "../forms/ids.js";
import { Entries } from "../forms/lists.js";
import { useAgentOptions } from "../forms/pickers.js";
import { html } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { Notice } from "../lib/ui.js";

const OUTPUT = /\{\{\s*outputs\.([^{}]*?)\s*\}\}/g;
const USABLE_ID = /^[^{}\s]+( +[^{}\s]+)*$/;
const PLACEHOLDERS = {
  webhook: "{{webhook.body}} becomes the request's body.",
  messaging: "{{message.text}} becomes the message.",
};

/** A trigger as its form holds it. */
export const withTarget = (trigger) => ({ ...trigger, target: trigger.graph ? "workflow" : "agent" });

/** A draft as the server takes it, with only the target that is chosen. */
export function chosenTarget({ target, graph, modeId, prompt, ...rest }) {
  if (target === "agent") return { ...rest, modeId, prompt };
  return { ...rest, graph: { nodes: graph.nodes.map(({ lastUsableId, ...node }) => node) } };
}

/** While a node's id is empty or another's, as in the middle of typing, the others know it by its last usable one. */
const knownAs = (node) => node.lastUsableId ?? node.id;

function renamed(nodes, index, id) {
  const { lastUsableId, ...node } = nodes[index];
  const old = knownAs(nodes[index]);
  const isTaken = nodes.toSpliced(index, 1).some((other) => [other.id, knownAs(other)].includes(id));
  if (isTaken || !USABLE_ID.test(id)) return nodes.with(index, { ...node, id, lastUsableId: old });
  return nodes.with(index, { ...node, id }).map((each) => ({
    ...each,
    dependsOn: each.dependsOn?.map((name) => (name === old ? id : name)),
    prompt: each.prompt?.replace(OUTPUT, (whole, name) => (name === old ? `{{outputs.${id}}}` : whole)),
  }));
}

/** Those that ran after a removed node run after whatever it did, so the order of the rest holds. */
function withoutNode(nodes, index) {
  const [gone, before] = [knownAs(nodes[index]), nodes[index].dependsOn ?? []];
  const relinked = (names) => [...new Set(names.flatMap((name) => (name === gone ? before : [name])))];
  return nodes.toSpliced(index, 1).map((node) => ({ ...node, dependsOn: node.dependsOn && relinked(node.dependsOn) }));
}

function NodeId({ nodes, onChange }) {
  const field = useField("id");
  return html`<${Labelled} label="Id" hint="The other nodes follow a change." field=${field}>
    ${(attributes) => html`<input autocomplete="off" ...${attributes} value=${field.value}
      onInput=${(event) => onChange(renamed(nodes, field.path.at(-2), event.target.value))} />`}
  <//>`;
}

function Nodes({ agents }) {
  const { value: nodes, set } = useField("graph.nodes");
  const problems = useField("graph").problems.filter((problem) => problem.path === "graph");
  const others = (node) => nodes.filter((each) => each !== node).map(knownAs);
  const fresh = { id: idFrom("step", "step", nodes.flatMap((node) => [node.id, knownAs(node)])), agentId: "general" };
  return html`<${Group} label="Nodes" problems=${problems}>
    <${Entries} name="graph.nodes" noun="node" fresh=${fresh} without=${withoutNode}
      summary=${(node) => [node.id, node.dependsOn?.length > 0 && `after ${node.dependsOn.join(", ")}`]}>
      ${(node) => html`
        <${Fields}>
          <${NodeId} nodes=${nodes} onChange=${set} /><${Select} name="agentId" label="Agent" options=${agents} />
        <//>
        <${Prose} name="prompt" label="Prompt" hint="{{outputs.ID}} becomes the answer of an earlier node." />
        ${nodes.length > 1 && html`<${Choices} name="dependsOn" label="Runs after" options=${others(node)} />`}
      `}
    <//>
  <//>`;
}

export function Target() {
  const [{ draft, readOnly }, { set }, agents] = [useForm(), useField(), useAgentOptions()];
  const { target, graph, modeId, prompt } = draft;
  function retarget({ target: { value } }) {
    const [first] = graph?.nodes ?? [];
    const start = value === "agent"
      ? { modeId: modeId ?? first?.agentId ?? "general", prompt: prompt ?? first?.prompt }
      : { graph: graph ?? { nodes: [{ id: "first", agentId: modeId, prompt }] } };
    set({ ...draft, ...start, target: value });
  }
  const choice = (value, title) => html`<label class="check">
    <input type="radio" name="target" value=${value} checked=${value === target} disabled=${readOnly} />${title}
  </label>`;
  const oneAgent = html`
    ${graph?.nodes.length > 1 &&
    html`<${Notice} tone="warn">If you save this, the workflow's ${count(graph.nodes.length, "node")} are gone.<//>`}
    <${Select} name="modeId" label="Agent" options=${agents} />
    <${Prose} name="prompt" label="Prompt" hint=${PLACEHOLDERS[draft.kind]} />
  `;
  return html`
    <${Group} label="Runs">
      <div class="choices" onChange=${retarget}>${choice("agent", "One agent")}${choice("workflow", "A workflow")}</div>
    <//>
    ${target === "agent" ? oneAgent : html`<${Nodes} agents=${agents} />`}
  `;
}
