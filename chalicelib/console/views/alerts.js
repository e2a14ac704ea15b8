import { Drift } from "../agents/preflight.js";
import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { Badge, Button, Empty, Loaded, Page } from "../lib/ui.js";
import { inScreenWords } from "../lib/wording.js";
import { When, words } from "../manage/parts.js";
import { useRecords } from "../manage/records.js";

const WARNINGS = ["approval_waiting", "budget_warning", "visitor_waiting", "site_not_allowed"];

function Alert({ alert, onDismiss }) {
  const drifted = alert.type === "preflight_drift";
  return html`<article class="card stack" aria-label=${words(alert.type)}>
    <div class="row">
      <${Badge} tone=${WARNINGS.includes(alert.type) ? "warn" : "error"}>${words(alert.type)}<//>
      <span class="muted small">
        <${When} at=${alert.updatedAt} />${alert.count > 1 && `, ${alert.count} times in all`}
      </span>
    </div>
    <p>${inScreenWords(alert.message)}</p>
    ${drifted && html`<${Drift} changes=${alert.details} />`}
    <div class="row">
      ${alert.runId && html`<a class="button small" href=${path`#/runs/${alert.runId}`}>Open the run</a>`}
      ${alert.agentId &&
      html`<a class="button small" href=${path`#/agents/${alert.agentId}/${drifted ? "preflight" : ""}`}>
        Open the agent
      </a>`}
      ${alert.threadId && html`<a class="button small" href=${path`#/inbox/${alert.threadId}`}>Open in the Inbox</a>`}
      ${alert.budgetId && html`<a class="button small" href="#/budgets">Open budgets</a>`}
      ${alert.triggerId && html`<a class="button small" href=${path`#/triggers?edit=${alert.triggerId}`}>Open the trigger</a>`}
      ${alert.type === "mcp_unavailable" && html`<a class="button small" href="#/mcp">Open MCP servers</a>`}
      <${Button} needs="config:write" kind="quiet small" icon="check" onClick=${onDismiss}>Dismiss<//>
    </div>
  </article>`;
}

export default function Alerts() {
  const alerts = useRecords("/v1/alerts", "alerts");
  const newestFirst = (all) => all.toSorted((one, other) => other.updatedAt.localeCompare(one.updatedAt));
  const empty = html`<${Empty} icon="circle-check" title="Nothing needs you">
    A trigger that failed or awaits approval, an undelivered hand-over or a drifting assistant would show here.
  <//>`;
  const draw = (alert) => html`<${Alert} key=${alert.id} alert=${alert} onDismiss=${() => alerts.remove(alert)} />`;
  return html`<${Page} title="Alerts" about="What went wrong while nobody was watching.">
    <${Loaded} from=${alerts}>${(all) => (all.length ? newestFirst(all).map(draw) : empty)}<//>
  <//>`;
}
