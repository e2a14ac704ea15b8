import { agentName } from "../forms/pickers.js";
import { useQuery, withQuery } from "../lib/address.js";
import { useReloadOn } from "../lib/changes.js";
import { html } from "../lib/dom.js";
import { money, number } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Empty, Loaded, Notice, Page } from "../lib/ui.js";
import { Facts, Filter, Section, Table, Title } from "../manage/parts.js";
import { useRecords } from "../manage/records.js";

const PERIODS = { 7: "Last 7 days", 30: "Last 30 days", 90: "Last 90 days" };
const GROUPS = { agent: "Agent", model: "Model", trigger: "Trigger", user: "User", group: "Group", day: "Day" };
const NO_USE = { inputTokens: 0, outputTokens: 0, totalTokens: 0 };

const short = (value) => value.toLocaleString([], { notation: "compact", maximumFractionDigits: 2 });
const dayName = (day) => new Date(day).toLocaleDateString([], { month: "short", day: "numeric", timeZone: "UTC" });

const FIGURES = {
  Input: (sum) => number(sum.inputTokens),
  Output: (sum) => number(sum.outputTokens),
  Total: (sum) => number(sum.totalTokens),
  Cost: (sum) => money(sum.cost),
};

const lastDays = (length) =>
  Array.from({ length }, (_, index) => new Date(Date.now() - (length - 1 - index) * 864e5).toISOString().slice(0, 10));

function useUsage(since, groupBy) {
  const request = withQuery("/v1/usage", { since: `${since}T00:00:00Z`, groupBy, partialCosts: true });
  const loaded = useLoad(() => api.get(request), [request]);
  useReloadOn(loaded.reload, (change) => change.type === "RUN_CHANGED");
  return loaded;
}

function Unpriced({ since }) {
  const models = useUsage(since, "model").data?.usage.filter(({ cost }) => cost === null).map(({ key }) => key) ?? [];
  return models.length > 0 && html`<${Notice} tone="warn">
    The costs leave out what has no price: ${models.join(", ")}. <a href="#/settings/prices">Add prices</a>
  <//>`;
}

function Chart({ days, usage }) {
  const most = Math.max(...usage.map((sum) => sum.totalTokens), 10);
  const unit = 10 ** Math.floor(Math.log10(most));
  const top = Math.ceil(most / unit) * unit;
  const height = (tokens) => ({ height: `${(100 * tokens) / top}%` });
  function column(day) {
    const { inputTokens, outputTokens } = usage.find((sum) => sum.key === day) ?? NO_USE;
    const label = `${dayName(day)}: ${number(inputTokens)} in, ${number(outputTokens)} out`;
    return html`<div role="img" aria-label=${label} title=${label}>
      <i class="out" style=${height(outputTokens)} /><i class="in" style=${height(inputTokens)} />
    </div>`;
  }
  const marks = [days[0], days[days.length >> 1], days.at(-1)];
  return html`<div class="chart">
    <div class="scale">${[top, top / 2, 0].map((value) => html`<span>${short(value)}</span>`)}</div>
    <div class="bars">${days.map(column)}</div>
    <div class="days">${marks.map((day) => html`<span>${dayName(day)}</span>`)}</div>
  </div>`;
}

function Breakdown({ since }) {
  const [group, setGroup] = useQuery("by", "agent", GROUPS);
  const names = {
    trigger: new Map(useRecords("/v1/triggers", "triggers").data?.map((trigger) => [trigger.id, trigger.name])),
    agent: new Map(useRecords("/v1/agents", "agents").data?.map((agent) => [agent.id, agentName(agent)])),
  };
  const name = ({ key }) => html`<${Title}>${names[group]?.get(key) ?? key ?? `No ${group}`}<//>`;
  const ordered = (all) => (group === "day" ? all.toReversed() : all.toSorted((a, b) => b.totalTokens - a.totalTokens));
  return html`<${Section} title="Breakdown"
    actions=${html`<${Filter} label="Group by" options=${GROUPS} value=${group} onChange=${setGroup} />`}>
    <${Loaded} from=${useUsage(since, group)}>
      ${({ usage }) => html`<${Table} label="Usage" rows=${ordered(usage)}
        columns=${{ [GROUPS[group]]: name, ...FIGURES }} numeric=${Object.keys(FIGURES)} />`}
    <//>
  <//>`;
}

function Spent({ days, usage, total }) {
  if (!usage.length) {
    return html`<${Empty} icon="chart-column" title="No tokens spent in this period"
      action=${html`<a class="button" href="#/chat">Start a chat</a>`}>Every model call is counted here.<//>`;
  }
  const facts = {
    "Input tokens": number(total.inputTokens),
    "Output tokens": number(total.outputTokens),
    "Read from a cache": number(total.cacheReadTokens),
    Cost: total.cost === null ? html`<a href="#/settings/prices">Set prices</a>` : money(total.cost),
  };
  const legend = html`<span class="legend small"><i class="in" />Input<i class="out" />Output</span>`;
  return html`
    <${Facts} large facts=${facts} />
    ${total.cost !== null && html`<${Unpriced} since=${days[0]} />`}
    <${Section} title="Tokens a day" about="Days are in UTC." actions=${legend}>
      <${Chart} days=${days} usage=${usage} />
    <//>
    <${Breakdown} since=${days[0]} />
  `;
}

export default function Usage() {
  const [period, setPeriod] = useQuery("days", "30", PERIODS);
  const days = lastDays(Number(period));
  return html`<${Page} title="Usage" about="Tokens spent, and what they cost."
    actions=${html`<${Filter} label="Period" options=${PERIODS} value=${period} onChange=${setPeriod} />`}>
    <${Loaded} from=${useUsage(days[0], "day")}>${(report) => html`<${Spent} days=${days} ...${report} />`}<//>
  <//>`;
}
