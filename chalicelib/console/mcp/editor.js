import { MASK, pick } from "../forms/draft.js";
import { Check, Fields, Lines, Numeric, Select, Text } from "../forms/fields.js";
import { FormDialog, useForm } from "../forms/form.js";
import { IdField } from "../forms/ids.js";
import { Pairs } from "../forms/lists.js";
import { hostChanged, refuseStoredSecrets, Secret } from "../forms/secrets.js";
import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";

export const KINDS = { local: "Local command", remote: "Remote server", openapi: "OpenAPI document" };
const COMMON = ["id", "name", "approval", "timeoutMs", "oauthConnectionId"];
const HTTP = ["url", "authType", "authHeader", "authToken", "headers"];
const OF_KIND = {
  local: ["command", "args", "env"],
  remote: [...HTTP, "transportType"],
  openapi: [...HTTP, "specPath"],
};
const APPROVALS = { ask: "Every tool asks", approve_all: "No tool asks" };
const AUTH = { basic: "Basic (user:password)", api_key: "API key", none: "None" };

export const kindOf = (server) => (server.specPath ? "openapi" : server.serverType);

/** With a mask for each stored secret, so that an untouched one is no part of the patch and a removed one is null. */
const editable = (server) => ({
  ...server,
  kind: kindOf(server),
  authToken: server.hasAuthToken ? MASK : undefined,
  headers: server.headerNames && Object.fromEntries(server.headerNames.map((name) => [name, MASK])),
});

const Command = ({ stored }) => html`
  <${Text} name="command" label="Command" class="code" placeholder="npx" hint="A program, run with no shell." />
  <${Lines} name="args" label="Arguments" class="code" hint="One on each line." />
  <${Pairs} name="env" label="Environment" noun="variable" secret
    hint=${stored ? "Stored variables are never shown. These are added to them." : "Stored encrypted."} />
  ${stored && html`<${Check} name="forgetEnv" label="Forget the stored variables" />`}
`;

const Address = ({ kind, signedIn }) => html`
  <${Fields}>
    <${Text} name="url" label="URL" placeholder=${kind === "remote" ? "https://example.com/mcp" : "The API's own"}
      hint=${signedIn && "Changing the URL or the headers, or giving a token, signs you out."} />
    ${kind === "remote"
      ? html`<${Select} name="transportType" label="Transport" none="Find out"
          options=${{ "streamable-http": "Streamable HTTP", sse: "SSE" }} />`
      : html`<${Text} name="specPath" label="Document" placeholder="A URL or a file" />`}
  <//>
  <${Fields}>
    <${Secret} name="authToken" label="Token" hint="Stored encrypted." />
    <${Select} name="authType" label="Sent as" none="Bearer" options=${AUTH} />
    <${Text} name="authHeader" label="In the header" placeholder="The usual one" />
  <//>
  <${Pairs} name="headers" label="Other headers" noun="header" secret />
`;

function Connection({ stored }) {
  const { kind, signedInAt } = useForm().draft;
  if (kind === "local") return html`<${Command} stored=${stored} />`;
  return html`<${Address} kind=${kind} signedIn=${Boolean(signedInAt)} />`;
}

function Connector({ connectors }) {
  const { draft, saved } = useForm();
  const moved = draft.oauthConnectionId && saved.url && hostChanged(saved.url, draft.url);
  return html`<${Select} name="oauthConnectionId" label="Signs in with" none="No connector"
    options=${connectors.map((each) => [each.id, `${each.provider}: ${each.email ?? each.account}`])}
    hint=${moved && html`<span class="caution">The new host will get this account's token.</span>`} />`;
}

export function ServerEditor({ server, servers, onClose }) {
  const connectors = useLoad(() => api.get("/v1/connectors")).data?.connectors ?? [];
  async function save(draft, patch) {
    if (!server) {
      const serverType = draft.kind === "local" ? "local" : "remote";
      return servers.create({ serverType, ...pick(draft, [...COMMON, ...OF_KIND[draft.kind]]) });
    }
    if (hostChanged(server.url, draft.url)) {
      refuseStoredSecrets(draft);
      patch = { ...patch, ...pick(draft, ["oauthConnectionId"]) };
    }
    // The first patch proves that the form is right before anything is forgotten.
    await servers.change(server, patch);
    if (!draft.forgetEnv) return;
    await servers.change(server, { env: null });
    if (draft.env) await servers.change(server, { env: draft.env });
  }
  const stored = Boolean(server);
  return html`<${FormDialog} title=${stored ? "Edit MCP server" : "New MCP server"} wide onSave=${save}
    value=${stored ? editable(server) : { kind: "local" }} onClose=${onClose}>
    <${Fields}>
      <${Text} name="name" label="Name" />
      <${IdField} noun="server" taken=${servers.data?.map(({ id }) => id)} disabled=${stored}
        hint="Its tools' names start with this." />
      <${Select} name="kind" label="Kind" options=${KINDS} disabled=${stored} />
    <//>
    <${Connection} stored=${stored} />
    <${Fields}>
      <${Select} name="approval" label="Approval" none="Tools that write ask" options=${APPROVALS} />
      <${Connector} connectors=${connectors} />
      <${Numeric} name="timeoutMs" label="Time for a call, in ms" placeholder="60000" />
    <//>
  <//>`;
}
