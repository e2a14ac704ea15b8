// Tool calls that wait for a yes or a no.
import { html, Icon, useEffect } from "../lib/dom.js";
import { pretty } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Badge, Button, Loaded } from "../lib/ui.js";

const DECISIONS = [
  ["allow", "Allow once", "primary"],
  ["allow_thread", "Allow in this thread"],
  ["allow_always", "Always allow"],
  ["deny", "Deny", "danger"],
];
const TONES = { medium: "warn", high: "error" };

const Request = ({ name, input, riskTier, riskExplanation, childRunId, onDecide }) =>
  html`<section class="approval" aria-label="Approve ${name}">
    <h3>
      <${Icon} name="shield-check" />
      <span>${childRunId ? "A sub-agent" : "The agent"} asks to use <code>${name}</code></span>
      <${Badge} tone=${TONES[riskTier]}>${riskTier} risk<//>
    </h3>
    ${riskExplanation && html`<p class="muted">${riskExplanation}</p>`}
    <pre tabindex="0">${pretty(input)}</pre>
    <div class="row">
      ${DECISIONS.map(
        ([decision, label, kind]) => html`<${Button} kind=${kind} onClick=${() => onDecide(decision)}>${label}<//>`,
      )}
    </div>
  </section>`;

export function Approvals({ runId, beats }) {
  const loaded = useLoad(() => api.get(path`/v1/runs/${runId}`));
  useEffect(() => void (beats > 0 && loaded.reload()), [beats]);
  if (loaded.error) return html`<${Loaded} from=${loaded} />`;
  const decide = (id, decision) =>
    api.post(path`/v1/runs/${runId}/approvals/${id}`, { decision }).finally(loaded.reload);
  return loaded.data?.run.pendingApprovals?.map(
    (call) => html`<${Request} key=${call.toolCallId} ...${call}
      onDecide=${(decision) => decide(call.toolCallId, decision)} />`,
  );
}
