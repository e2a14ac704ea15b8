import { Prose } from "../forms/fields.js";
import { FormDialog } from "../forms/form.js";
import { html } from "../lib/dom.js";
import { api } from "../lib/session.js";
import { Button, Loaded } from "../lib/ui.js";
import { Section, Table, When } from "../manage/parts.js";
import { DeleteButton, EditButton, useDialog, useRecords } from "../manage/records.js";

const WRITE = "memories:write";
const COLUMNS = { Memory: (memory) => memory.text, Changed: (memory) => html`<${When} at=${memory.updatedAt} />` };

const nameOf = ({ text }) => `“${text.length > 40 ? `${text.slice(0, 40)}…` : text}”`;

function Editor({ memory, memories, onClose }) {
  async function save({ text = "" }) {
    if (!memory) return memories.create({ text });
    await api.patch(memories.at(memory), { text });
    await memories.reload();
  }
  return html`<${FormDialog} title=${memory ? "Edit memory" : "New memory"} value=${memory ?? {}} onSave=${save}
    onClose=${onClose}><${Prose} name="text" label="Text" /><//>`;
}

export function Memories({ base, title, about }) {
  const memories = useRecords(base, "memories");
  const [dialog, open] = useDialog();
  const actions = (memory) => html`
    <${EditButton} needs=${WRITE} name=${nameOf(memory)} onClick=${() => open(Editor, { memory, memories })} />
    <${DeleteButton} needs=${WRITE} name=${nameOf(memory)} consequence="Agents will no longer be told this."
      onDelete=${() => memories.remove(memory)} />
  `;
  const add = html`<${Button} needs=${WRITE} icon="plus" onClick=${() => open(Editor, { memories })}>New memory<//>`;
  return html`<${Section} title=${title} about=${about} actions=${add}>
    <${Loaded} from=${memories}>
      ${(all) => html`<${Table} label="Memories" rows=${all} columns=${COLUMNS} actions=${actions}
        empty=${html`<p class="muted">Nothing is remembered.</p>`} />`}
    <//>
    ${dialog}
  <//>`;
}
