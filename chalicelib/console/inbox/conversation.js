// One visitor's conversation, as the desk sees it.
import { announce, useReloadOnChange } from "../chat/changes.js";
import { html, Icon, useRef, useState } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { Verbatim } from "../lib/markdown.js";
import { api } from "../lib/session.js";
import { Badge, Button, confirmed, Loaded } from "../lib/ui.js";
import { keepDraft, keptDraft } from "../lib/unsaved.js";
import { Sources, StaffMessage } from "../talk/answer.js";
import { Composer } from "../talk/composer.js";
import { Transcript } from "../talk/transcript.js";

const LONGEST_TEXT = 20000;
const NOTHING_FOUND = "The knowledge base has nothing on this question.";

function Said({ role, name, internal, content, createdAt }) {
  if (role === "staff") {
    return html`<${StaffMessage} name=${name} content=${content} internal=${internal} when=${dateTime(createdAt)} />`;
  }
  return html`<article class="said ${role}">
    <p class="byline">${role === "user" ? "Visitor" : "Assistant"} <time>${dateTime(createdAt)}</time></p>
    <${Verbatim} text=${content} />
  </article>`;
}

function AboutVisitor({ thread: { id, visitorId, modeId, deskRequest } }) {
  const theirs = useLoad(() => api.get(path`/v1/threads?visitorId=${visitorId}&limit=20`));
  const others = theirs.data?.threads.filter((thread) => thread.id !== id) ?? [];
  const facts = { Visitor: visitorId, Assistant: modeId, Desk: deskRequest?.helpDeskName, Contact: deskRequest?.contact };
  return html`<section class="about-visitor small" aria-label="About the visitor">
    <dl>
      ${Object.entries(facts).map(([name, fact]) => fact && html`<div><dt>${name}</dt><dd>${fact}</dd></div>`)}
      ${others.length > 0 &&
      html`<div>
        <dt>Other conversations</dt>
        ${others.map((other) => html`<dd><a href=${path`#/inbox/${other.id}`}>${other.title}</a></dd>`)}
      </div>`}
    </dl>
  </section>`;
}

/** A reply and a note each keep their own text, so that switching never turns a note into a reply. */
function Reply({ thread, act }) {
  const name = `inbox ${thread.id}`;
  const [draft, setDraft] = useState(() => keptDraft(name) ?? { kind: "Reply", Reply: "", Note: "" });
  const [found, setFound] = useState();
  const change = (changes) => setDraft((old) => (keepDraft(name, { ...old, ...changes }), { ...old, ...changes }));
  const { kind } = draft;
  const internal = kind === "Note";
  async function send(text, messageId) {
    await act("messages", { text, internal, messageId: `${kind} ${messageId}` });
    setFound(undefined);
  }
  const typed = useRef();
  typed.current = draft.Reply;
  async function suggest() {
    const consequence = "The draft takes the place of what you have typed.";
    const mayReplace = () => !typed.current.trim() || confirmed("Replace your reply?", consequence, "Replace");
    if (!(await mayReplace())) return;
    const reply = await api.post(path`/v1/threads/${thread.id}/draft`);
    if (reply.draft.text && typed.current !== draft.Reply && !(await mayReplace())) return;
    if (reply.draft.text) change({ kind: "Reply", Reply: reply.draft.text });
    setFound(reply.draft);
  }
  return html`<div class="reply-tools row">
      <div class="folders">
        ${["Reply", "Note"].map(
          (each) => html`<button aria-pressed=${each === kind} onClick=${() => change({ kind: each })}>${each}</button>`,
        )}
      </div>
      ${thread.visitorId && html`<${Button} kind="quiet small" icon="sparkles" onClick=${suggest}>Draft a reply<//>`}
      <div class="muted small" aria-live="polite">
        ${found && (found.text ? html`<${Sources} sources=${found.sources} />` : NOTHING_FOUND)}
      </div>
    </div>
    <${Composer} text=${draft[kind]} setText=${(text) => change({ [kind]: text })} onSend=${send} data-kind=${kind}
      placeholder=${internal ? "A note that only the staff see" : "Write to the visitor"} maxLength=${LONGEST_TEXT} />`;
}

function Handling({ thread: { handling, assignee }, act }) {
  const [tone, label] = { bot: ["", "With the assistant"], waiting: ["warn", "Waiting"], staff: ["ok", `With ${assignee}`] }[handling];
  return html`<${Badge} tone=${tone}>${label}<//>
    <${Button} kind="small" needs="support" onClick=${() => act("take-over")}>Take over<//>
    ${handling !== "bot" && html`<${Button} kind="small" needs="support" onClick=${() => act("release")}>Release<//>`}`;
}

export function Conversation({ id }) {
  const loaded = useLoad(() => api.get(path`/v1/threads/${id}`));
  useReloadOnChange(loaded.reload, id);
  async function act(route, body) {
    await api.post(path`/v1/threads/${id}/${route}`, body);
    announce(id);
  }
  const back = html`<a class="button quiet icon-only show-threads" href="#/inbox" aria-label="Queue">
    <${Icon} name="arrow-left" />
  </a>`;
  return html`<${Loaded} from=${loaded}>
    ${({ thread }) => {
      const said = thread.messages.filter(({ role, content, toolCalls }) => role !== "tool" && content && !toolCalls);
      return html`<section class="conversation" aria-label=${thread.title}>
        <header>${back}<h2>${thread.title}</h2><${Handling} thread=${thread} act=${act} /></header>
        ${thread.visitorId && html`<${AboutVisitor} thread=${thread} />`}
        <${Transcript} turns=${said.length}>${said.map((each) => html`<${Said} key=${each.id} ...${each} />`)}<//>
        <${Reply} thread=${thread} act=${act} />
      </section>`;
    }}
  <//>`;
}
