import { html, Icon } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { path } from "../lib/http.js";
import { Notice } from "../lib/ui.js";
import { Output, Section } from "../manage/parts.js";
import { RequestButton } from "./request.js";
import { CallState, stateOf } from "./states.js";

const PARTS = { thinking: "Thinking", content: "Said", input: "Input", result: "Result" };

function Step({ step, run }) {
  const parts = Object.entries(PARTS).filter(([name]) => name in step);
  const figures = [
    "durationMs" in step && duration(step.durationMs),
    step.usage && count(step.usage.totalTokens, "token"),
  ];
  return html`<details class="entry">
    <summary>
      <${Icon} name=${step.kind === "model" ? "brain" : "wrench"} /><b>${step.name ?? step.model}</b>
      ${step.kind === "tool" && html`<${CallState} state=${stateOf(step, run)} />`}
      <span class="muted small">${figures.filter(Boolean).join(" · ")}</span>
    </summary>
    <div class="stack">
      ${parts.map(([name, label]) => html`<${Output} label=${label} value=${step[name]} />`)}
      ${step.kind === "model" && !parts.length && html`<p class="muted">It only called tools.</p>`}
      ${step.error && html`<${Notice} tone=${step.state === "failed" ? "error" : "warn"}>${step.error}<//>`}
      ${step.kind === "model" && html`<${RequestButton} runId=${run.runId} step=${step.id}>Show the request<//>`}
      ${step.childRunId && html`<a href=${path`#/runs/${step.childRunId}`}>Open the sub-agent's run</a>`}
    </div>
  </details>`;
}

export const Steps = ({ steps, run }) =>
  html`<${Section} title="Steps">
    <div class="entries">${steps.map((step) => html`<${Step} key=${step.id} step=${step} run=${run} />`)}</div>
  <//>`;
