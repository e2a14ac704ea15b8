// The profile that this tab works on. Choosing one changes nothing at the server.
import { useCurrent } from "../lib/changes.js";
import { html } from "../lib/dom.js";
import { caller, can } from "../lib/rights.js";
import { api, inProfile, NO_PROFILE, profileId } from "../lib/session.js";
import { mayLeave } from "../lib/unsaved.js";

/** A key that cannot list the profiles knows only the tab's own. */
async function listProfiles() {
  if (!can("config:read")) return [{ id: profileId(), name: caller.profileName ?? profileId() }];
  return (await api.get("/v1/profiles", undefined, NO_PROFILE)).profiles;
}

export const useProfiles = () => useCurrent(["profiles"], listProfiles).data;

export function ProfilePicker({ profiles = [], view }) {
  async function pick({ target }) {
    const chosen = target.value;
    target.value = profileId(); // until the other profile's page has loaded, this is still the one
    if (await mayLeave()) location.assign(inProfile(chosen, `#/${view}`));
  }
  return html`<div class="profile">
    <span aria-hidden="true">Profile</span>
    <select aria-label="Profile" value=${profileId()} onChange=${pick}>
      ${profiles.map(({ id, name }) => html`<option value=${id}>${name}</option>`)}
    </select>
  </div>`;
}
