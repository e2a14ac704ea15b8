import { Fields, Select, Text } from "../forms/fields.js";
import { FormDialog, useField } from "../forms/form.js";
import { html } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { caller } from "../lib/rights.js";
import { Badge, Empty, Loaded, Notice } from "../lib/ui.js";
import { Report, Section, Table, Title, Value, When, words } from "../manage/parts.js";
import { DeleteButton, NewButton, useDialog, useRecords } from "../manage/records.js";
import { useProfiles } from "./profile-picker.js";

const ROLES = {
  viewer: "Reads everything but the server's settings, and changes nothing.",
  support: "Sees only the conversations of public assistants.",
  runner: "Runs agents, and manages threads and users. It changes no agent, tool or knowledge.",
  editor: "Does everything but the server's settings and local commands.",
  admin: "Does everything. Bound to a profile, it opens no settings.",
};
const DAYS = { 7: "In 7 days", 30: "In 30 days", 90: "In 90 days", 365: "In a year" };
const RATES = { 1: "Usual", 10: "10 times the usual", 100: "100 times the usual" };

const muted = (text) => html`<span class="muted">${text}</span>`;

function expiry({ expiresAt }) {
  if (!expiresAt) return muted("Never");
  return new Date(expiresAt) > Date.now() ? dateTime(expiresAt) : html`<${Badge} tone="error">Expired<//>`;
}

const Role = () =>
  html`<${Select} name="role" label="Role" options=${Object.keys(ROLES).map((role) => [role, words(role)])}
    hint=${ROLES[useField("role").value]} />`;

function NewKey({ keys, profiles, onMade, onClose }) {
  async function save({ days, rateFactor, ...fields }) {
    const expiresAt = days && new Date(Date.now() + days * 86400_000).toISOString();
    onMade(await keys.create({ ...fields, expiresAt, rateFactor: Number(rateFactor) }));
  }
  return html`<${FormDialog} title="New key" verb="Create" value=${{ role: "viewer", rateFactor: "10" }} onSave=${save}
    onClose=${onClose}>
    <${Text} name="name" label="Name" hint="The program or the person that it is for. The audit trail shows it." />
    <${Role} />
    <${Fields}>
      <${Select} name="profileId" label="Profile" none="All profiles" options=${profiles} />
      <${Select} name="days" label="Expires" none="Never" options=${DAYS} />
    <//>
    <${Select} name="rateFactor" label="Rate limits" options=${RATES}
      hint="A person in this console needs about 10 times the usual." />
  <//>`;
}

const SecretOnce = ({ name, secret, onClose }) => html`<${Report} title="The key ${name}" wide onClose=${onClose}>
  <${Notice} tone="warn">Copy the secret now. It is not shown again.<//>
  <${Value} label="Secret" text=${secret} />
  <p class="muted small">Send it as a bearer token, or sign in to this console with it.</p>
<//>`;

export function Keys() {
  const keys = useRecords("/app/keys", "keys");
  const profiles = useProfiles()?.map(({ id, name }) => [id, name]) ?? [];
  const [dialog, open] = useDialog();
  const onMade = ({ key, secret }) => open(SecretOnce, { name: key.name, secret });
  const columns = {
    Name: (key) => html`<${Title} about="${key.prefix}…">${key.name}<//>`,
    Role: (key) => words(key.role),
    Profile: (key) => new Map(profiles).get(key.profileId) ?? key.profileId ?? muted("All"),
    "Last used": (key) => (key.lastUsedAt ? html`<${When} at=${key.lastUsedAt} />` : muted("Never")),
    Expires: expiry,
  };
  const consequence = (key) =>
    key.id === caller.keyId
      ? "You signed in with this key, and will be signed out."
      : "Whatever uses it is refused from now on, and its open streams end.";
  const actions = (key) => html`
    <a class="button quiet small" href="#/settings/audit?keyId=${key.id}" aria-label="Activity of ${key.name}">Activity</a>
    <${DeleteButton} verb="Revoke" name=${key.name} consequence=${consequence(key)} onDelete=${() => keys.remove(key)} />
  `;
  const empty = html`<${Empty} icon="key-round" title="No keys yet">
    Give each program and each colleague a key of their own.
  <//>`;
  return html`<${Section} title="Keys" about="Each has a role, and can be revoked without touching the others."
    actions=${html`<${NewButton} onClick=${() => open(NewKey, { keys, profiles, onMade })}>New key<//>`}>
    <${Loaded} from=${keys}>
      ${(all) => html`<${Table} label="Keys" rows=${all} columns=${columns} actions=${actions} empty=${empty} />`}
    <//>
    ${dialog}
  <//>`;
}
