// One thread, or the start of one.
import { html, useRef, useState } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Button, Empty, Loaded, Notice } from "../lib/ui.js";
import { handedOverAfter } from "../talk/escalation.js";
import { Transcript } from "../talk/transcript.js";
import { useReloadOnChange } from "./changes.js";
import { DraftComposer, startRun, useDraft } from "./draft.js";
import { AgentPicker, ThreadHeader } from "./header.js";
import { loadThread } from "./history.js";
import { restore } from "./sidebar.js";
import { Slate } from "./slate.js";
import { Turn } from "./turn.js";
import { Welcome } from "./welcome.js";

const findAgent = (agents, id) => agents.find((agent) => agent.id === id) ?? { id, missing: true };

const NoAgent = ({ agent }) =>
  agent.missing && html`<${Notice} tone="warn">There is no agent “${agent.id}”. Choose another above.<//>`;

export function NewConversation({ agents, agentId, menu }) {
  const [draft, change] = useDraft("new");
  const agent = findAgent(agents, agentId);
  return html`<section class="conversation">
    <header>
      ${menu}
      <h1>New chat</h1>
      <${AgentPicker} agents=${agents} value=${agentId} onPick=${(id) => (location.hash = path`#/chat/new/${id}`)} />
    </header>
    <${Transcript} turns=${0}>
      <${NoAgent} agent=${agent} />
      <${Welcome} agent=${agent} onPick=${(text) => change({ text })} />
    <//>
    <${DraftComposer} agent=${agent} draft=${draft} change=${change} />
  </section>`;
}

function Thread({ thread, turns, documents, reload, error, agents, menu }) {
  const [draft, change] = useDraft(thread.id);
  const [opened, setOpened] = useState();
  const agent = findAgent(agents, thread.modeId);
  const runs = turns.map((turn) => turn.run);
  const running = runs.filter((run) => run.status === "running");
  const shown = documents.find((document) => document.id === opened);

  async function stop() {
    // Last first, or each cancel would start the run that waits behind it.
    for (const run of running.toReversed()) await api.post(path`/v1/runs/${run.runId}/cancel`);
    await reload();
  }
  const actions = {
    reload,
    openDocument: setOpened,
    send: (message, attachments) => startRun(agent.id, thread.id, { message, attachments }),
  };
  const handOver = (request) => api.post(path`/v1/threads/${thread.id}/handover`, request).then(reload);

  return html`<section class="conversation">
      <${ThreadHeader} thread=${thread} agents=${agents} menu=${menu} />
      <${Transcript} turns=${turns.length} busy=${running.length > 0}>
        ${thread.parentThreadId &&
        html`<a class="small" href=${path`#/chat/${thread.parentThreadId}`}>Part of another thread</a>`}
        ${!turns.length && html`<${Welcome} agent=${agent} onPick=${(text) => change({ text })} />`}
        ${turns.map(
          (turn, index) => html`<${Turn} key=${turn.run.runId} ...${turn} ...${actions} thread=${thread}
            leads=${turn.run === running[0]} last=${index === turns.length - 1} byAssistant=${Boolean(agent.assistant)}
            onHandOver=${!handedOverAfter(runs, index) && handOver} />`,
        )}
        ${thread.visitorId &&
        html`<${Notice} tone="accent">This is a visitor's thread. They do not see what you send here.<//>`}
        <${NoAgent} agent=${agent} />
        ${error && html`<${Notice}>${error.message} <${Button} kind="small" onClick=${reload}>Try again<//><//>`}
      <//>
      <${DraftComposer} agent=${agent} threadId=${thread.id} draft=${draft} change=${change}
        onStop=${running.length > 0 && stop} />
    </section>
    ${shown &&
    html`<${Slate} key="${shown.id} ${shown.version}" threadId=${thread.id} document=${shown}
      onClose=${() => setOpened()} />`}`;
}

function Gone({ id, error }) {
  const trashed = error.message.includes("in the trash");
  const action = trashed
    ? html`<${Button} onClick=${() => restore(id)}>Restore<//>`
    : html`<a class="button" href="#/chat">Start a new chat</a>`;
  return html`<${Empty} icon="trash-2" title=${trashed ? "This thread is in the trash" : "There is no such thread"}
    action=${action}>${!trashed && "It was erased, or it belongs to another profile."}<//>`;
}

export function Conversation({ id, agents, menu }) {
  const loaded = useLoad(() => loadThread(id));
  useReloadOnChange(loaded.reload, id);
  // A reload that fails must not take away what the user is reading.
  const kept = useRef();
  const gone = loaded.error?.status === 404;
  kept.current = gone ? undefined : (loaded.data ?? kept.current);
  if (kept.current) {
    return html`<${Thread} ...${kept.current} reload=${loaded.reload} error=${loaded.error} ...${{ agents, menu }} />`;
  }
  return html`<section class="conversation">
    <header>${menu}</header>
    <${Transcript} turns=${0}>
      ${gone ? html`<${Gone} id=${id} error=${loaded.error} />` : html`<${Loaded} from=${loaded} />`}
    <//>
  </section>`;
}
