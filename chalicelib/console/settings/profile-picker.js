// The profile that this tab works on. Choosing one changes nothing at the server.
import { useCurrent } from "../lib/changes.js";
import { html } from "../lib/dom.js";
import { api, inProfile, NO_PROFILE, profileId } from "../lib/session.js";
import { mayLeave } from "../lib/unsaved.js";

export const useProfiles = () =>
  useCurrent(["profiles"], () => api.get("/v1/profiles", undefined, NO_PROFILE)).data?.profiles;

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
