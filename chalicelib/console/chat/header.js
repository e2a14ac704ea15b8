// A conversation's title, its agent, and what can be done to its thread.
import { html, useState } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Badge, Button, Dialog, toast } from "../lib/ui.js";
import { announce } from "./changes.js";

export const AgentPicker = ({ agents, value, onPick }) =>
  html`<select aria-label="Agent" value=${value} onChange=${(event) => onPick(event.target.value)}>
    ${!agents.some((agent) => agent.id === value) && html`<option value=${value} disabled>Choose an agent</option>`}
    ${agents.map((agent) => html`<option value=${agent.id}>${agent.branding?.name ?? agent.id}</option>`)}
  </select>`;

function Details({ thread, save, onClose }) {
  async function submit(event) {
    event.preventDefault();
    const fields = new FormData(event.target);
    if (await save({ title: fields.get("title"), protected: fields.has("protected") })) onClose();
  }
  return html`<${Dialog} title="Edit thread" onClose=${onClose}>
    <form class="stack" onSubmit=${submit}>
      <label class="field">Title<input name="title" required maxlength="1000" defaultValue=${thread.title} /></label>
      <label class="row">
        <input name="protected" type="checkbox" defaultChecked=${thread.protected} />Keep it when the trash is emptied
      </label>
      <footer><${Button} kind="primary" type="submit">Save<//></footer>
    </form>
  <//>`;
}

export function ThreadHeader({ thread, agents, menu }) {
  const [editing, setEditing] = useState(false);
  const address = path`/v1/threads/${thread.id}`;
  const save = (changes) =>
    api.patch(address, changes).then(() => announce(thread.id), (error) => toast(error.message, "error"));
  async function trash() {
    await api.remove(address);
    location.hash = "#/chat";
    announce(thread.id);
    toast("Moved to the trash.");
  }
  const [icon, label] = thread.archived ? ["archive-restore", "Unarchive thread"] : ["archive", "Archive thread"];
  return html`<header>
    ${menu}
    <h1 title=${thread.title}>${thread.title}</h1>
    ${thread.archived && html`<${Badge}>Archived<//>`}
    <div class="thread-tools">
      <${AgentPicker} agents=${agents} value=${thread.modeId} onPick=${(modeId) => save({ modeId })} />
      <${Button} kind="quiet" icon="pencil" label="Edit thread" onClick=${() => setEditing(true)} />
      <${Button} kind="quiet" icon=${icon} label=${label} onClick=${() => save({ archived: !thread.archived })} />
      <${Button} kind="quiet" icon="trash-2" label="Move to trash" onClick=${trash} />
    </div>
    ${editing && html`<${Details} thread=${thread} save=${save} onClose=${() => setEditing(false)} />`}
  </header>`;
}
