import { Code, Fields, Json, Numeric, Select, Text } from "../forms/fields.js";
import { Form, saveButtons, Submit, useForm } from "../forms/form.js";
import { onward } from "../lib/address.js";
import { html, useState } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { can } from "../lib/rights.js";
import { api } from "../lib/session.js";
import { Consequences, Empty, Loaded, Notice, Page, toast } from "../lib/ui.js";
import { usedBy } from "../manage/dependents.js";
import { Output, Section, Table, Title, When } from "../manage/parts.js";
import { DeleteButton, NewButton, useRecords } from "../manage/records.js";
import { saveEdit } from "../manage/saving.js";

const BACK = { href: "#/functions", title: "Functions" };
const LANGUAGES = { javascript: "JavaScript", python: "Python" };
const SOURCES = {
  javascript: { placeholder: "return input.a + input.b;", hint: "A function's body: it sees input, and returns." },
  python: { placeholder: 'result = input["a"] + input["b"]', hint: "It sees input, and sets result." },
};
const NO_RESULT = {
  javascript: "It returned nothing, so an agent would get nothing. End it with a line such as: return total;",
  python: "It set no result, so an agent would get nothing. End it with a line such as: result = total",
};
const SAMPLES = { string: "", number: 0, integer: 0, boolean: false, array: [], object: {} };
const COLUMNS = {
  Name: (each) => html`<${Title} href=${path`#/functions/${each.id}`} about=${each.description}>${each.name}<//>`,
  Language: (each) => LANGUAGES[each.language],
  Changed: (each) => html`<${When} at=${each.updatedAt} />`,
};

function Renaming({ id, oldName }) {
  const lists = useLoad(() => usedBy("function", id), [id]).data;
  return lists?.["Used by"].length > 0 && html`<${Notice} tone="accent">
    Saving renames it wherever it is switched on or approved. A prompt that mentions ${oldName} stays as it is.
    <${Consequences} lists=${lists} />
  <//>`;
}

function Definition() {
  const { draft, saved } = useForm();
  return html`<${Section} title="Definition">
    <${Fields}>
      <${Text} name="name" label="Name" hint="Its name as a tool: letters, digits, _ and -." />
      <${Select} name="language" label="Language" options=${LANGUAGES} />
      <${Numeric} name="timeoutMs" label="Time limit, in ms" placeholder="The language's own" />
    <//>
    ${saved.id && draft.name !== saved.name && html`<${Renaming} id=${saved.id} oldName=${saved.name} />`}
    <${Text} name="description" label="Description" hint="The model reads this to decide when to call it." />
    <${Code} name="source" label="Source" rows="10" wrap="off" ...${SOURCES[draft.language]} />
    <${Json} name="inputSchema" label="Input schema" rows="6" hint="A JSON Schema." />
  <//>`;
}

function Trial({ target, schema, language }) {
  const [ending, setEnding] = useState();
  const sample = Object.entries(schema.properties ?? {}).map(([name, { type }]) => [name, SAMPLES[type] ?? null]);
  async function run(draft) {
    setEnding();
    setEnding(await api.post(`${target}/execute`, draft));
  }
  return html`<${Section} title="Try it" about="Runs the function as it was last saved.">
    <${Form} transient value=${{ input: Object.fromEntries(sample) }} onSave=${run}
      footer=${({ busy }) => html`<div><${Submit} busy=${busy} icon="play">Run<//></div>`}>
      <${Json} name="input" label="Input" />
    <//>
    ${ending && html`<${Output} label="Result" value=${JSON.stringify(ending.result, null, 2)} />`}
    ${ending?.result === null && html`<${Notice} tone="warn">${NO_RESULT[language]}<//>`}
    ${ending?.logs && html`<${Output} label="Printed" value=${ending.logs} />`}
  <//>`;
}

function NewFunction() {
  async function create(draft) {
    const go = onward();
    go(path`#/functions/${(await api.post("/v1/functions", draft)).function.id}`);
  }
  const value = { language: "javascript", inputSchema: { type: "object", properties: {} } };
  return html`<${Page} title="New function" back=${BACK}>
    <${Form} bar value=${value} onSave=${create} footer=${saveButtons}><${Definition} /><//>
  <//>`;
}

function FunctionPage({ id }) {
  const target = path`/v1/functions/${id}`;
  const loaded = useLoad(() => api.get(target), [id]);
  const saved = loaded.data?.function;
  if (!saved) return html`<${Page} title="Function" back=${BACK}><${Loaded} from=${loaded} /><//>`;
  async function save(draft, patch, before) {
    const reply = await saveEdit(target, before, patch, draft);
    await loaded.reload();
    toast("Saved.");
    return reply.function;
  }
  const remove = html`<${DeleteButton} name=${saved.name} consequence="Agents can no longer call it."
    lists=${() => usedBy("function", id)} onDelete=${() => api.remove(target)} next=${BACK.href} />`;
  return html`<${Page} title=${saved.name} back=${BACK} actions=${remove}>
    <${Form} bar readOnly=${!can("config:write")} value=${saved} onSave=${save} footer=${saveButtons}><${Definition} /><//>
    ${can("config:write") && html`<${Trial} key=${JSON.stringify(saved.inputSchema)} target=${target} schema=${saved.inputSchema}
      language=${saved.language} />`}
  <//>`;
}

function FunctionList() {
  const empty = html`<${Empty} icon="code" title="No functions yet">
    Write a few lines of JavaScript or Python, and switch them on as an agent's tool.
  <//>`;
  return html`<${Page} title="Functions" about="Your own code, run in a sandbox when an agent calls it."
    actions=${html`<${NewButton} onClick=${() => (location.hash = "#/functions/new")}>New function<//>`}>
    <${Loaded} from=${useRecords("/v1/functions", "functions")}>
      ${(all) => html`<${Table} label="Functions" rows=${all} columns=${COLUMNS} empty=${empty} />`}
    <//>
  <//>`;
}

export default function Functions({ parts: [id] }) {
  if (!id) return html`<${FunctionList} />`;
  return id === "new" ? html`<${NewFunction} />` : html`<${FunctionPage} key=${id} id=${id} />`;
}
