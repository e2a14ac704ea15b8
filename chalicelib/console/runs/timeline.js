// A run's steps as bars on one time axis. Times are milliseconds since the run was accepted.
import { html } from "../lib/dom.js";
import { duration } from "../lib/format.js";

const MARKS = [0, 0.25, 0.5, 0.75, 1];

/** A run that is under way reaches until now, or until its last step if the browser's clock is behind. */
export function axisOf(run, steps) {
  const start = Date.parse(run.createdAt);
  const times = steps.flatMap((step) => [step.startedAt, step.finishedAt]).filter(Boolean).map(Date.parse);
  const end = Math.max(run.finishedAt ? Date.parse(run.finishedAt) : Date.now(), ...times);
  return { start, length: Math.max(end - start, 1) };
}

/** When a step waited for approval and when it worked. Either may be absent. */
export function stretchesOf({ approvalAskedAt, startedAt, finishedAt }, axis) {
  const at = (time) => (time ? Math.max(Date.parse(time) - axis.start, 0) : axis.length);
  const stretch = (from, to) => from && { from: at(from), to: Math.max(at(from), at(to)) };
  return { wait: stretch(approvalAskedAt, startedAt ?? finishedAt), work: stretch(startedAt, finishedAt) };
}

export const Axis = ({ axis }) =>
  html`<div class="axis muted small" aria-hidden="true">
    ${MARKS.map((share) => html`<span>${share ? duration(share * axis.length) : "0"}</span>`)}
  </div>`;

export function Bars({ step, wait, work, axis }) {
  const share = (ms) => `${(100 * ms) / axis.length}%`;
  const bar = (kind, { from, to }) =>
    html`<i class=${kind} style=${{ "--from": share(from), "--length": share(to - from) }} />`;
  return html`<span class="track" aria-hidden="true">
    ${wait && bar("wait", wait)}${work && bar(step.status === "error" ? "failed" : step.kind, work)}
  </span>`;
}
