// One message, and the run that answers it.
import { html, Icon } from "../lib/dom.js";
import { saveAs } from "../lib/files.js";
import { path } from "../lib/http.js";
import { Verbatim } from "../lib/markdown.js";
import { api } from "../lib/session.js";
import { Button, CopyButton, Notice } from "../lib/ui.js";
import { AnswerText, Buttons, hasStoredText, Sources } from "../talk/answer.js";
import { Escalation } from "../talk/escalation.js";
import { useLive } from "../talk/live.js";
import { Approvals } from "./approvals.js";
import { Thinking } from "./thinking.js";

function Attachment({ id, fileName }) {
  if (!fileName) return html`<span class="chip">A deleted file</span>`;
  const save = async () => saveAs(fileName, await (await api.send("GET", path`/v1/attachments/${id}/content`)).blob());
  return html`<${Button} kind="chip" icon="file" title="Download" onClick=${save}><span>${fileName}</span><//>`;
}

const Documents = ({ documents, onOpen }) =>
  documents.length > 0 &&
  html`<div class="row replies">
    ${documents.map(({ id, name }) => html`<${Button} icon="file-text" onClick=${() => onOpen(id)}>Open ${name}<//>`)}
  </div>`;

function Failure({ run, onRetry }) {
  const failed = run.actionResults?.filter((action) => action.error) ?? [];
  return html`${failed.map(({ type, error }) => html`<${Notice} tone="warn">The action ${type} failed: ${error}<//>`)}
  ${run.status === "cancelled" && html`<p class="muted small">Stopped.</p>`}
  ${run.status === "error" &&
  html`<${Notice}>
    <p>${run.error}</p>
    ${onRetry &&
    html`<p class="row">
      <${Button} kind="small" onClick=${onRetry}>Try again<//>
      <a href="#/settings/models">Check the model and its key</a>
    </p>`}
  <//>`}`;
}

/** Of a thread's unfinished runs, only the one that `leads` is at work. */
export function Turn({ run, question, attachments, answer, sources, toolNames, documents, thread, ...view }) {
  const live = useLive(api, path`/v1/runs/${run.runId}`, view.leads, view.reload);
  const running = run.status === "running";
  const text = running || run.status === "cancelled" ? live.text || answer : answer;
  const stored = running ? view.byAssistant : (run.route || run.handover) && hasStoredText(run);
  const retry = view.last && question && (() => view.send(question, attachments.map((file) => file.id)));
  return html`<article class="turn">
    <div class="question">
      ${question && html`<${Verbatim} text=${question} />`}
      ${attachments.length > 0 &&
      html`<div class="chips">${attachments.map((file) => html`<${Attachment} ...${file} />`)}</div>`}
    </div>
    <div class="answer">
      <${Thinking} run=${run} live=${live} toolNames=${toolNames} leads=${view.leads} thread=${thread} />
      ${text && html`<${AnswerText} text=${text} stored=${stored} sources=${sources} />`}
      ${view.leads && html`<${Approvals} runId=${run.runId} beats=${live.beats} />`}
      <${Documents} documents=${documents} onOpen=${view.openDocument} />
      ${!running &&
      html`<${Buttons} buttons=${run.buttons} onReply=${view.send} />
        <${Escalation} escalation=${run.escalation} onHandOver=${view.onHandOver} />
        <${Failure} run=${run} onRetry=${retry} />
        <footer>
          <${Sources} sources=${sources} />
          ${text && html`<${CopyButton} text=${text} label="Copy answer" />`}
          <a class="button quiet icon-only" href=${path`#/runs/${run.runId}`} aria-label="Open run" title="Open run">
            <${Icon} name="activity" />
          </a>
        </footer>`}
    </div>
  </article>`;
}
