import { Approvals } from "../chat/approvals.js";
import { useReloadOn } from "../lib/changes.js";
import { html, Icon } from "../lib/dom.js";
import { dateTime, number } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { Markdown, Verbatim } from "../lib/markdown.js";
import { api } from "../lib/session.js";
import { Badge, Button, Loaded, Notice, Page } from "../lib/ui.js";
import { inScreenWords } from "../lib/wording.js";
import { Facts, Section, words } from "../manage/parts.js";
import { usePolling } from "../manage/records.js";
import { AsCaseButton } from "./as-case.js";
import { Graph } from "./graph.js";
import { listAddress, RATINGS, RunStatus, timeTaken } from "./list.js";
import { RequestButton } from "./request.js";
import { waitOf } from "./states.js";
import { Steps } from "./steps.js";

const MODEL_FAILURE = /^provider_|^model_|^context_too_long|^tools_unsupported/;
const link = (target, title) => html`<a href=${target}>${title}</a>`;

function Trigger({ id }) {
  const { data, error } = useLoad(() => api.get(path`/v1/triggers/${id}`), [id]);
  const name = error?.status === 404 ? "A deleted trigger" : data?.trigger.name || id;
  return html`${name} (${link(path`#/runs?triggerId=${id}`, "its runs")})`;
}

const factsOf = (run) => ({
  Status: html`<${RunStatus} run=${run} />`,
  Agent: run.agentId && link(path`#/agents/${run.agentId}`, run.agentId),
  Revision: run.agentRevision,
  Eval: run.evalId && link(path`#/evals/${run.evalId}`, "Its results"),
  Model: run.model,
  Started: dateTime(run.createdAt),
  Time: timeTaken(run),
  Tokens: `${number(run.usage.inputTokens)} in, ${number(run.usage.outputTokens)} out`,
  Route: run.route && `${run.route.flowId ?? run.route.faqId ?? "None"} (${run.route.by})`,
  Rated: run.feedback && [RATINGS[run.feedback.rating], run.feedback.comment].filter(Boolean).join(": "),
  Trigger: run.triggerId && html`<${Trigger} id=${run.triggerId} />`,
  "Part of": run.parentRunId && link(path`#/runs/${run.parentRunId}`, "The run above"),
});

const Asked = ({ message }) =>
  html`<${Section} title="Asked">
    ${message.trim()
      ? html`<div class="asked" tabindex="0"><${Verbatim} text=${message} /></div>`
      : html`<p class="muted">Only files, which are in the thread.</p>`}
  <//>`;

const Failure = ({ run }) => html`<${Notice}>${run.error}<//>
  ${MODEL_FAILURE.test(run.errorCode) && html`<${RequestButton} runId=${run.runId}>Show the request that failed<//>`}`;

const ActionResult = ({ type, ok, error }) =>
  html`<div class="row">
    <${Badge} tone=${ok ? "ok" : "error"}>${ok ? "Done" : "Failed"}<//>${words(type)}${error && `: ${inScreenWords(error)}`}
  </div>`;

export function RunPage({ id }) {
  const target = path`/v1/runs/${id}`;
  const loaded = useLoad(async () => {
    // In this order, an ended run never comes with the steps that it had before.
    const { run } = await api.get(target);
    return { run, ...(await api.get(`${target}/${run.agentId ? "steps" : "graph"}`)) };
  }, [id]);
  const { run, steps, nodes } = loaded.data ?? {};
  const back = { href: listAddress(), title: "Runs" };
  useReloadOn(loaded.reload, (change) => change.runId === id);
  usePolling(loaded, run?.status === "running");
  if (!run) return html`<${Page} title="Run" back=${back}><${Loaded} from=${loaded} /><//>`;

  const [running, wait] = [run.status === "running", !run.pendingApprovals && waitOf(run)];
  const cancel = () => api.post(`${target}/cancel`).then(loaded.reload);
  const actions = html`
    ${running && html`<${Button} needs="threads:write" kind="danger" icon="square" onClick=${cancel}>Cancel run<//>`}
    ${!running && run.agentId && html`<${AsCaseButton} runId=${id} />`}
    <a class="button" href=${path`#/chat/${run.threadId}`}><${Icon} name="message-square" />Open the thread</a>
  `;
  return html`<${Page} title=${nodes ? "Workflow run" : "Run"} about=${html`<code>${id}</code>`} back=${back}
    actions=${actions}>
    ${running && html`<${Approvals} run=${run} reload=${loaded.reload} />`}
    <${Facts} facts=${factsOf(run)} />
    ${wait && html`<${Notice} tone="accent">This run is ${wait}.<//>`}
    ${run.replaced && html`<${Notice} tone="accent">An edit or another answer took this run's place in its thread.<//>`}
    ${run.error && html`<${Failure} run=${run} />`}
    ${run.input && !nodes && html`<${Asked} ...${run.input} />`}
    ${nodes && html`<${Graph} nodes=${nodes} />`}
    ${run.actionResults?.length > 0 &&
    html`<${Section} title="Actions">${run.actionResults.map((each) => html`<${ActionResult} ...${each} />`)}<//>`}
    ${steps?.length > 0 && html`<${Steps} steps=${steps} run=${run} />`}
    ${run.content &&
    html`<${Section} title="Answer" about=${run.status === "cancelled" && "It was stopped here."}>
      <${Markdown} text=${run.content} />
    <//>`}
  <//>`;
}
