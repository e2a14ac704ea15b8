// The words for how far a run or a tool call has come. The chat uses them too.
import { html } from "../lib/dom.js";
import { Badge } from "../lib/ui.js";

const CALL_STATES = {
  queued: ["", "queued"],
  running: ["accent", "running"],
  awaiting_approval: ["warn", "needs approval"],
  awaiting_client: ["warn", "waits for the client"],
  done: ["ok", "done"],
  denied: ["", "denied"],
  failed: ["error", "failed"],
  stopped: ["", "stopped"],
  may_have_happened: ["warn", "may have happened"],
};

/** Its children say which call it is. */
export function CallState({ state, children }) {
  const [tone, words] = CALL_STATES[state];
  return html`<${Badge} tone=${tone}>${children}${words}<//>`;
}

export function stateOf(step, run) {
  if (step.state) return step.state;
  if (run.status !== "running") return "stopped";
  return run.pendingClientCalls?.some((call) => call.toolCallId === step.toolCallId) ? "awaiting_client" : step.status;
}

/** What an unfinished run is waiting for, if anything. */
export function waitOf({ pendingApprovals, pendingClientCalls, queuedAtProvider }) {
  if (pendingApprovals) return "waiting for approval";
  if (pendingClientCalls) {
    return `waiting for its client to carry out ${[...new Set(pendingClientCalls.map((call) => call.name))].join(", ")}`;
  }
  return queuedAtProvider && "waiting its turn at the model's provider, which is busy";
}
