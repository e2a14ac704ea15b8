import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Loaded, Page, toast } from "../lib/ui.js";
import { Tabs } from "../manage/parts.js";
import { Access } from "../settings/access.js";
import { Audit } from "../settings/audit.js";
import { Keys } from "../settings/keys.js";
import { Models } from "../settings/models.js";
import { Prices } from "../settings/prices.js";
import { Profiles } from "../settings/profiles.js";
import { Retention } from "../settings/retention.js";
import { Sync } from "../settings/sync.js";
import { ToolPolicy } from "../settings/tools.js";

const TABS = {
  api: ["API access", Access],
  keys: ["Keys", Keys],
  models: ["Models", Models],
  prices: ["Prices", Prices],
  tools: ["Tools", ToolPolicy],
  profiles: ["Profiles", Profiles],
  retention: ["Retention", Retention],
  sync: ["Sync", Sync],
  audit: ["Audit trail", Audit],
};
const TITLES = Object.fromEntries(Object.entries(TABS).map(([key, [title]]) => [key, title]));

export default function Settings({ parts: [linked] }) {
  const tab = Object.hasOwn(TITLES, linked) ? linked : "api";
  const loaded = useLoad(() => api.get("/app/settings"));
  async function change(patch) {
    const { settings } = await api.patch("/app/settings", patch);
    await loaded.reload();
    toast("Saved.");
    return settings;
  }
  return html`<${Page} title="Settings" about="For the whole server, and so for every profile.">
    <${Tabs} tabs=${TITLES} current=${tab} onSelect=${(key) => (location.hash = `#/settings/${key}`)}>
      <${Loaded} from=${loaded}>${({ settings }) => html`<${TABS[tab][1]} settings=${settings} change=${change} />`}<//>
    <//>
  <//>`;
}
