import { MASK, pick } from "../forms/draft.js";
import { Fields, Select, Text } from "../forms/fields.js";
import { FormDialog, useForm } from "../forms/form.js";
import { IdField } from "../forms/ids.js";
import { Secret } from "../forms/secrets.js";
import { html } from "../lib/dom.js";
import { Button, Loaded } from "../lib/ui.js";
import { Section, Table, Title } from "../manage/parts.js";
import { DeleteButton, EditButton, useEditor } from "../manage/records.js";
import { SecretOnce } from "./editor.js";

const TYPES = { slack: "Slack", discord: "Discord", http: "HTTP bridge" };
const SETTINGS = {
  slack: { signingSecret: [Secret, "Signing secret"], botToken: [Secret, "Bot token"] },
  discord: { publicKey: [Text, "Public key"] },
  http: { replyUrl: [Text, "Reply URL"] },
};
const COLUMNS = {
  Adapter: (adapter) => html`<${Title} about=${adapter.name}>${adapter.id}<//>`,
  Service: (adapter) => TYPES[adapter.type],
  "Receives at": (adapter) => html`<code>${adapter.eventsPath}</code>`,
};

/** The server never gives a secret back, and a Slack adapter always has both of its own. */
const editable = (adapter) => (adapter.type === "slack" ? { ...adapter, signingSecret: MASK, botToken: MASK } : adapter);

const Settings = () =>
  Object.entries(SETTINGS[useForm().draft.type]).map(
    ([name, [Field, label]]) => html`<${Field} name=${name} label=${label} required />`,
  );

function Editor({ adapter, adapters, open, onClose }) {
  async function save(draft, patch) {
    if (adapter) return adapters.change(adapter, patch);
    const made = await adapters.create(pick(draft, ["id", "name", "type", ...Object.keys(SETTINGS[draft.type])]));
    const about = "Have the service send its events to this URL.";
    open(SecretOnce, { title: `The adapter ${draft.id}`, url: made.eventsUrl, secret: made.signingSecret, about });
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
  const draw = (adapter, onClose) => html`<${Editor} ...${{ adapter, adapters, open, onClose }} />`;
  const [editor, edit] = useEditor(adapters.data, draw, "adapter");
  const actions = (adapter) => html`
    <${EditButton} name=${adapter.id} onClick=${() => edit(adapter)} />
    <${DeleteButton} name=${adapter.id} consequence="Its triggers stay, and get no more messages."
      onDelete=${() => adapters.remove(adapter)} />
  `;
  return html`<${Section} title="Messaging adapters" about="The chat services whose messages can fire a trigger."
    actions=${html`<${Button} icon="plus" onClick=${() => edit()}>New adapter<//>`}>
    <${Loaded} from=${adapters}>
      ${(all) => html`<${Table} label="Messaging adapters" rows=${all} columns=${COLUMNS} actions=${actions} />`}
    <//>
    ${editor}
  <//>`;
}
