// What a flow does.
import { Fields, Json, Numeric, Prose, Select, Text } from "../forms/fields.js";
import { useField, useForm } from "../forms/form.js";
import { Entries, Pairs } from "../forms/lists.js";
import { Translated } from "../forms/translated.js";
import { html } from "../lib/dom.js";
import { inLanguage } from "../lib/languages.js";
import { METHODS } from "./catalogs.js";

const PLACEHOLDERS = "Takes {{message.text}}, {{transcript}}, {{visitor.id}} and {{actions.ID.body}}.";

const Failure = () => html`<${Translated} name="failureText" label="If it fails, say" placeholder="An apology" />`;
const Prompt = () => html`<${Prose} name="prompt" label="Prompt" hint="Added to the system prompt." />`;

function Request() {
  const { draft } = useForm();
  const catalogs = [...(draft.assistant.apiCatalogs ?? []), ...(draft.defaultSettings.apiCatalogs ?? [])];
  const chosen = useField("catalogId").value;
  const paths = catalogs.find((catalog) => catalog.id === chosen)?.endpoints?.map((endpoint) => endpoint.path);
  return html`
    <${Fields}>
      <${Select} name="catalogId" label="API" none="Choose one" options=${catalogs.map((catalog) => catalog.id)}
        hint=${!catalogs.length && "Add one under APIs first."} />
      <${Select} name="method" label="Method" options=${METHODS} />
      <${Text} name="path" label="Path" suggestions=${[...new Set(paths)]} />
      <${Text} name="id" label="Action id" hint="Later actions read {{actions.ID.body}}." />
    <//>
    <${Pairs} name="query" label="Query" noun="parameter" />
    <${Pairs} name="headers" label="Headers" noun="header" />
    <${Json} name="body" label="JSON body" hint=${PLACEHOLDERS} />
    <${Failure} />
  `;
}

function Escalation() {
  const desks = useForm().draft.assistant.helpDesks ?? [];
  return html`
    <${Select} name="helpDeskId" label="Help desk" none="All desks"
      options=${desks.map((desk) => [desk.id, inLanguage(desk.name) ?? desk.id])} />
    <${Translated} long name="text" label="Text" />
  `;
}

const TYPES = {
  message: ["Say a message", () => html`<${Translated} long name="text" label="Text" hint=${PLACEHOLDERS} />`],
  button: [
    "Show a button",
    () => html`<${Fields}>
      <${Translated} name="label" label="Label" />
      <${Text} name="url" label="Link" placeholder="https://" />
      <${Translated} name="reply" label="Or the reply that it sends" placeholder="The label" />
    <//>`,
  ],
  api_request: ["Call an API", Request],
  send_email: [
    "Send an email",
    () => html`
      <${Fields}><${Text} name="to" label="To" /><${Text} name="subject" label="Subject" /><//>
      <${Prose} name="body" label="Body" hint=${PLACEHOLDERS} />
      <${Failure} />
    `,
  ],
  escalate: ["Offer a help desk", Escalation],
  basic_reply: ["Let the model reply", Prompt],
  search_knowledge: [
    "Answer from knowledge",
    () => html`<${Prompt} /><${Numeric} name="maxSteps" label="Rounds of searching" placeholder="5" />`,
  ],
};

function Action() {
  const { value, set } = useField();
  return html`
    <${Select} name="type" label="Action" options=${Object.entries(TYPES).map(([type, [title]]) => [type, title])}
      onPick=${(type) => set({ type })} />
    <${TYPES[value.type][1]} />
  `;
}

export const actionTitle = (action) => TYPES[action.type][0];

const summary = (action) => [actionTitle(action), action.text ?? action.label ?? action.path ?? action.to];

export const Actions = ({ name }) =>
  html`<${Entries} name=${name} noun="action" ordered fresh=${{ type: "message" }} summary=${summary}>
    ${() => html`<${Action} />`}
  <//>`;
