import { Documents } from "../knowledge/documents.js";
import { Search } from "../knowledge/search.js";
import { BaseEditor, IndexFacts } from "../knowledge/settings.js";
import { Sources } from "../knowledge/sources.js";
import { onward } from "../lib/address.js";
import { useCurrent } from "../lib/changes.js";
import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Empty, Loaded, Page } from "../lib/ui.js";
import { usedBy } from "../manage/dependents.js";
import { Table, Title, When } from "../manage/parts.js";
import { DeleteButton, EditButton, NewButton, useDialog, useEditor, usePolling, useRecords } from "../manage/records.js";
import { saveEdit } from "../manage/saving.js";

const BACK = { href: "#/knowledge", title: "Knowledge" };
const COLUMNS = {
  Name: (base) => html`<${Title} href=${path`#/knowledge/${base.id}`} about=${base.description}>${base.name}<//>`,
  Created: (base) => html`<${When} at=${base.createdAt} />`,
};

async function create(draft) {
  const go = onward();
  go(path`#/knowledge/${(await api.post("/v1/knowledge/bases", draft)).base.id}`);
}

function Bases() {
  const bases = useRecords("/v1/knowledge/bases", "bases", "knowledge-bases");
  const [dialog, open] = useDialog();
  const add = html`<${NewButton} onClick=${() => open(BaseEditor, { onSave: create })}>New knowledge base<//>`;
  const empty = html`<${Empty} icon="book-open" title="No knowledge bases yet">
    Create one, drop your documents into it, and choose it under an agent's tools.
  <//>`;
  return html`<${Page} title="Knowledge" about="Documents that agents search and cite." actions=${add}>
    <${Loaded} from=${bases}>
      ${(all) => html`<${Table} label="Knowledge bases" rows=${all} columns=${COLUMNS} empty=${empty} />`}
    <//>
    ${dialog}
  <//>`;
}

function Base({ id }) {
  const target = path`/v1/knowledge/bases/${id}`;
  const loaded = useCurrent(["knowledge-bases", "documents"], () => api.get(target), [id]);
  const base = loaded.data?.base;
  usePolling(loaded, base?.index.outdatedPassages > 0);
  const draw = (opened, onClose) => html`<${BaseEditor} base=${opened} onClose=${onClose}
    onSave=${(draft, patch) => saveEdit(target, opened, patch).then(loaded.reload)} />`;
  const [editor, edit] = useEditor(base && [base], draw);
  if (!base) return html`<${Page} title="Knowledge base" back=${BACK}><${Loaded} from=${loaded} /><//>`;
  async function lists() {
    const [users, { sources }] = await Promise.all([usedBy("knowledge_base", id), api.get(`${target}/sources`)]);
    return { ...users, "Sites that it follows": sources.map((source) => source.url) };
  }
  const actions = html`
    <${EditButton} name=${base.name} onClick=${() => edit(base)} />
    <${DeleteButton} name=${base.name} consequence="All its documents are erased." lists=${lists}
      onDelete=${() => api.remove(target)} next=${BACK.href} />
  `;
  return html`<${Page} title=${base.name} about=${base.description} back=${BACK} actions=${actions}>
    <${IndexFacts} base=${base} />
    <${Search} base=${target} />
    <${Sources} base=${target} />
    <${Documents} base=${target} />
    ${editor}
  <//>`;
}

export default function Knowledge({ parts: [id] }) {
  return id ? html`<${Base} key=${id} id=${id} />` : html`<${Bases} />`;
}
