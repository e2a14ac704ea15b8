import { MASK, pick } from "../forms/draft.js";
import { Fields, Select, Text } from "../forms/fields.js";
import { FormDialog, useForm } from "../forms/form.js";
import { IdField } from "../forms/ids.js";
import { Secret } from "../forms/secrets.js";
import { html } from "../lib/dom.js";
import { Button, CopyButton, Loaded } from "../lib/ui.js";
import { usedBy } from "../manage/dependents.js";
import { Fault, Report, SecretOnce, Section, Status, Table, Title, Value } from "../manage/parts.js";
import { DeleteButton, EditButton, useEditor, usePublicAddress } from "../manage/records.js";

const TYPES = { slack: "Slack", discord: "Discord", http: "HTTP bridge" };
const TRANSPORTS = {
  slack: { http: "Events API, at a public URL", socket: "Socket Mode, with no public URL" },
  discord: { http: "Commands, at a public URL", socket: "Channel messages, through the Gateway" },
};
const SETTINGS = {
  slack: {
    http: { signingSecret: [Secret, "Signing secret"], botToken: [Secret, "Bot token"] },
    socket: {
      appToken: [Secret, "App-level token", "It begins with xapp-, and has the scope connections:write."],
      botToken: [Secret, "Bot token"],
    },
  },
  discord: {
    http: { publicKey: [Text, "Public key"] },
    socket: { botToken: [Secret, "Bot token", "Switch on the Message Content intent, on the page that gives the token."] },
  },
  http: { http: { replyUrl: [Text, "Reply URL"] } },
};
const transportOf = ({ type, transport }) => (TRANSPORTS[type] ? transport : "http");
const settingsOf = (adapter) => Object.entries(SETTINGS[adapter.type][transportOf(adapter)]);
const COLUMNS = {
  Adapter: (adapter) => html`<${Title} about=${adapter.name}>${adapter.id}<//>`,
  Service: (adapter) => TYPES[adapter.type],
};

/** The server never gives a secret back, and an adapter always has those that it needs. */
function editable(adapter) {
  const secrets = settingsOf(adapter).filter(([, [Field]]) => Field === Secret);
  return { ...adapter, ...Object.fromEntries(secrets.map(([name]) => [name, MASK])) };
}

function Settings() {
  const { draft } = useForm();
  return html`
    ${TRANSPORTS[draft.type] && html`<${Select} name="transport" label="Receives" options=${TRANSPORTS[draft.type]} />`}
    ${settingsOf(draft).map(([name, [Field, label, hint]]) =>
      html`<${Field} key=${name} name=${name} label=${label} hint=${hint} required />`)}
  `;
}

const Socket = ({ state, lastError }) => html`<div>
  <span class="row">A socket <${Status} value=${state} /></span>
  ${state === "idle" && html`<span class="muted small">It connects while one of its triggers is on.</span>`}
  ${state === "failed" && html`<${Fault} text=${lastError} />`}
</div>`;

const Made = ({ adapter, eventsUrl, signingSecret, onClose }) =>
  html`<${Report} title="The adapter ${adapter.id}" wide onClose=${onClose}>
    ${signingSecret && html`<${SecretOnce} secret=${signingSecret} />`}
    <${Value} label="URL" text=${eventsUrl} />
    <p class="muted small">Have the service send its events to this URL.</p>
  <//>`;

function Editor({ adapter, adapters, open, onClose }) {
  async function save(draft, patch) {
    if (adapter) return adapters.change(adapter, patch);
    const fields = pick(draft, ["id", "name", "type", ...settingsOf(draft).map(([name]) => name)]);
    const made = await adapters.create({ ...fields, transport: transportOf(draft) });
    if (!made.adapter.connection) open(Made, made);
  }
  const stored = Boolean(adapter);
  return html`<${FormDialog} title=${stored ? "Edit adapter" : "New adapter"}
    value=${stored ? editable(adapter) : { type: "slack", transport: "http" }} onSave=${save} onClose=${onClose}>
    <${Fields}>
      <${Text} name="name" label="Name" />
      <${IdField} noun="adapter" taken=${adapters.data?.map(({ id }) => id)} disabled=${stored} hint="Part of its URL." />
      <${Select} name="type" label="Service" options=${TYPES} disabled=${stored} />
    <//>
    <${Settings} />
  <//>`;
}

export function Adapters({ adapters, open }) {
  const baseUrl = usePublicAddress().data?.baseUrl ?? "";
  const receivesAt = ({ id, eventsPath, connection }) => connection ? html`<${Socket} ...${connection} />` : html`<span class="row process">
    <code>${baseUrl + eventsPath}</code><${CopyButton} text=${baseUrl + eventsPath} label="Copy the URL of ${id}" />
  </span>`;
  const draw = (adapter, onClose) => html`<${Editor} ...${{ adapter, adapters, open, onClose }} />`;
  const [editor, edit] = useEditor(adapters.data, draw, "adapter");
  const actions = (adapter) => html`
    <${EditButton} name=${adapter.id} onClick=${() => edit(adapter)} />
    <${DeleteButton} name=${adapter.id} consequence="Its triggers stay, and get no more messages."
      lists=${() => usedBy("adapter", adapter.id)} onDelete=${() => adapters.remove(adapter)} />
  `;
  return html`<${Section} title="Messaging adapters" about="The chat services whose messages can fire a trigger."
    actions=${html`<${Button} needs="config:write" icon="plus" onClick=${() => edit()}>New adapter<//>`}>
    <${Loaded} from=${adapters}>
      ${(all) => html`<${Table} label="Messaging adapters" rows=${all} columns=${{ ...COLUMNS, "Receives at": receivesAt }}
        actions=${actions} />`}
    <//>
    ${editor}
  <//>`;
}
