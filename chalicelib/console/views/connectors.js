import { html, useEffect } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Button, Empty, Loaded, Page, toast } from "../lib/ui.js";
import { usedBy } from "../manage/dependents.js";
import { Report, Section, Status, Table, Title, Value, When, words } from "../manage/parts.js";
import { DeleteButton, useDialog, usePublicAddress, useRecords } from "../manage/records.js";

const nameOf = (connector) => connector.email ?? connector.account ?? connector.provider;

function SetUp({ service, onClose }) {
  const prefix = `SKERRY_OAUTH_${service.id.toUpperCase()}`;
  return html`<${Report} title="Set up ${service.name}" wide onClose=${onClose}>
    <p>Register an OAuth app at ${service.name}, then start the server with the app's id and secret.</p>
    <${Loaded} from=${usePublicAddress()}>
      ${({ baseUrl }) => html`<${Value} label="Redirect URI" text="${baseUrl}/auth/${service.id}/callback" />`}
    <//>
    <${Value} label="Variables" text="${prefix}_CLIENT_ID=… ${prefix}_CLIENT_SECRET=…" />
  <//>`;
}

/** A link that the user follows, since a browser may block a window that opens after a request. */
function Consent({ service, before, onClose }) {
  const started = useLoad(() => api.post(path`/auth/${service.id}/start`, {}));
  const now = useRecords("/v1/connectors", "connectors", "connections").data ?? [];
  const isFresh = ({ id, provider, status, updatedAt }) =>
    provider === service.id && status === "active" && !before.some((old) => old.id === id && old.updatedAt === updatedAt);
  const connected = now.find(isFresh);
  useEffect(() => void (connected && (onClose(), toast(`${nameOf(connected)} is connected.`))), [connected?.id]);
  return html`<${Report} title="Connect ${service.name}" onClose=${onClose}>
    <p>Sign in at ${service.name} in a new tab and allow access. The account then appears here.</p>
    <${Loaded} from=${started}>
      ${({ authorizationUrl }) => html`<a class="button" href=${authorizationUrl} target="_blank" rel="noreferrer">
        Continue to ${service.name}
      </a>`}
    <//>
  <//>`;
}

export default function Connectors() {
  const connectors = useRecords("/v1/connectors", "connectors", "connections");
  const catalog = useRecords("/v1/connectors/catalog", "catalog");
  const [dialog, open] = useDialog();
  const before = connectors.data; // an account that is not among these counts as newly connected
  const serviceOf = ({ provider }) =>
    catalog.data?.find(({ id }) => id === provider) ?? { id: provider, name: provider };

  async function test(connector) {
    const { health } = await api.post(connectors.at(connector, "/test"));
    await connectors.reload();
    if (health.status !== "healthy") throw new Error(health.error ?? `${words(health.status)}. Connect it again.`);
    toast(`${nameOf(connector)} works.`);
  }
  const columns = {
    Account: (each) => html`<${Title} about=${each.scopes.map((scope) => scope.split("/").at(-1)).join(", ")}>
      ${nameOf(each)}
    <//>`,
    Service: (each) => serviceOf(each).name,
    Status: (each) => html`<${Status} value=${each.status} />`,
    Connected: (each) => html`<${When} at=${each.createdAt} />`,
  };
  const actions = (each) => html`
    ${each.status !== "active" &&
    html`<${Button} needs="config:write" kind="small"
      onClick=${() => open(Consent, { service: serviceOf(each), before })}>Reconnect<//>`}
    <${Button} needs="config:write" kind="small" label="Test ${nameOf(each)}" onClick=${() => test(each)}>Test<//>
    <${DeleteButton} verb="Disconnect" name=${nameOf(each)} onDelete=${() => connectors.remove(each)}
      lists=${() => usedBy("connector", each.id)}
      consequence="Its tokens are forgotten. The grant stays at the service until you remove it there." />
  `;
  function tile(service) {
    const [verb, Step] = service.configured ? ["Connect", Consent] : ["Set up", SetUp];
    return html`<div class="card">
      <div><${Title} about=${words(service.category)}>${service.name}<//></div>
      <${Button} needs="config:write" kind="small ${service.configured ? "primary" : ""}" label="${verb} ${service.name}"
        disabled=${!before} onClick=${() => open(Step, { service, before })}>${verb}<//>
    </div>`;
  }
  const empty = html`<${Empty} icon="link" title="No accounts connected">
    Connect Google for the mail and calendar tools, or any of these for an MCP server to sign in with.
  <//>`;
  return html`<${Page} title="Connectors" about="Accounts at other services that agents can act through.">
    <${Loaded} from=${connectors}>
      ${(all) => html`<${Table} label="Accounts" rows=${all} columns=${columns} actions=${actions} empty=${empty} />`}
    <//>
    <${Section} title="Services">
      <${Loaded} from=${catalog}>${(all) => html`<div class="tiles">${all.map(tile)}</div>`}<//>
    <//>
    ${dialog}
  <//>`;
}
