import { useAgentOptions } from "../forms/pickers.js";
import { address, withQuery } from "../lib/address.js";
import { useReloadOn } from "../lib/changes.js";
import { html, useMemo } from "../lib/dom.js";
import { duration, number } from "../lib/format.js";
import { path } from "../lib/http.js";
import { plainText } from "../lib/markdown.js";
import { Badge, Button, Empty, Loaded, Page } from "../lib/ui.js";
import { inScreenWords } from "../lib/wording.js";
import { useFilters, usePages } from "../manage/paging.js";
import { Filter, Status, Table, Title, When } from "../manage/parts.js";
import { usePolling, useRecords } from "../manage/records.js";

const PHASES = { awaiting_approval: "Awaiting approval", awaiting_client: "Awaiting its client", queued: "Queued" };
const STATUSES = { running: "Running", ...PHASES, completed: "Completed", error: "Error", cancelled: "Cancelled" };
export const RATINGS = { up: "Helpful", down: "Not helpful" };
const HOURS = { 1: "Last hour", 24: "Last 24 hours", 168: "Last 7 days", 720: "Last 30 days" };

let lastQuery = {};

/** The list as it was last shown, with its filters and its page. */
export const listAddress = () => withQuery("#/runs", lastQuery);

export function RunStatus({ run }) {
  if (run.queuedAtProvider) return html`<${Badge} tone="accent">Queued at the provider<//>`;
  if (run.phase === "awaiting_client") return html`<${Badge} tone="warn">${PHASES.awaiting_client}<//>`;
  return html`<${Status} value=${(run.status === "running" && run.phase) || run.status} />`;
}

const asked = ({ input }) => (input?.message.trim() ? input.message + (input.shortened ? "…" : "") : "No text");
const outcome = ({ error, content }) => (error ? inScreenWords(error).slice(0, 300) : content && plainText(content.slice(0, 300)));
export const timeTaken = (run) => run.finishedAt && duration(new Date(run.finishedAt) - new Date(run.createdAt));

export function RunList() {
  const [filters, setFilters] = useFilters("status", "agentId", "triggerId", "rating", "hours");
  const { hours, status, ...query } = filters;
  lastQuery = address().query;
  const since = useMemo(() => hours && new Date(Date.now() - hours * 3600_000).toISOString(), [hours]);
  const [page, pager] = usePages("/v1/runs", { ...query, since, [status in PHASES ? "phase" : "status"]: status });
  useReloadOn(page.reload, (change) => change.runId);
  usePolling(page, page.data?.runs.some((run) => run.status === "running"));
  const agents = useAgentOptions();
  const triggers = useRecords("/v1/triggers", "triggers").data?.map((trigger) => [trigger.id, trigger.name]) ?? [];

  const columns = {
    Asked: (run) => html`<${Title} href=${path`#/runs/${run.runId}`} about=${outcome(run)}>
      <span class="clamp">${asked(run)}</span>
    <//>`,
    Agent: ({ agentId, triggerId }) => html`${new Map(agents).get(agentId) ?? agentId ?? "Workflow"}
      ${triggerId && html`<span class="about">Trigger: ${new Map(triggers).get(triggerId) || triggerId}</span>`}`,
    Status: (run) => html`<${RunStatus} run=${run} />`,
    Started: (run) => html`<${When} at=${run.createdAt} />`,
    Time: timeTaken,
    Tokens: (run) => number(run.usage.totalTokens),
  };
  const filter = (name, label, none, options) => html`<${Filter} label=${label} none=${none} options=${options}
    value=${filters[name]} onChange=${(value) => setFilters({ [name]: value })} />`;
  const empty = Object.values(filters).some(Boolean)
    ? html`<${Empty} icon="search" title="No run matches"
        action=${html`<${Button} onClick=${() => (location.hash = "#/runs")}>Clear the filters<//>`} />`
    : html`<${Empty} icon="activity" title="No runs yet"
        action=${html`<a class="button" href="#/chat">Start a chat</a>`}>
        Every answer is a run, whether it was asked for in a chat, through the API or by a trigger.
      <//>`;
  return html`<${Page} title="Runs" about="What agents and workflows have done, newest first."
    actions=${html`<${Button} icon="refresh-cw" onClick=${page.reload}>Refresh<//>`}>
    <div class="filters">
      ${filter("status", "Status", "Any status", STATUSES)} ${filter("agentId", "Agent", "Any agent", agents)}
      ${filter("triggerId", "Trigger", "Any trigger", triggers)} ${filter("hours", "Period", "Any time", HOURS)}
      ${filter("rating", "Rating", "Any rating", RATINGS)}
    </div>
    <${Loaded} from=${page}>
      ${({ runs }) => html`<${Table} label="Runs" rows=${runs} columns=${columns} numeric=${["Time", "Tokens"]}
        empty=${empty} />`}
    <//>
    ${pager}
  <//>`;
}
