// The chat page of a public assistant.
import { html, render, useState } from "./lib/dom.js";
import { useLoad, useWindowEvent } from "./lib/hooks.js";
import { path } from "./lib/http.js";
import { Verbatim } from "./lib/markdown.js";
import { Button, Notice } from "./lib/ui.js";
import { AnswerText, Buttons, hasStoredText, Sources, StaffMessage, Working } from "./talk/answer.js";
import { Composer } from "./talk/composer.js";
import { Escalation, handedOverAfter } from "./talk/escalation.js";
import { useLive } from "./talk/live.js";
import { Rating } from "./talk/rating.js";
import { Transcript } from "./talk/transcript.js";
import { WORDS } from "./talk/words.js";
import { useConversation } from "./visitor/conversation.js";
import { base, describe, framed, locale, post, visitor } from "./visitor/session.js";

const LONGEST_MESSAGE = 4000;

const close = () => parent.postMessage("skerry:close", "*");

function Turn({ question, run, leads, withStaff, reload, onReply, onHandOver }) {
  const live = useLive(visitor, base + path`/runs/${run.runId}`, leads, reload);
  // Only the ended run says whether any of this is stored text.
  const streamed = html`<${Verbatim} text=${live.text} />`;
  const working = !withStaff && html`<${Working}>${live.progress.at(-1) ?? WORDS.working}<//>`;
  const rate = (feedback) => post(path`/runs/${run.runId}/feedback`, feedback).then(reload);
  return html`<article class="turn">
    <div class="question"><${Verbatim} text=${question} /></div>
    <div class="answer">
      ${run.status === "running"
        ? html`${live.text && streamed}${working}`
        : html`${run.content &&
            html`<${AnswerText} text=${run.content} parts=${run.parts} sources=${run.sources}
              stored=${hasStoredText(run)} />`}
            ${run.error && html`<${Notice}>${run.error}<//>`}
            ${run.status === "cancelled" && html`<p class="muted">${WORDS.stopped}</p>`}
            <${Sources} sources=${run.sources} />
            <${Buttons} buttons=${run.buttons} onReply=${onReply} />
            <${Escalation} escalation=${run.escalation} onHandOver=${onHandOver} />
            ${run.content && !run.handover && html`<footer><${Rating} feedback=${run.feedback} onRate=${rate} /></footer>`}`}
    </div>
  </article>`;
}

const FromDesk = ({ role, name, content }) =>
  role === "staff"
    ? html`<${StaffMessage} name=${name} content=${content} />`
    : html`<div class="answer"><${Verbatim} text=${content} /></div>`;

const Problem = ({ error, reload }) =>
  html`<${Notice}>
    ${error.message} ${error.status !== 404 && html`<${Button} kind="small" onClick=${reload}>${WORDS.tryAgain}<//>`}
  <//>`;

function Chat({ greeting, buttons }) {
  const [text, setText] = useState("");
  const { turns, handling, error, reload } = useConversation();
  const runs = turns.map((turn) => turn.run ?? {});
  const leader = runs.find((run) => run.status === "running");
  const send = (text, messageId) => post("/messages", { text, messageId, locale }).then(reload);
  const handOver = (request) => post("/handover", { ...request, locale }).then(reload);
  const [withStaff, state] = [handling === "staff", { waiting: WORDS.waiting, staff: WORDS.withStaff }[handling]];
  return html`<${Transcript} turns=${turns.length}>
      <div class="answer"><${Verbatim} text=${greeting ?? WORDS.greeting} /></div>
      ${turns.map(({ key, message, ...turn }, index) =>
        message
          ? html`<${FromDesk} key=${key} ...${message} />`
          : html`<${Turn} key=${key} ...${turn} leads=${turn.run === leader} withStaff=${withStaff} reload=${reload}
              onReply=${send} onHandOver=${!withStaff && !handedOverAfter(runs, index) && handOver} />`,
      )}
      ${error && html`<${Problem} error=${error} reload=${reload} />`}
    <//>
    <p class="handling muted small" aria-live="polite">${state}</p>
    ${!state && html`<${Buttons} buttons=${buttons} onReply=${send} />`}
    <${Composer} text=${text} setText=${setText} onSend=${send} placeholder=${WORDS.placeholder}
      maxLength=${LONGEST_MESSAGE} />`;
}

function Visit() {
  const { data, error, reload } = useLoad(describe);
  const { name = document.title, description } = data?.assistant ?? {};
  useWindowEvent("keydown", (event) => framed && event.key === "Escape" && close());
  return html`<main class="conversation visit">
    <header>
      <div><h1>${name}</h1>${description && html`<p class="muted small">${description}</p>`}</div>
      ${framed && html`<${Button} kind="quiet" icon="x" label=${WORDS.close} onClick=${close} />`}
    </header>
    ${error && html`<${Problem} error=${error} reload=${reload} />`}
    ${data && html`<${Chat} ...${data.assistant} />`}
  </main>`;
}

render(html`<${Visit} />`, document.getElementById("root"));
if (framed) parent.postMessage("skerry:ready", "*");
