import { Fields, Select, Text } from "../forms/fields.js";
import { FormDialog } from "../forms/form.js";
import { TimeZone } from "../forms/pickers.js";
import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Badge, Button, Loaded, toast } from "../lib/ui.js";
import { Section, Table, Title } from "../manage/parts.js";
import { EditButton, NewButton, useDialog } from "../manage/records.js";

const COLUMNS = {
  Name: (profile) => html`<${Title} about=${profile.email}>${profile.name}<//>`,
  Id: (profile) => html`<code>${profile.id}</code>`,
  Tier: (profile) => profile.tier,
  "Time zone": (profile) => profile.preferences.timezone,
};

function ProfileEditor({ profile, tiers, onSaved, onClose }) {
  async function save(draft, patch) {
    await (profile ? api.patch(path`/app/profiles/${profile.id}`, patch) : api.post("/app/profiles", draft));
    await onSaved();
  }
  return html`<${FormDialog} title=${profile ? "Edit profile" : "New profile"} value=${profile ?? { tier: tiers[0] }}
    onSave=${save} onClose=${onClose}>
    <${Fields}><${Text} name="name" label="Name" /><${Text} name="email" label="Email" /><//>
    <${Fields}>
      <${Select} name="tier" label="Tier" options=${tiers} />
      <${TimeZone} name="preferences.timezone" placeholder="UTC" hint="For schedules and the calendar." />
    <//>
  <//>`;
}

export function Profiles({ settings }) {
  const loaded = useLoad(() => Promise.all([api.get("/v1/profiles"), api.get("/v1/profiles/active")]));
  const [dialog, open] = useDialog();
  const edit = (profile) => open(ProfileEditor, { profile, tiers: settings.tiers, onSaved: loaded.reload });
  async function activate(profile) {
    await api.put("/v1/profiles/active", { profileId: profile.id });
    await loaded.reload();
    dispatchEvent(new Event("alerts"));
    toast(`${profile.name} is now the active profile.`);
  }
  const actions = (active) => (profile) => html`
    ${profile.id === active.id
      ? html`<${Badge} tone="ok">Active<//>`
      : html`<${Button} kind="small" label="Switch to ${profile.name}" onClick=${() => activate(profile)}>Switch<//>`}
    <${EditButton} name=${profile.name} onClick=${() => edit(profile)} />
  `;
  return html`<${Section} title="Profiles" actions=${html`<${NewButton} onClick=${() => edit()}>New profile<//>`}
    about="Each has its own agents, threads and knowledge. Switching also switches clients that send no X-Profile-Id.">
    <${Loaded} from=${loaded}>
      ${([{ profiles }, { profile }]) =>
        html`<${Table} label="Profiles" rows=${profiles} columns=${COLUMNS} actions=${actions(profile)} />`}
    <//>
    ${dialog}
  <//>`;
}
