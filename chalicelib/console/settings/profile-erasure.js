import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { DeleteButton } from "../manage/records.js";

async function contentsOf({ id }) {
  const read = (list) => api.get(list, undefined, { headers: { "X-Profile-Id": id } });
  const lists = await Promise.all(["/v1/agents", "/v1/knowledge/bases", "/v1/triggers", "/app/keys"].map(read));
  const { agents, bases, triggers, keys } = Object.assign({}, ...lists);
  const names = (records) => records.map((each) => each.name ?? each.branding.name);
  return {
    Agents: names(agents.filter(({ source }) => source === "custom")),
    "Knowledge bases": names(bases),
    Triggers: names(triggers),
    "Keys that are revoked": names(keys.filter(({ profileId }) => profileId === id)),
  };
}

export const EraseProfile = ({ profile, onErased }) =>
  html`<${DeleteButton} verb="Erase" name=${profile.name} lists=${() => contentsOf(profile)}
    consequence="Its runs are stopped, and all its threads, users, files and settings are erased. This cannot be undone."
    onDelete=${() => api.remove(path`/app/profiles/${profile.id}`).then(onErased)} />`;
