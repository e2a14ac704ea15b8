import { MASK, pick } from "../forms/draft.js";
import { Fields, Select, Text } from "../forms/fields.js";
import { FormDialog, useForm } from "../forms/form.js";
import { IdField } from "../forms/ids.js";
import { Secret } from "../forms/secrets.js";
import { html } from "../lib/dom.js";
import { Button, CopyButton, Loaded } from "../lib/ui.js";
import { usedBy } from "../manage/dependents.js";
import { Report, SecretOnce, Section, Table, Title, Value } from "../manage/parts.js";
import { DeleteButton, EditButton, useEditor, usePublicAddress } from "../manage/records.js";

const TYPES = { slack: "Slack", discord: "Discord", http: "HTTP bridge" };
const SETTINGS = {
  slack: { signingSecret: [Secret, "Signing secret"], botToken: [Secret, "Bot token"] },
  discord: { publicKey: [Text, "Public key"] },
  http: { replyUrl: [Text, "Reply URL"] },
};
const COLUMNS = {
  Adapter: (adapter) => html`<${Title} about=${adapter.name}>${adapter.id}<//>`,
  Service: (adapter) => TYPES[adapter.type],
};

/** The server never gives a secret back, and a Slack adapter always has both of its own. */
const editable = (adapter) => (adapter.type === "slack" ? { ...adapter, signingSecret: MASK, botToken: MASK } : adapter);

const Settings = () =>
  Object.entries(SETTINGS[useForm().draft.type]).map(
    ([name, [Field, label]]) => html`<${Field} name=${name} label=${label} required />`,
  );

const Made = ({ adapter, eventsUrl, signingSecret, onClose }) =>
  html`<${Report} title="The adapter ${adapter.id}" wide onClose=${onClose}>
    ${signingSecret && html`<${SecretOnce} secret=${signingSecret} />`}
    <${Value} label="URL" text=${eventsUrl} />
    <p class="muted small">Have the service send its events to this URL.</p>
  <//>`;

function Editor({ adapter, adapters, open, onClose }) {
  async function save(draft, patch) {
    if (adapter) return adapters.change(adapter, patch);
    open(Made, await adapters.create(pick(draft, ["id", "name", "type", ...Object.keys(SETTINGS[draft.type])])));
  }
  const stored = Boolean(adapter);
  return html`<${FormDialog} title=${stored ? "Edit adapter" : "New adapter"}
    value=${stored ? editable(adapter) : { type: "slack" }} onSave=${save} onClose=${onClose}>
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
  const receivesAt = ({ id, eventsPath }) => html`<span class="row process">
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
