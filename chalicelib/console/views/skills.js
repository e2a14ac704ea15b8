import { Choices, Fields, Prose, Text, Words } from "../forms/fields.js";
import { FormDialog } from "../forms/form.js";
import { useAgentOptions } from "../forms/pickers.js";
import { html } from "../lib/dom.js";
import { Badge, Button, Empty, Loaded, Page } from "../lib/ui.js";
import { usedBy } from "../manage/dependents.js";
import { Table, Title } from "../manage/parts.js";
import { DeleteButton, editing, NewButton, OpenButton, useEditor, useRecords } from "../manage/records.js";

const nameOf = (skill) => skill.displayName || skill.prompt.slice(0, 40);

const COLUMNS = {
  Name: (skill) => html`<${Title} about=${skill.description || skill.prompt}>${nameOf(skill)}<//>`,
  Tags: (skill) =>
    skill.tags.length > 0 && html`<span class="row">${skill.tags.map((tag) => html`<${Badge}>${tag}<//>`)}<//>`,
};

function Editor({ skill, skills, onClose }) {
  const save = (draft, patch) => (skill ? skills.change(skill, patch) : skills.create(draft));
  return html`<${FormDialog} ...${editing("skill", skill)} wide value=${skill ?? {}} onSave=${save}
    onClose=${onClose}>
    <${Fields}>
      <${Text} name="displayName" label="Name" />
      <${Words} name="tags" label="Tags" hint="Separate them with commas." />
    <//>
    <${Text} name="description" label="Description" hint="An agent reads this to decide when to use it." />
    <${Prose} name="prompt" label="Prompt" rows="8" />
    <${Choices} name="modes" label="Agents" options=${useAgentOptions()} hint="With none chosen, it is for all." />
  <//>`;
}

export default function Skills() {
  const skills = useRecords("/v1/skills", "skills");
  const [editor, edit] = useEditor(skills.data, (skill, onClose) =>
    html`<${Editor} skill=${skill} skills=${skills} onClose=${onClose} />`);
  const agents = new Map(useAgentOptions());
  const offeredBy = ({ modes }) => modes?.map((id) => agents.get(id) ?? id).join(", ") || html`<span class="muted">All</span>`;
  const actions = (skill) => html`
    <${Button} needs="config:write" kind="quiet star" icon="star" label="Favourite: ${nameOf(skill)}" aria-pressed=${skill.isFavorite}
      onClick=${() => skills.change(skill, { isFavorite: !skill.isFavorite })} />
    <${OpenButton} name=${nameOf(skill)} onClick=${() => edit(skill)} />
    <${DeleteButton} name=${nameOf(skill)} consequence="This cannot be undone."
      lists=${() => usedBy("skill", skill.id)} onDelete=${() => skills.remove(skill)} />
  `;
  const empty = html`<${Empty} icon="sparkles" title="No skills yet">
    Save a prompt that you use often, and a new chat will offer it.
  <//>`;
  return html`<${Page} title="Skills" about="Saved prompts, for you to start a chat with and for agents to use."
    actions=${html`<${NewButton} onClick=${() => edit()}>New skill<//>`}>
    <${Loaded} from=${skills}>
      ${(all) => html`<${Table} label="Skills" rows=${all} columns=${{ ...COLUMNS, Agents: offeredBy }} actions=${actions}
        empty=${empty} />`}
    <//>
    ${editor}
  <//>`;
}
