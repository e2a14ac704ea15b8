import { html, Icon } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { path } from "../lib/http.js";
import { Notice } from "../lib/ui.js";
import { Output, Section } from "../manage/parts.js";
import { RequestButton } from "./request.js";
import { CallState, stateOf } from "./states.js";
import { Axis, axisOf, Bars, stretchesOf } from "./timeline.js";

const PARTS = { thinking: "Thinking", content: "Said", input: "Input", result: "Result" };

function Step({ step, run, axis }) {
  const { wait, work } = stretchesOf(step, axis);
  const parts = Object.entries(PARTS).filter(([name]) => name in step);
  const figures = [
    wait && `${duration(wait.to - wait.from)} for approval`,
    "durationMs" in step && duration(step.durationMs),
    step.usage && count(step.usage.totalTokens, "token"),
  ];
  return html`<details class="entry">
    <summary>
      <${Icon} name=${step.kind === "model" ? "brain" : "wrench"} /><b>${step.name ?? step.model}</b>
      ${step.kind === "tool" && html`<${CallState} state=${stateOf(step, run)} />`}
      <span class="muted small">${figures.filter(Boolean).join(" · ")}</span>
      <${Bars} step=${step} wait=${wait} work=${work} axis=${axis} />
    </summary>
    <div class="stack">
      ${work && html`<p class="muted small">It began ${duration(work.from)} into the run.</p>`}
      ${parts.map(([name, label]) => html`<${Output} label=${label} value=${step[name]} />`)}
      ${step.kind === "model" && !parts.length && html`<p class="muted">It only called tools.</p>`}
      ${step.error && html`<${Notice} tone=${step.state === "failed" ? "error" : "warn"}>${step.error}<//>`}
      ${step.kind === "model" && html`<${RequestButton} runId=${run.runId} step=${step.id}>Show the request<//>`}
      ${step.childRunId && html`<a href=${path`#/runs/${step.childRunId}`}>Open the sub-agent's run</a>`}
    </div>
  </details>`;
}

export function Steps({ steps, run }) {
  const axis = axisOf(run, steps);
  return html`<${Section} title="Steps">
    <div class="entries timeline">
      <${Axis} axis=${axis} />
      ${steps.map((step) => html`<${Step} key=${step.id} step=${step} run=${run} axis=${axis} />`)}
    </div>
  <//>`;
}
