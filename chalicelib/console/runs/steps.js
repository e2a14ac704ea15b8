import { html, Icon } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { path } from "../lib/http.js";
import { Notice } from "../lib/ui.js";
import { Output, Section, Status } from "../manage/parts.js";

const PARTS = { thinking: "Thinking", content: "Said", input: "Input", result: "Result" };

function Step({ step }) {
  const parts = Object.entries(PARTS).filter(([name]) => name in step);
  const figures = [
    "durationMs" in step && duration(step.durationMs),
    step.usage && count(step.usage.totalTokens, "token"),
  ];
  return html`<details class="entry">
    <summary>
      <${Icon} name=${step.kind === "model" ? "brain" : "wrench"} /><b>${step.name ?? step.model}</b>
      ${step.status !== "completed" && html`<${Status} value=${step.status} />`}
      <span class="muted small">${figures.filter(Boolean).join(" · ")}</span>
    </summary>
    <div class="stack">
      ${parts.map(([name, label]) => html`<${Output} label=${label} value=${step[name]} />`)}
      ${step.kind === "model" && !parts.length && html`<p class="muted">It only called tools.</p>`}
      ${step.error && html`<${Notice}>${step.error}<//>`}
      ${step.childRunId && html`<a href=${path`#/runs/${step.childRunId}`}>Open the sub-agent's run</a>`}
    </div>
  </details>`;
}

export const Steps = ({ steps }) =>
  html`<${Section} title="Steps">
    <div class="entries">${steps.map((step) => html`<${Step} key=${step.id} step=${step} />`)}</div>
  <//>`;
