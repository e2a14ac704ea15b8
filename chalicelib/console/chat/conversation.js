// One thread, or the start of one.
import { onward, setQuery, useAddress } from "../lib/address.js";
import { html, useRef, useState } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { can } from "../lib/rights.js";
import { api } from "../lib/session.js";
import { Button, Empty, Loaded, Notice } from "../lib/ui.js";
import { StaffMessage } from "../talk/answer.js";
import { handedOverAfter } from "../talk/escalation.js";
import { Transcript } from "../talk/transcript.js";
import { chatAddress } from "./addresses.js";
import { fork, replace } from "./branching.js";
import { useReloadOnChange } from "./changes.js";
import { DraftComposer, useDraft } from "./draft.js";
import { AgentPicker, ThreadHeader } from "./header.js";
import { loadThread } from "./history.js";
import { startRun } from "./sending.js";
import { Slate } from "./slate.js";
import { erase, restore } from "./trash.js";
import { Turn } from "./turn.js";
import { Welcome } from "./welcome.js";

const findAgent = (agents, id) => agents.find((agent) => agent.id === id) ?? { id, missing: true };

const NoAgent = ({ agent }) =>
  agent.missing && can("threads:write") && html`<${Notice} tone="warn">There is no agent “${agent.id}”. Choose another above.<//>`;

const OnlyReading = ({ menu }) =>
  html`<section class="conversation">
    <header>${menu}<h1>Chat</h1></header>
    <${Empty} icon="message-square" title="Choose a thread">Your key reads threads, and starts none.<//>
  </section>`;

export function NewConversation({ agents, agentId, menu }) {
  const [draft, change] = useDraft("new");
  const agent = findAgent(agents, agentId);
  if (!can("threads:write")) return html`<${OnlyReading} menu=${menu} />`;
  return html`<section class="conversation">
    <header>
      ${menu}
      <h1>New chat</h1>
      <${AgentPicker} agents=${agents} value=${agentId} onPick=${(id) => (location.hash = chatAddress("new", id))} />
    </header>
    <${Transcript} turns=${0}>
      <${NoAgent} agent=${agent} />
      <${Welcome} agent=${agent} onPick=${(text) => change({ text })} />
    <//>
    <${DraftComposer} agent=${agent} draft=${draft} change=${change} />
  </section>`;
}

function InTrash({ thread, onStop }) {
  async function eraseAndLeave() {
    const go = onward();
    if (await erase(thread)) go(chatAddress());
  }
  return html`<div class="composer">
    <${Notice} tone="warn">
      <p>This thread is in the trash${thread.protected && ", and is protected from erasure"}.${onStop && " Its run goes on."}</p>
      <p class="row">
        <${Button} needs="threads:write" icon="undo-2" onClick=${() => restore(thread)}>Restore<//>
        ${onStop && html`<${Button} needs="threads:write" icon="square" onClick=${onStop}>Stop<//>`}
        ${!thread.protected && html`<${Button} needs="threads:write" kind="danger" onClick=${eraseAndLeave}>Erase for good<//>`}
      </p>
    <//>
  </div>`;
}

/** What may be done from a turn. A visitor's turns are theirs, and a sub-agent's belong to its parent. */
function actionsOn(thread, turns, index, reload) {
  if (thread.deletedAt) return {};
  const own = !thread.visitorId && !thread.parentThreadId;
  async function replaceHere(message) {
    const sent = await replace(thread, turns.slice(index), message);
    if (sent) await reload();
    return sent;
  }
  const handOver = (request) => api.post(path`/v1/threads/${thread.id}/handover`, request).then(reload);
  const onHandOver = can("support") && !handedOverAfter(turns.map((turn) => turn.run), index) && handOver;
  if (!can("threads:write")) return { onHandOver };
  return {
    send: (message, attachments) => startRun(thread.modeId, thread.id, { message, attachments }),
    replace: own && replaceHere,
    fork: own && (() => fork(thread, turns.slice(index + 1))),
    onHandOver,
  };
}

/** Gives the thread with the agent that was last picked, which counts while it is still being saved. */
function usePickedAgent(stored, reload) {
  const [picked, setPicked] = useState();
  async function pick(modeId, saving) {
    const mine = { modeId };
    setPicked(mine);
    await saving.then(reload);
    setPicked((latest) => (latest === mine ? undefined : latest));
  }
  return [{ ...stored, ...picked }, pick];
}

function Thread({ thread: stored, turns, documents, reload, error, agents, menu }) {
  const [thread, pick] = usePickedAgent(stored, reload);
  const [draft, change] = useDraft(thread.id);
  const { query } = useAddress();
  const agent = findAgent(agents, thread.modeId);
  const running = turns.map((turn) => turn.run).filter((run) => run.status === "running");
  const shown = documents.find((document) => document.id === query.document);
  const openDocument = (document, version) => setQuery({ document, version });

  async function stopAll() {
    // Last first, or each cancel would start the run that waits behind it.
    for (const run of running.toReversed()) await api.post(path`/v1/runs/${run.runId}/cancel`);
    await reload();
  }
  const stop = running.length > 0 && stopAll;
  const last = turns.at(-1)?.run;

  return html`<section class="conversation">
      <${ThreadHeader} thread=${thread} working=${running.length > 0} agents=${agents} onPick=${pick} menu=${menu} />
      <${Transcript} turns=${turns.length} busy=${running.length > 0}>
        ${thread.parentThreadId && html`<a class="small" href=${chatAddress(thread.parentThreadId)}>Part of another thread</a>`}
        ${!turns.length && !thread.deletedAt && can("threads:write") && html`<${Welcome} agent=${agent} onPick=${(text) => change({ text })} />`}
        ${turns.map(
          (turn, index) => turn.fromStaff ? html`<${StaffMessage} key=${turn.key} ...${turn.fromStaff} />` : html`<${Turn} ...${turn} ...${actionsOn(thread, turns, index, reload)} thread=${thread}
            reload=${reload} openDocument=${openDocument} leads=${turn.run === running[0]}
            last=${index === turns.length - 1} byAssistant=${Boolean(agent.assistant)} />`,
        )}
        ${thread.visitorId && can("threads:write") &&
        html`<${Notice} tone="accent">
          This is a visitor's thread. They do not see what you send here.
          ${" "}<a href=${`#/inbox/${thread.id}`}>Write to them in the Inbox</a>
        <//>`}
        ${last?.runId && !last.agentId && !thread.deletedAt &&
        html`<${Notice} tone="accent">
          This is a workflow's thread. A message here goes to ${agent.branding?.name ?? agent.id}, and runs no workflow.
        <//>`}
        <${NoAgent} agent=${agent} />
        ${error && html`<${Notice}>${error.message} <${Button} kind="small" onClick=${reload}>Try again<//><//>`}
      <//>
      ${thread.deletedAt
        ? html`<${InTrash} thread=${thread} onStop=${stop} />`
        : can("threads:write") &&
          html`<${DraftComposer} agent=${agent} threadId=${thread.id} draft=${draft} change=${change} onStop=${stop} />`}
    </section>
    ${shown &&
    html`<${Slate} key=${shown.id} threadId=${thread.id} document=${shown} version=${query.version}
      onVersion=${(version) => openDocument(shown.id, version < shown.version && version)}
      onClose=${() => openDocument()} />`}`;
}

const Gone = () =>
  html`<${Empty} icon="trash-2" title="There is no such thread"
    action=${html`<a class="button" href=${chatAddress()}>Start a new chat</a>`}>
    It was erased, or it belongs to another profile.
  <//>`;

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
      ${gone ? html`<${Gone} />` : html`<${Loaded} from=${loaded} />`}
    <//>
  </section>`;
}
