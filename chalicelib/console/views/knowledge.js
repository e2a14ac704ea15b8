import { Text } from "../forms/fields.js";
import { FormDialog } from "../forms/form.js";
import { Documents } from "../knowledge/documents.js";
import { Search } from "../knowledge/search.js";
import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Empty, Loaded, Page } from "../lib/ui.js";
import { usedBy } from "../manage/dependents.js";
import { Table, Title, When } from "../manage/parts.js";
import { DeleteButton, NewButton, useDialog, useRecords } from "../manage/records.js";

const BACK = { href: "#/knowledge", title: "Knowledge" };
const COLUMNS = {
  Name: (base) => html`<${Title} href=${path`#/knowledge/${base.id}`} about=${base.description}>${base.name}<//>`,
  Created: (base) => html`<${When} at=${base.createdAt} />`,
};

function NewBase({ onClose }) {
  async function create(draft) {
    location.hash = path`#/knowledge/${(await api.post("/v1/knowledge/bases", draft)).base.id}`;
  }
  return html`<${FormDialog} title="New knowledge base" verb="Create" value=${{}} onSave=${create} onClose=${onClose}>
    <${Text} name="name" label="Name" />
    <${Text} name="description" label="Description" />
  <//>`;
}

function Bases() {
  const bases = useRecords("/v1/knowledge/bases", "bases", "knowledge-bases");
  const [dialog, open] = useDialog();
  const add = html`<${NewButton} onClick=${() => open(NewBase)}>New knowledge base<//>`;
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
  const loaded = useLoad(() => api.get(target), [id]);
  const base = loaded.data?.base;
  if (!base) return html`<${Page} title="Knowledge base" back=${BACK}><${Loaded} from=${loaded} /><//>`;
  const remove = html`<${DeleteButton} name=${base.name} consequence="All its documents are erased."
    lists=${() => usedBy("knowledge_base", id)} onDelete=${() => api.remove(target)} next=${BACK.href} />`;
  return html`<${Page} title=${base.name} about=${base.description} back=${BACK} actions=${remove}>
    <${Search} base=${target} />
    <${Documents} base=${target} />
  <//>`;
}

export default function Knowledge({ parts: [id] }) {
  return id ? html`<${Base} key=${id} id=${id} />` : html`<${Bases} />`;
}
