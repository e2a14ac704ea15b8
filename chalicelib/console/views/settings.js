import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Loaded, Page, toast } from "../lib/ui.js";
import { Tabs } from "../manage/parts.js";
import { Access } from "../settings/access.js";
import { Models } from "../settings/models.js";
import { Prices } from "../settings/prices.js";
import { Profiles } from "../settings/profiles.js";
import { ToolPolicy } from "../settings/tools.js";

const TITLES = { api: "API access", models: "Models", prices: "Prices", tools: "Tools", profiles: "Profiles" };
const PANELS = { api: Access, models: Models, prices: Prices, tools: ToolPolicy, profiles: Profiles };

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
      <${Loaded} from=${loaded}>${({ settings }) => html`<${PANELS[tab]} settings=${settings} change=${change} />`}<//>
    <//>
  <//>`;
}
