// Signing in to a remote MCP server with its own OAuth.
import { Fields, Text, Words } from "../forms/fields.js";
import { Form } from "../forms/form.js";
import { Secret } from "../forms/secrets.js";
import { html, useEffect, useState } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Badge, Button, confirmed, Loaded, toast } from "../lib/ui.js";
import { Report } from "../manage/parts.js";
import { usePolling } from "../manage/records.js";
import { kindOf } from "./editor.js";

const hasCredential = (server) =>
  server.hasAuthToken || server.oauthConnectionId || server.headerNames?.some((name) => /^authorization$/i.test(name));

/** A link that the user follows, since a browser may block a window that opens after a request. */
function Consent({ server, servers, onClose }) {
  const [options, setOptions] = useState({});
  const started = useLoad(() => api.post(servers.at(server, "/sign-in"), options), [options]);
  const latest = useLoad(async () => (await api.get(servers.at(server))).server);
  usePolling(latest, true);
  const isDone = latest.data?.signedInAt && latest.data.signedInAt !== server.signedInAt;
  useEffect(() => {
    if (!isDone) return;
    toast(`Signed in to ${server.name}.`);
    servers.reload().then(onClose);
  }, [isDone]);
  const apply = ({ busy }) => html`<div><${Button} type="submit" kind="small" disabled=${busy}>Use these<//></div>`;
  return html`<${Report} title="Sign in to ${server.name}" wide onClose=${onClose}>
    <p>Open the link, sign in and allow access. Every agent that has this server then uses your account.</p>
    <${Loaded} from=${started}>
      ${({ authorizationUrl }) => html`<a class="button" href=${authorizationUrl} target="_blank" rel="noreferrer">
        Continue to ${new URL(authorizationUrl).host}
      </a>`}
    <//>
    <details open=${started.error?.code === "client_id_needed" || Object.keys(options).length > 0}>
      <summary>Scopes, or an app of your own</summary>
      <${Form} transient value=${{}} onSave=${(draft) => setOptions({ ...draft })} footer=${apply}>
        <${Words} name="scopes" label="Scopes" hint="Separate them with commas. If empty, the server chooses." />
        <${Fields}>
          <${Text} name="clientId" label="Client id" />
          <${Secret} name="clientSecret" label="Client secret" />
        <//>
      <//>
    </details>
  <//>`;
}

export function SignInState({ server, servers, open }) {
  if (kindOf(server) !== "remote" || hasCredential(server)) return null;
  async function signOut() {
    if (!(await confirmed(`Sign out of ${server.name}?`, "Agents lose its tools.", "Sign out"))) return;
    await api.remove(servers.at(server, "/sign-in"));
    await servers.reload();
  }
  const works = server.signInStatus === "active";
  return html`<span class="row process">
    ${server.signedInAt && html`<${Badge} tone=${works ? "ok" : "warn"}>${works ? "Signed in" : "Expired"}<//>`}
    ${!works &&
    html`<${Button} needs="config:write" kind="small" label="Sign in to ${server.name}"
      onClick=${() => open(Consent, { server, servers })}>
      Sign in
    <//>`}
    ${server.signedInAt &&
    html`<${Button} needs="config:write" kind="small" label="Sign out of ${server.name}" onClick=${signOut}>Sign out<//>`}
  </span>`;
}
