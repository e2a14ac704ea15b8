import { FormDialog } from "../forms/form.js";
import { Secret } from "../forms/secrets.js";
import { html, root, useState } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { caller } from "../lib/rights.js";
import { api, signIn } from "../lib/session.js";
import { Button, confirmed, Loaded, showDialog, toast } from "../lib/ui.js";
import { Report, Section, Value } from "../manage/parts.js";
import { Switch, useDialog } from "../manage/records.js";
import { PublicAddress } from "./public-address.js";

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

function ReplaceToken({ onReplaced, onClose }) {
  async function save({ token }) {
    await api.post("/app/token/rotate", { token: token || null });
    await onReplaced();
    toast("The token is replaced.");
  }
  return html`<${FormDialog} title="Replace the token" verb="Replace" value=${{}} onSave=${save} onClose=${onClose}>
    <p>Every script and client that uses the present token is refused from now on, until you give it the new one.</p>
    <${Secret} name="token" label="New token" hint="Leave it empty, and Skerry makes one." />
  <//>`;
}

const NewRelaySecret = ({ secret, onClose }) => html`<${Report} title="The new relay secret" onClose=${onClose}>
  <p>This browser stays signed in. Keep the secret to sign in elsewhere.</p>
  <${Value} label="Relay secret" text=${secret} />
<//>`;

export function Access({ settings: { publicApiEnabled: on }, change }) {
  const loaded = useLoad(() => api.get("/app/token"));
  const [dialog, open] = useDialog();
  async function replaceRelaySecret() {
    const consequence = "Other browsers that use it are signed out, and old sign-in links and apps stop working.";
    if (!(await confirmed("Replace the relay secret?", consequence, "Replace"))) return;
    const { secret } = await api.post("/app/relay-secret/rotate");
    if (!caller.keyId) signIn(secret);
    // A refusal of the old secret may have come first, and taken this view away.
    showDialog((close) => html`<${NewRelaySecret} secret=${secret} onClose=${close} />`);
  }
  const replaceToken = () => open(ReplaceToken, { onReplaced: loaded.reload });
  const about = on
    ? "On: scripts and other clients can call the API with the token."
    : "Off: the token is refused. The console, webhooks and public assistants still work.";
  const toggle = html`<${Switch} label="Public API" on=${on}
    onChange=${(publicApiEnabled) => change({ publicApiEnabled })} />`;
  return html`
    <${Section} title="Public API" about=${about} actions=${toggle} />
    <${Section} title="Token" about="Your programs send it to call the API."
      actions=${html`<${Button} onClick=${replaceToken}>Replace the token<//>`}>
      <${Loaded} from=${loaded}>${({ token }) => html`<${Token} token=${token} />`}<//>
    <//>
    <${Section} title="Relay secret" about="It signs you in to this console, and opens the settings."
      actions=${html`<${Button} onClick=${replaceRelaySecret}>Replace the relay secret<//>`} />
    <${PublicAddress} />
    ${dialog}
  `;
}
