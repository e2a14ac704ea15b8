import { Check, Code, Fields, Group, Json, Select, Text } from "../forms/fields.js";
import { FormDialog, useField, useForm } from "../forms/form.js";
import { Entries, Pairs } from "../forms/lists.js";
import { html } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Button } from "../lib/ui.js";
import { FileButton, Section, Warnings } from "../manage/parts.js";
import { NamedId } from "./named-by-actions.js";

export const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
const BODY_TYPES = { "application/x-www-form-urlencoded": "Form fields" };
const APPROVALS = { ask_writes: "Calls that write ask", ask: "Every call asks", approve_all: "No call asks" };
const PROPOSED = { approval: "ask_writes" };

const Approval = ({ none }) =>
  html`<${Select} name="approval" label="Approval" none=${none} options=${APPROVALS}
    hint="A visitor cannot approve, so a model's call that asks fails for them. Flows never ask." />`;

const Credentials = () =>
  html`<${Pairs} name="headers" label="Credentials" noun="header" secret
    hint="Stored encrypted. Give them again if the host or the id changes. They take {{secrets.name}} and {{user.id}}." />`;

const endpointFields = () => html`
  <${Fields}>
    <${Select} name="method" label="Method" options=${METHODS} />
    <${Text} name="path" label="Path" placeholder="/orders/{id}" />
    <${Text} name="description" label="Description" />
  <//>
  <${Check} name="public" label="The model may call it for visitors" />
  <${Fields}>
    <${Json} name="parameters" label="Parameters"
      placeholder='[{"name": "id", "in": "path", "value": "{{visitor.id}}"}]' />
    <${Json} name="bodySchema" label="Body schema" />
    <${Select} name="bodyType" label="Body is sent as" none="JSON" options=${BODY_TYPES} />
  <//>
`;

const CatalogList = ({ name }) =>
  html`<${Entries} name=${name} noun="API" fresh=${PROPOSED}
    summary=${(catalog) => [catalog.id, count(catalog.endpoints?.length ?? 0, "endpoint")]}>
    ${() => html`
      <${Fields}>
        <${Text} name="baseUrl" label="Base URL" placeholder="https://api.example.com/v2" />
        <${NamedId} by="catalogId" from="baseUrl" noun="api" />
      <//>
      <${Text} name="description" label="What it is for" />
      <${Credentials} />
      <${Approval} none="Not set: no call asks" />
      <${Group} label="Endpoints">
        <${Entries} name="endpoints" noun="endpoint" fresh=${{ method: "GET" }}
          summary=${(each) => [each.path && `${each.method} ${each.path}`, each.public ? "Public" : each.description]}>
          ${endpointFields}
        <//>
      <//>
    `}
  <//>`;

function DocumentField() {
  const { set } = useField("document");
  return html`
    <${Code} name="document" label="OpenAPI document" rows="8" hint="JSON or YAML. Paste it, or choose its file." />
    <div><${FileButton} onFiles=${async ([file]) => set(await file.text())}>Choose a file<//></div>
  `;
}

function ImportCatalog({ agent, open, restart, onClose }) {
  async function save(draft) {
    const { warnings } = await api.post(path`/v1/agents/${agent.id}/api-catalogs/import`, draft);
    await restart();
    if (warnings.length) open(Warnings, { title: "The API is imported", warnings });
  }
  return html`<${FormDialog} title="Import an API" verb="Import" wide value=${PROPOSED}
    onSave=${save} onClose=${onClose}>
    <${DocumentField} />
    <${Fields}>
      <${Text} name="id" label="Id" placeholder="From its title" />
      <${Text} name="baseUrl" label="Base URL" placeholder="Its first server" />
    <//>
    <${Credentials} />
    <${Approval} none="As it was, or no call asks" />
  <//>`;
}

export function Catalogs(props) {
  const { draft, dirty, readOnly } = useForm();
  const action = !readOnly && html`<${Button} icon="upload" disabled=${dirty} onClick=${() => props.open(ImportCatalog, props)}>
    ${dirty ? "Save before importing" : "Import OpenAPI"}
  <//>`;
  const about = `The only requests that it may make.${draft.assistant ? "" : " It needs the two API tools as well."}`;
  return html`<${Section} title="API catalogues" about=${about} actions=${action}>
    ${draft.assistant && html`<${CatalogList} name="assistant.apiCatalogs" />`}
    ${(!draft.assistant || draft.defaultSettings.apiCatalogs?.length > 0) &&
    html`<${CatalogList} name="defaultSettings.apiCatalogs" />`}
  <//>`;
}
