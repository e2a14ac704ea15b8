// Whether a trigger can run, and how it last did.
import { useReloadOn } from "../lib/changes.js";
import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Badge } from "../lib/ui.js";
import { Status, When } from "../manage/parts.js";

export const agentsOf = ({ graph, modeId }) => [...new Set(graph?.nodes.map((node) => node.agentId) ?? [modeId])];

/** What keeps a trigger from running, as sentences. A list that has not loaded yet finds no fault. */
export function obstacles(trigger, { agents, adapters, alerts }) {
  const isGone = (records, id) => records?.every((each) => each.id !== id);
  const gone = agentsOf(trigger).filter((id) => isGone(agents, id)).map((id) => `Its agent ${id} is gone.`);
  if (trigger.kind === "messaging" && isGone(adapters, trigger.messagingAdapterId)) {
    gone.push(`Its adapter ${trigger.messagingAdapterId} is gone.`);
  }
  const connection = adapters?.find(({ id }) => id === trigger.messagingAdapterId)?.connection;
  if (trigger.kind === "messaging" && connection?.state === "failed") {
    gone.push(`Its adapter ${trigger.messagingAdapterId} is not connected. ${connection.lastError}`);
  }
  // An attempt that could not start has no run, and leaves only an alert.
  const isMisfire = ({ type, triggerId, runId, updatedAt }) =>
    type === "trigger_failed" && triggerId === trigger.id && !runId && updatedAt > (trigger.lastRunAt ?? "");
  return gone.length ? gone : (alerts ?? []).filter(isMisfire).map((alert) => alert.message);
}

export function LastRun({ trigger: { id, lastRunId, lastRunAt } }) {
  const loaded = useLoad(() => api.get(path`/v1/runs/${lastRunId}`), [lastRunId]);
  useReloadOn(loaded.reload, (change) => change.runId === lastRunId);
  const run = loaded.data?.run;
  return html`<a class="last-run" href=${path`#/runs/trigger/${id}`}>
    ${run && html`<${Status} value=${run.status} />`}${loaded.error?.status === 404 && html`<${Badge}>Erased<//>`}
    <${When} at=${lastRunAt} />
  </a>`;
}
