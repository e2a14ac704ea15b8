import { useReloadOn } from "../lib/changes.js";
import { html } from "../lib/dom.js";
import { dateTime, money, number } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { Verbatim } from "../lib/markdown.js";
import { api } from "../lib/session.js";
import { Badge, Empty, Loaded, Page } from "../lib/ui.js";
import { usePages } from "../manage/paging.js";
import { Facts, Section, Status, Table, Title, When } from "../manage/parts.js";
import { DeleteButton } from "../manage/records.js";

const BACK = { href: "#/evals", title: "Evals" };
const isOfEvals = (change) => change.kind === "evals";
const nameOf = (evaluation) => evaluation.name ?? evaluation.agentId;
const score = ({ passed, trials }) => `${passed} of ${trials}`;

const COLUMNS = {
  Eval: (each) => html`<${Title} href=${path`#/evals/${each.id}`}
    about="${each.agentId}, revision ${each.agentRevision}">${nameOf(each)}<//>`,
  Status: (each) => html`<${Status} value=${each.status} />`,
  Passed: score,
  Tokens: (each) => number(each.tokens),
  Started: (each) => html`<${When} at=${each.createdAt} />`,
};

function List() {
  const [page, pager] = usePages("/v1/evals");
  useReloadOn(page.reload, isOfEvals);
  const empty = html`<${Empty} icon="circle-check" title="No evals yet">
    Write cases in a file, or take one from a run's page, and run <code>skerry eval FILE</code>. The results come here.
  <//>`;
  return html`<${Page} title="Evals" about="How agents did on cases that you wrote down.">
    <${Loaded} from=${page}>
      ${({ evals }) => html`<${Table} label="Evals" rows=${evals} columns=${COLUMNS} numeric=${["Tokens"]} empty=${empty} />${pager}`}
    <//>
  <//>`;
}

const Verdict = ({ check, passed, detail, judgedBy }) =>
  html`<p>
    <${Badge} tone=${passed ? "ok" : "error"}>${passed ? "Passed" : "Failed"}<//> ${check}: ${detail}
    ${judgedBy && html` <${Badge} tone="warn">A model's verdict<//> <span class="muted small">${judgedBy}</span>`}
  </p>`;

function Trial({ result, repeated }) {
  const spent = result.runId && `${number(result.tokens)} tokens, ${result.seconds.toFixed(1)} s`;
  const actions = html`<${Status} value=${result.passed ? "passed" : "failed"} />
    ${result.runId && html`<a class="button" href=${path`#/runs/${result.runId}`}>Open the run</a>`}`;
  return html`<${Section} title="${result.case + 1}. ${result.title}${repeated ? ` (try ${result.repeat + 1})` : ""}"
    about=${spent} actions=${actions}>
    ${result.verdicts.map((verdict) => html`<${Verdict} ...${verdict} />`)}
    ${result.notes?.map((note) => html`<p class="muted">${note}.</p>`)}
    ${result.answer && html`<div class="asked" tabindex="0"><${Verbatim} text=${result.answer} /></div>`}
  <//>`;
}

function One({ id }) {
  const target = path`/v1/evals/${id}`;
  const loaded = useLoad(async () => ({ ...(await api.get(target)), ...(await api.get(`${target}/results`)) }), [id]);
  useReloadOn(loaded.reload, isOfEvals);
  const { eval: shown, results } = loaded.data ?? {};
  if (!shown) return html`<${Page} title="Eval" back=${BACK}><${Loaded} from=${loaded} /><//>`;
  const facts = {
    Status: html`<${Status} value=${shown.status} />`,
    Passed: score(shown),
    Agent: html`<a href=${path`#/agents/${shown.agentId}/revisions`}>${shown.agentId}, revision ${shown.agentRevision}</a>`,
    Model: shown.model,
    Tokens: number(shown.tokens),
    Cost: shown.cost > 0 && money(shown.cost),
    Started: dateTime(shown.createdAt),
  };
  const remove = html`<${DeleteButton} name=${nameOf(shown)} onDelete=${() => api.remove(target)} next=${BACK.href}
    consequence="It stops, and its results and runs are erased." />`;
  const failedFirst = results.toSorted((a, b) => a.passed - b.passed);
  return html`<${Page} title=${nameOf(shown)} back=${BACK} actions=${remove}>
    <${Facts} facts=${facts} />
    ${failedFirst.map((result) => html`<${Trial} result=${result} repeated=${shown.repeat > 1} />`)}
  <//>`;
}

export default ({ parts: [id] }) => (id ? html`<${One} id=${id} />` : html`<${List} />`);
