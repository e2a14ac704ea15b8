// The Thinking panel: each model and tool call of a run, with its time and tokens.
import { html, Icon, useEffect, useState } from "../lib/dom.js";
import { count, duration, number, pretty } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { can } from "../lib/rights.js";
import { api } from "../lib/session.js";
import { Loaded } from "../lib/ui.js";
import { inScreenWords } from "../lib/wording.js";
import { CallState, stateOf, waitOf } from "../runs/states.js";

const Part = ({ title, value }) =>
  value !== undefined && html`<h4>${title}</h4><pre tabindex="0">${pretty(value)}</pre>`;

function gist({ kind, input, thinking, content }) {
  if (kind === "model") return thinking ?? content ?? "Chose tools";
  return Object.values(Object(input)).filter((value) => typeof value !== "object").join(", ");
}

function Step({ step, run, thread }) {
  const { kind, usage, durationMs } = step;
  const child = thread.subAgentHistories?.find((history) => history.runId === step.childRunId);
  return html`<li>
    <details>
      <summary>
        <${Icon} name=${kind === "model" ? "brain" : "wrench"} />
        <strong>${step.name ?? "Model"}</strong>
        <span class="gist">${gist(step).slice(0, 200)}</span>
        ${kind === "tool" && html`<${CallState} state=${stateOf(step, run)} />`}
        ${usage && html`<span class="figure">${count(usage.totalTokens, "token")}</span>`}
        <span class="figure time">${durationMs !== undefined && duration(durationMs)}</span>
      </summary>
      ${usage &&
      html`<p>
        ${step.model ?? "Sub-agent"}: ${number(usage.inputTokens)} tokens in, ${number(usage.outputTokens)} out
      </p>`}
      <${Part} title="Reasoning" value=${step.thinking} />
      <${Part} title="Text" value=${step.content} />
      <${Part} title="Input" value=${step.input} />
      <${Part} title="Result" value=${step.result} />
      <${Part} title="Error" value=${step.error && inScreenWords(step.error)} />
      ${child && html`<p><a href=${path`#/chat/${child.threadId}`}>Open the sub-agent's thread</a></p>`}
    </details>
  </li>`;
}

function Steps({ run, live, calls, thread }) {
  const hasSteps = run.runId && can("config:read");
  const loaded = useLoad(async () => (hasSteps ? api.get(path`/v1/runs/${run.runId}/steps`) : { steps: calls }));
  const ended = run.status !== "running";
  const [hadEnded] = useState(ended);
  useEffect(() => void (!hadEnded && (ended || live.beats > 0) && loaded.reload()), [live.beats, ended]);
  const { by, flowId, faqId } = run.route ?? {};
  const picked = flowId ? `the flow “${flowId}”` : faqId ? `the FAQ “${faqId}”` : "no flow or FAQ";
  return html`<${Loaded} from=${loaded}>
    ${({ steps }) => html`<ol aria-label="Steps">
      ${by && html`<li class="note">Routed to ${picked} (${by}).</li>`}
      ${live.progress.map((text) => html`<li class="note">${text}</li>`)}
      ${steps.map((step) => html`<${Step} key=${step.id} step=${step} run=${run} thread=${thread} />`)}
      ${!ended && live.thinking && html`<li class="note">${live.thinking}</li>`}
      ${!steps.length && !live.thinking &&
      html`<li class="note">${ended ? "No model call finished in this run." : "No step has finished yet."}</li>`}
    </ol>`}
  <//>`;
}

function summary(run, live, leads) {
  if (run.status !== "running") {
    if (!run.runId) return undefined;
    return `${duration(new Date(run.finishedAt) - new Date(run.createdAt))} · ${count(run.usage.totalTokens, "token")}`;
  }
  if (!leads) return "waiting for the message before";
  if (live.lost) return "the server cannot be reached; this goes on when it is back";
  return waitOf(run) || live.progress.at(-1);
}

/** One badge for each tool and each way in which its calls ended. */
function Outcomes({ calls }) {
  const alike = Map.groupBy(calls.filter((call) => call.state), ({ name, state }) => `${state} ${name}`);
  return [...alike.values()].map(
    ([{ name, state }, ...more]) =>
      html`<${CallState} state=${state}>${name}${more.length > 0 && ` ×${more.length + 1}`}: <//>`,
  );
}

export function Thinking({ run, live, calls, leads, thread }) {
  const [open, setOpen] = useState(false);
  if (!(run.runId && can("config:read")) && !calls.length && !leads) return null;
  const working = leads && !live.lost && !waitOf(run);
  return html`<details class="thinking" onToggle=${(event) => setOpen(event.currentTarget.open)}>
    <summary class=${working ? "working" : ""}>
      <${Icon} name=${working ? "loader-circle" : leads ? "clock" : open ? "chevron-down" : "chevron-right"} />
      <span class="line">
        <strong>Thinking</strong><span>${summary(run, live, leads)}</span>
        <${Outcomes} calls=${leads ? live.calls : calls} />
      </span>
    </summary>
    ${open && html`<${Steps} run=${run} live=${live} calls=${calls} thread=${thread} />`}
  </details>`;
}
