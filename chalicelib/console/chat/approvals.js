// Tool calls that wait for a yes or a no, in the chat and on a run's page.
import { html, Icon, useRef, useState } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Badge, Button } from "../lib/ui.js";
import { CallInput } from "./call-input.js";

const DECISIONS = {
  allow: ["Allow once", "Allowed once.", "primary"],
  allow_thread: ["Allow in this thread", "Allowed in this thread."],
  allow_always: ["Always allow", "Always allowed."],
  deny: ["Deny", "Denied.", "danger"],
};
const TONES = { medium: "warn", high: "error" };

function Request({ name, input, riskTier, riskExplanation, expiresAt, childRunId, waits, nextWaits, onDecide }) {
  const [card, [decision, setDecision]] = [useRef(), useState()];
  const settled = decision || !waits;
  function choose(choice) {
    card.current.focus({ preventScroll: true });
    return onDecide(choice).then(() => setDecision(choice));
  }
  return html`<section class="approval ${settled ? "settled" : ""}" ref=${card} tabindex="-1" aria-label="Approve ${name}">
    <h3>
      <${Icon} name="shield-check" />
      <span>${childRunId ? "A sub-agent" : "The agent"} asks to use <code>${name}</code></span>
      <${Badge} tone=${TONES[riskTier]}>${riskTier} risk<//>
    </h3>
    <p class="muted small">${riskExplanation} With no answer by ${dateTime(expiresAt)}, it is denied.</p>
    <${CallInput} input=${input} />
    <footer>
      <div class="row">
        ${Object.entries(DECISIONS).map(
          ([choice, [label, , kind]]) => html`<${Button} kind=${kind} onClick=${() => choose(choice)}
            needs=${choice === "allow_always" ? "config:write" : "approve"}>${label}<//>`,
        )}
      </div>
      <p role="status">
        ${settled && (DECISIONS[decision]?.[1] ?? "This is no longer waiting.")}
        ${settled && nextWaits && " Another request waits below."}
      </p>
    </footer>
  </section>`;
}

/** A card that is settled keeps its place and its size until the run ends, so no other moves under the pointer. */
export function Approvals({ run, reload }) {
  const [seen] = useState(() => new Map());
  const waiting = new Map(run.pendingApprovals?.map((call) => [call.toolCallId, call]));
  waiting.forEach((call, id) => seen.set(id, call));
  if (!seen.size) return null;
  const lastWaiting = [...seen.keys()].findLastIndex((id) => waiting.has(id));
  const decide = (id, decision) =>
    api.post(path`/v1/runs/${run.runId}/approvals/${id}`, { decision }).finally(() => void reload());
  return html`<div class="stack">
    ${[...seen].map(
      ([id, call], index) => html`<${Request} key=${id} ...${call} waits=${waiting.has(id)}
        nextWaits=${index < lastWaiting} onDecide=${(decision) => decide(id, decision)} />`,
    )}
  </div>`;
}
