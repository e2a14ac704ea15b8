import { Fields, Select, Text } from "../forms/fields.js";
import { FormDialog } from "../forms/form.js";
import { TimeZone } from "../forms/pickers.js";
import { useCurrent } from "../lib/changes.js";
import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { api, inProfile, NO_PROFILE, profileId } from "../lib/session.js";
import { Badge, Button, confirmed, Loaded, toast } from "../lib/ui.js";
import { Section, Table, Title } from "../manage/parts.js";
import { EditButton, NewButton, useEditor } from "../manage/records.js";
import { EraseProfile } from "./profile-erasure.js";
import { UserSignIn } from "./user-sign-in.js";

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
  return html`<${FormDialog} title=${profile ? "Edit profile" : "New profile"} wide value=${profile ?? { tier: tiers[0] }}
    onSave=${save} onClose=${onClose}>
    <${Fields}><${Text} name="name" label="Name" /><${Text} name="email" label="Email" /><//>
    <${Fields}>
      <${Select} name="tier" label="Tier" options=${tiers} />
      <${TimeZone} name="preferences.timezone" placeholder="UTC" hint="For schedules and the calendar." />
    <//>
    <${UserSignIn} profile=${profile} />
  <//>`;
}

export function Profiles({ settings }) {
  const loaded = useCurrent(["profiles"], async () => {
    const active = api.get("/v1/profiles/active", undefined, NO_PROFILE);
    const [{ profiles }, { profile }] = await Promise.all([api.get("/v1/profiles"), active]);
    return { profiles, activeId: profile.id };
  });
  const [editor, edit] = useEditor(loaded.data?.profiles, (profile, onClose) =>
    html`<${ProfileEditor} profile=${profile} tiers=${settings.tiers} onSaved=${loaded.reload} onClose=${onClose} />`);
  async function activate({ id, name }) {
    const consequence = "Every API client that names no profile moves to it at once. Open console tabs stay where they are.";
    if (!(await confirmed(`Make ${name} the active profile?`, consequence, "Make active", { kind: "primary" }))) return;
    await api.put("/v1/profiles/active", { profileId: id });
    await loaded.reload();
    toast(`${name} is now the active profile.`);
  }
  const actions = (activeId) => (profile) => html`
    ${profile.id === profileId()
      ? html`<${Badge} tone="accent">This tab<//>`
      : html`<a class="button small" href=${inProfile(profile.id, "#/chat")} aria-label="Open ${profile.name}">Open</a>`}
    ${profile.id === activeId
      ? html`<${Badge} tone="ok">Active<//>`
      : html`<${Button} kind="small" label="Make active: ${profile.name}" onClick=${() => activate(profile)}>Make active<//>`}
    <${EditButton} name=${profile.name} onClick=${() => edit(profile)} />
    ${![activeId, "default"].includes(profile.id) && html`<${EraseProfile} profile=${profile} onErased=${loaded.reload} />`}
  `;
  return html`<${Section} title="Profiles" actions=${html`<${NewButton} onClick=${() => edit()}>New profile<//>`}
    about="Each has its own agents, threads and knowledge. The active one serves API clients that name no profile.">
    <${Loaded} from=${loaded}>
      ${({ profiles, activeId }) =>
        html`<${Table} label="Profiles" rows=${profiles} columns=${COLUMNS} actions=${actions(activeId)} />`}
    <//>
    ${editor}
  <//>`;
}
