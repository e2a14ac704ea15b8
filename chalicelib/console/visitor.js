// The chat page of a public assistant.
import { html, render, useRef, useState } from "./lib/dom.js";
import { useLoad, useWindowEvent } from "./lib/hooks.js";
import { path } from "./lib/http.js";
import { Verbatim } from "./lib/markdown.js";
import { Button, Loaded, Notice } from "./lib/ui.js";
import { AnswerText, Buttons, hasStoredText, Sources, Working } from "./talk/answer.js";
import { Composer } from "./talk/composer.js";
import { Escalation, handedOverAfter } from "./talk/escalation.js";
import { useLive } from "./talk/live.js";
import { Transcript } from "./talk/transcript.js";
import { base, loadMessages, post, stranger, visitor } from "./visitor/session.js";

const LONGEST_MESSAGE = 4000;

async function loadTurns() {
  const byRun = Map.groupBy(await loadMessages(), (message) => message.runId);
  return [...byRun.values()].map(([asked, answered]) => ({ question: asked.content, run: answered ?? asked }));
}

function Turn({ question, run, leads, reload, onReply, onHandOver }) {
  const live = useLive(visitor, base + path`/runs/${run.runId}`, leads, reload);
  // Only the ended run says whether any of this is stored text.
  const streamed = html`<${Verbatim} text=${live.text} />`;
  return html`<article class="turn">
    <div class="question"><${Verbatim} text=${question} /></div>
    <div class="answer">
      ${run.status === "running"
        ? html`${live.text && streamed}<${Working}>${live.progress.at(-1) ?? "One moment."}<//>`
        : html`${run.content &&
            html`<${AnswerText} text=${run.content} sources=${run.sources} stored=${hasStoredText(run)} />`}
            ${run.error && html`<${Notice}>${run.error}<//>`}
            ${run.status === "cancelled" && html`<p class="muted">This answer was stopped.</p>`}
            <${Sources} sources=${run.sources} />
            <${Buttons} buttons=${run.buttons} onReply=${onReply} />
            <${Escalation} escalation=${run.escalation} onHandOver=${onHandOver} />`}
    </div>
  </article>`;
}

function Chat({ name, description, greeting }) {
  const [text, setText] = useState("");
  const loaded = useLoad(loadTurns);
  const kept = useRef([]);
  const turns = (kept.current = loaded.data ?? kept.current);
  const runs = turns.map((turn) => turn.run);
  const leader = runs.find((run) => run.status === "running");
  const send = (text, messageId) => post("/messages", { text, messageId }).then(loaded.reload);
  const handOver = (request) => post("/handover", request).then(loaded.reload);
  const close = () => parent.postMessage("skerry:close", "*");
  const framed = parent !== window;
  useWindowEvent("keydown", (event) => framed && event.key === "Escape" && close());
  return html`<main class="conversation visit">
    <header>
      <div><h1>${name}</h1>${description && html`<p class="muted small">${description}</p>`}</div>
      ${framed && html`<${Button} kind="quiet" icon="x" label="Close chat" onClick=${close} />`}
    </header>
    <${Transcript} turns=${turns.length}>
      <div class="answer"><${Verbatim} text=${greeting ?? "Hello! How can I help?"} /></div>
      ${turns.map(
        (turn, index) => html`<${Turn} key=${turn.run.runId} ...${turn} leads=${turn.run === leader}
          reload=${loaded.reload} onReply=${send} onHandOver=${!handedOverAfter(runs, index) && handOver} />`,
      )}
      ${loaded.error && html`<${Loaded} from=${loaded} />`}
    <//>
    <${Composer} text=${text} setText=${setText} onSend=${send} placeholder="Write a message"
      maxLength=${LONGEST_MESSAGE} />
  </main>`;
}

function Visit() {
  const described = useLoad(() => stranger.get(base));
  return html`<${Loaded} from=${described}>${({ assistant }) => html`<${Chat} ...${assistant} />`}<//>`;
}

render(html`<${Visit} />`, document.getElementById("root"));
