import { html, Icon } from "../lib/dom.js";
import { dateTime, number } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { Markdown } from "../lib/markdown.js";
import { api } from "../lib/session.js";
import { Badge, Button, Loaded, Notice, Page } from "../lib/ui.js";
import { Facts, Output, Section, words } from "../manage/parts.js";
import { usePolling } from "../manage/records.js";
import { Graph } from "./graph.js";
import { RunStatus, timeTaken } from "./list.js";
import { Steps } from "./steps.js";

const BACK = { href: "#/runs", title: "Runs" };
const link = (target, title) => html`<a href=${target}>${title}</a>`;

const factsOf = (run) => ({
  Status: html`<${RunStatus} run=${run} />`,
  Agent: run.agentId && link(path`#/agents/${run.agentId}`, run.agentId),
  Model: run.model,
  Started: dateTime(run.createdAt),
  Time: timeTaken(run),
  Tokens: `${number(run.usage.inputTokens)} in, ${number(run.usage.outputTokens)} out`,
  Route: run.route && `${run.route.flowId ?? run.route.faqId ?? "None"} (${run.route.by})`,
  Trigger: run.triggerId && link(path`#/runs/trigger/${run.triggerId}`, "Its other runs"),
  "Part of": run.parentRunId && link(path`#/runs/${run.parentRunId}`, "The run above"),
});

const Approval = ({ approval, decide }) =>
  html`<${Section} title="Allow ${approval.name}?" about=${approval.riskExplanation}>
    <${Output} label="Input" value=${approval.input} />
    <div class="row">
      <${Button} kind="primary" onClick=${() => decide("allow")}>Allow once<//>
      <${Button} kind="danger" onClick=${() => decide("deny")}>Deny<//>
    </div>
  <//>`;

const ActionResult = ({ type, ok, error }) =>
  html`<div class="row">
    <${Badge} tone=${ok ? "ok" : "error"}>${ok ? "Done" : "Failed"}<//>${words(type)}${error && `: ${error}`}
  </div>`;

export function RunPage({ id }) {
  const target = path`/v1/runs/${id}`;
  const loaded = useLoad(async () => {
    // In this order, an ended run never comes with the steps that it had before.
    const { run } = await api.get(target);
    return { run, ...(await api.get(`${target}/${run.agentId ? "steps" : "graph"}`)) };
  }, [id]);
  const { run, steps, nodes } = loaded.data ?? {};
  usePolling(loaded, run?.status === "running");
  if (!run) return html`<${Page} title="Run" back=${BACK}><${Loaded} from=${loaded} /><//>`;

  const post = (action, body) => api.post(target + action, body).then(loaded.reload);
  const actions = html`
    ${run.status === "running" &&
    html`<${Button} kind="danger" icon="square" onClick=${() => post("/cancel")}>Cancel run<//>`}
    <a class="button" href=${path`#/chat/${run.threadId}`}><${Icon} name="message-square" />Open the thread</a>
  `;
  return html`<${Page} title=${nodes ? "Workflow run" : "Run"} about=${html`<code>${id}</code>`} back=${BACK}
    actions=${actions}>
    <${Facts} facts=${factsOf(run)} />
    ${run.error && html`<${Notice}>${run.error}<//>`}
    ${run.pendingApprovals?.map(
      (approval) => html`<${Approval} key=${approval.toolCallId} approval=${approval}
        decide=${(decision) => post(path`/approvals/${approval.toolCallId}`, { decision })} />`,
    )}
    ${nodes && html`<${Graph} nodes=${nodes} />`}
    ${run.actionResults?.length > 0 &&
    html`<${Section} title="Actions">${run.actionResults.map((each) => html`<${ActionResult} ...${each} />`)}<//>`}
    ${steps?.length > 0 && html`<${Steps} steps=${steps} />`}
    ${run.content && html`<${Section} title="Answer"><${Markdown} text=${run.content} /><//>`}
  <//>`;
}
