import { html } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { Badge, Button, Empty, Loaded } from "../lib/ui.js";
import { useFilters, usePages } from "../manage/paging.js";
import { Filter, Section, Table, Title, words } from "../manage/parts.js";
import { useRecords } from "../manage/records.js";
import { useProfiles } from "./profile-picker.js";

const KINDS = { admin: "The relay secret", key: "The API token", user: "A user" };

const who = ({ actor }) =>
  html`<${Title} about=${[actor.role && words(actor.role), actor.user].filter(Boolean).join(", for ")}>
    ${actor.name ?? actor.keyId ?? KINDS[actor.kind] ?? actor.kind}
  <//>`;

function details({ fields = [], choices = {}, status }) {
  const set = fields.map((name) => (Object.hasOwn(choices, name) ? `${name}: ${choices[name]}` : name)).join(", ");
  const outcome = status === undefined ? "Unfinished" : status >= 400 && `Failed (${status})`;
  return outcome ? html`<span>${set} <${Badge} tone="warn">${outcome}<//></span>` : set;
}

export function Audit() {
  const [filters, setFilters] = useFilters("keyId", "profileId", "userId");
  const [page, pager] = usePages("/app/audit", filters);
  const keys = useRecords("/app/keys", "keys").data?.map(({ id, name }) => [id, name]) ?? [];
  const profiles = useProfiles()?.map(({ id, name }) => [id, name]) ?? [];
  const columns = {
    What: (entry) => html`<${Title} about=${entry.targetId}>${words(entry.action)}<//>`,
    Who: who,
    Details: details,
    Profile: (entry) => !entry.path.startsWith("/app/") && (new Map(profiles).get(entry.profileId) ?? entry.profileId),
    When: (entry) => html`<time datetime=${entry.at} title=${entry.at}>${dateTime(entry.at)}</time>`,
  };
  const filter = (name, label, none, options) => html`<${Filter} label=${label} none=${none} options=${options}
    value=${filters[name]} onChange=${(value) => setFilters({ [name]: value })} />`;
  const empty = Object.values(filters).some(Boolean)
    ? html`<${Empty} icon="search" title="No entry matches" />`
    : html`<${Empty} icon="shield-check" title="Nothing has been changed yet" />`;
  return html`<${Section} title="Audit trail" about="Who changed, approved or erased what, newest first."
    actions=${html`<${Button} icon="refresh-cw" onClick=${page.reload}>Refresh<//>`}>
    <div class="filters">
      ${filter("keyId", "Key", "Anyone", keys)} ${filter("profileId", "In profile", "Any profile", profiles)}
      <input type="search" aria-label="User id" placeholder="User id" value=${filters.userId ?? ""}
        onChange=${(event) => setFilters({ userId: event.target.value.trim() })} />
    </div>
    <${Loaded} from=${page}>
      ${({ entries }) => html`<${Table} label="Audit trail" rows=${entries} columns=${columns} empty=${empty} />`}
    <//>
    ${pager}
  <//>`;
}
