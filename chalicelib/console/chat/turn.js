// One message, and the run that answers it.
import { html, Icon, useEffect } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { can } from "../lib/rights.js";
import { api } from "../lib/session.js";
import { Button, CopyButton, Notice } from "../lib/ui.js";
import { inScreenWords } from "../lib/wording.js";
import { AnswerText, Buttons, hasStoredText, Sources } from "../talk/answer.js";
import { Escalation } from "../talk/escalation.js";
import { useLive } from "../talk/live.js";
import { Rating } from "../talk/rating.js";
import { Approvals } from "./approvals.js";
import { Question } from "./question.js";
import { Thinking } from "./thinking.js";

const Documents = ({ documents, onOpen }) =>
  documents.length > 0 &&
  html`<div class="row replies">
    ${documents.map(
      ({ id, name, version, isLatest }) => html`<${Button} icon="file-text" onClick=${() => onOpen(id, !isLatest && version)}>
        Open ${name}${!isLatest && `, version ${version}`}
      <//>`,
    )}
  </div>`;

const isWorkflow = (run) => run.runId && !run.agentId;

function Failure({ run, calls, onRetry }) {
  const failed = run.actionResults?.filter((action) => action.error) ?? [];
  const unsure = new Set(calls.filter((call) => call.state === "may_have_happened").map((call) => call.name));
  return html`${failed.map(({ type, error }) => html`<${Notice} tone="warn">The action ${type} failed: ${error}<//>`)}
  ${run.status === "cancelled" && html`<p class="muted small">Stopped.</p>`}
  ${[...unsure].map(
    (name) => html`<${Notice} tone="warn">
      <code>${name}</code> had started, and may have taken effect. Check before you ask for it again.
    <//>`,
  )}
  ${run.status === "error" &&
  html`<${Notice}>
    <p>${inScreenWords(run.error)}</p>
    <p class="row">
      ${onRetry && html`<${Button} kind="small" onClick=${onRetry}>Try again<//>`}
      ${isWorkflow(run) && html`<a href=${path`#/runs/${run.runId}`}>See the workflow's nodes</a>`}
      ${/^provider_|^model_not_found/.test(run.errorCode) && can("admin") &&
      html`<a href="#/settings/models">Check the model and its key</a>`}
    </p>
  <//>`}`;
}

/** The run as it is now. A request for approval is made before the run pauses, which is when its thread is told. */
function useLatestRun(listed, leads, beats) {
  const { data, reload } = useLoad(async () => leads && api.get(path`/v1/runs/${listed.runId}`), [leads]);
  useEffect(() => void (leads && beats > 0 && reload()), [listed, beats]);
  return [data?.run?.status === "running" ? data.run : listed, reload];
}

/**
 * Of a thread's unfinished runs, only the one that `leads` is at work. An action that the view does not give, such as
 * `send` in the trash, is not offered.
 */
export function Turn({ run: listed, messageId, question, attachments, answer, sources, calls, documents, ...view }) {
  const live = useLive(api, path`/v1/runs/${listed.runId}`, view.leads, view.reload);
  const [run, reloadRun] = useLatestRun(listed, view.leads, live.beats);
  const running = run.status === "running";
  const text = running ? live.text || answer : answer;
  const stored = running || !run.runId ? view.byAssistant : (run.route || run.handover) && hasStoredText(run);
  // A workflow's label and a hand-over's note are no messages that an agent could be asked again.
  const askable = messageId && !isWorkflow(run) && !run.handover;
  const replace = askable && view.replace;
  const retry = askable && view.last && view.send && (() => view.send(question, attachments.map((file) => file.id)));
  // A run has one rating, and in a visitor's thread that is the visitor's.
  const mayRate = run.runId && text && view.send && !view.thread.visitorId;
  const rate = (feedback) => api.post(path`/v1/runs/${run.runId}/feedback`, feedback).then(view.reload);
  return html`<article class="turn">
    <${Question} messageId=${messageId} question=${question} attachments=${attachments} onReplace=${replace} />
    <div class="answer">
      <${Thinking} run=${run} live=${live} calls=${calls} leads=${view.leads} thread=${view.thread} />
      ${text && html`<${AnswerText} text=${text} parts=${run.parts} stored=${stored} sources=${sources} />`}
      ${view.leads && html`<${Approvals} run=${run} reload=${reloadRun} />`}
      <${Documents} documents=${documents} onOpen=${view.openDocument} />
      ${!running &&
      html`${view.send && html`<${Buttons} buttons=${run.buttons} onReply=${view.send} />`}
        <${Escalation} escalation=${run.escalation} onHandOver=${view.onHandOver} />
        <${Failure} run=${run} calls=${calls} onRetry=${retry} />
        <footer>
          <${Sources} sources=${sources} />
          ${text && html`<${CopyButton} text=${text} label="Copy answer" />`}
          ${replace && html`<${Button} kind="quiet" icon="refresh-cw" label="Regenerate" onClick=${() => replace(question)} />`}
          ${view.fork && html`<${Button} kind="quiet" icon="git-branch" label="Fork from here" onClick=${view.fork} />`}
          ${run.runId && can("config:read") &&
          html`<a class="button quiet icon-only" href=${path`#/runs/${run.runId}`} aria-label="Open run" title="Open run">
            <${Icon} name="activity" />
          </a>`}
          ${mayRate && html`<${Rating} feedback=${run.feedback} onRate=${rate} />`}
        </footer>`}
    </div>
  </article>`;
}
