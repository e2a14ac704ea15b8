// The Thinking panel: each model and tool call of a run, with its time and tokens.
import { html, Icon, useEffect, useState } from "../lib/dom.js";
import { count, duration, number, pretty } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Badge, Loaded } from "../lib/ui.js";

const STATES = {
  queued: ["", "queued"],
  running: ["accent", "running"],
  awaiting_approval: ["warn", "needs approval"],
  error: ["error", "failed"],
};

const Part = ({ title, value }) =>
  value !== undefined && html`<h4>${title}</h4><pre tabindex="0">${pretty(value)}</pre>`;

function gist({ kind, input, thinking, content }) {
  if (kind === "model") return thinking ?? content ?? "Chose tools";
  return Object.values(Object(input)).filter((value) => typeof value !== "object").join(", ");
}

function Step({ step, ended, thread }) {
  const { kind, status, usage, durationMs } = step;
  const [tone, state] = ended && !step.finishedAt ? ["", "not finished"] : (STATES[status] ?? []);
  const child = thread.subAgentHistories?.find((history) => history.runId === step.childRunId);
  return html`<li>
    <details>
      <summary>
        <${Icon} name=${kind === "model" ? "brain" : "wrench"} />
        <strong>${step.name ?? "Model"}</strong>
        <span class="gist">${gist(step).slice(0, 200)}</span>
        ${state && html`<${Badge} tone=${tone}>${state}<//>`}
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
      <${Part} title="Error" value=${step.error} />
      ${child && html`<p><a href=${path`#/chat/${child.threadId}`}>Open the sub-agent's thread</a></p>`}
    </details>
  </li>`;
}

function Steps({ run, live, thread }) {
  const loaded = useLoad(() => api.get(path`/v1/runs/${run.runId}/steps`));
  const ended = run.status !== "running";
  useEffect(() => void (live.beats > 0 && loaded.reload()), [live.beats, ended]);
  const { by, flowId, faqId } = run.route ?? {};
  const picked = flowId ? `the flow “${flowId}”` : faqId ? `the FAQ “${faqId}”` : "no flow or FAQ";
  return html`<${Loaded} from=${loaded}>
    ${({ steps }) => html`<ol aria-label="Steps">
      ${by && html`<li class="note">Routed to ${picked} (${by}).</li>`}
      ${live.progress.map((text) => html`<li class="note">${text}</li>`)}
      ${steps.map((step) => html`<${Step} key=${step.id} step=${step} ended=${ended} thread=${thread} />`)}
      ${!ended && live.thinking && html`<li class="note">${live.thinking}</li>`}
      ${!steps.length && !live.thinking &&
      html`<li class="note">${ended ? "No model call finished in this run." : "No step has finished yet."}</li>`}
    </ol>`}
  <//>`;
}

function summary(run, live, toolNames, leads) {
  if (run.status === "running") return leads ? live.progress.at(-1) : "waiting for the message before";
  const time = duration(new Date(run.finishedAt) - new Date(run.createdAt));
  return [time, count(run.usage.totalTokens, "token"), toolNames.join(", ")].filter(Boolean).join(" · ");
}

export function Thinking({ run, live, toolNames, leads, thread }) {
  const [open, setOpen] = useState(false);
  return html`<details class="thinking" onToggle=${(event) => setOpen(event.currentTarget.open)}>
    <summary class=${leads ? "working" : ""}>
      <${Icon} name=${leads ? "loader-circle" : open ? "chevron-down" : "chevron-right"} />
      <strong>Thinking</strong><span class="gist">${summary(run, live, toolNames, leads)}</span>
    </summary>
    ${open && html`<${Steps} run=${run} live=${live} thread=${thread} />`}
  </details>`;
}
