// A conversation's title, its agent, and what can be done to its thread.
import { Check, Text } from "../forms/fields.js";
import { FormDialog } from "../forms/form.js";
import { onward, useQuery } from "../lib/address.js";
import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { can } from "../lib/rights.js";
import { api } from "../lib/session.js";
import { Badge, Button, toast } from "../lib/ui.js";
import { chatAddress } from "./addresses.js";
import { announce } from "./changes.js";
import { PlaceholdersButton } from "./placeholders.js";
import { trash } from "./trash.js";

export const AgentPicker = ({ agents, value, onPick }) =>
  html`<select aria-label="Agent" value=${value} onChange=${(event) => onPick(event.target.value)}>
    ${!agents.some((agent) => agent.id === value) && html`<option value=${value} disabled>Choose an agent</option>`}
    ${agents.map((agent) => html`<option value=${agent.id}>${agent.branding?.name ?? agent.id}</option>`)}
  </select>`;

const Details = ({ thread, onSave, onClose }) =>
  html`<${FormDialog} title="Edit thread" value=${{ title: thread.title, protected: thread.protected }} onClose=${onClose}
    onSave=${(draft, patch) => onSave(patch)}>
    <${Text} name="title" label="Title" />
    <${Check} name="protected" label="Protected" hint="It cannot be erased, and stays when the trash is emptied." />
  <//>`;

export function ThreadHeader({ thread, working, agents, onPick, menu }) {
  const [editing, setEditing] = useQuery("edit");
  const patch = (changes) => api.patch(path`/v1/threads/${thread.id}`, changes).then(() => announce(thread.id));
  const save = (changes) => patch(changes).catch((error) => toast(error.message, "error"));
  async function moveToTrash() {
    const go = onward();
    if (await trash(thread, working)) go(chatAddress());
  }
  const [icon, label] = thread.archived ? ["archive-restore", "Unarchive thread"] : ["archive", "Archive thread"];
  return html`<header>
    ${menu}
    <h1 title=${thread.title}>${thread.title}</h1>
    ${thread.archived && html`<${Badge}>Archived<//>`}
    ${thread.anonymizerSnapshot &&
    html`<${PlaceholdersButton} thread=${thread} agent=${agents.find((agent) => agent.id === thread.modeId)} />`}
    <div class="thread-tools" hidden=${Boolean(thread.deletedAt) || !can("threads:write")}>
      <${AgentPicker} agents=${agents} value=${thread.modeId} onPick=${(modeId) => onPick(modeId, save({ modeId }))} />
      <${Button} kind="quiet" icon="pencil" label="Edit thread" onClick=${() => setEditing("thread")} />
      <${Button} kind="quiet" icon=${icon} label=${label} onClick=${() => save({ archived: !thread.archived })} />
      <${Button} kind="quiet" icon="trash-2" label="Move to trash" onClick=${moveToTrash} />
    </div>
    ${editing && html`<${Details} thread=${thread} onSave=${patch} onClose=${() => setEditing("")} />`}
  </header>`;
}
