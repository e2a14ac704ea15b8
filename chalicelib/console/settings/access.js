import { html, root, useState } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Button, Loaded } from "../lib/ui.js";
import { Section, Value } from "../manage/parts.js";
import { Switch } from "../manage/records.js";

function Token({ token }) {
  const [shown, setShown] = useState(false);
  const example = (bearer) => `curl ${root}/v1/agents -H "Authorization: Bearer ${bearer}"`;
  const visible = shown ? token : "•".repeat(24);
  return html`
    <${Value} label="API token" text=${token} shown=${visible}>
      <${Button} kind="quiet" icon=${shown ? "eye-off" : "eye"} label="${shown ? "Hide" : "Show"} the token"
        onClick=${() => setShown(!shown)} />
    <//>
    <${Value} label="Try it" text=${example(token)} shown=${example(visible)} />
  `;
}

export function Access({ settings: { publicApiEnabled: on }, change }) {
  const about = on
    ? "On: scripts and other clients can call the API with the token."
    : "Off: the token is refused. The console, webhooks and public assistants still work.";
  const toggle = html`<${Switch} label="Public API" on=${on}
    onChange=${(publicApiEnabled) => change({ publicApiEnabled })} />`;
  return html`
    <${Section} title="Public API" about=${about} actions=${toggle} />
    <${Section} title="Token" about="To replace it, set SKERRY_API_TOKEN and start the server again.">
      <${Loaded} from=${useLoad(() => api.get("/app/token"))}>${({ token }) => html`<${Token} token=${token} />`}<//>
    <//>
  `;
}
