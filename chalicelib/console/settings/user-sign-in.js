// A profile's `jwt`: the identity provider whose tokens sign its users in.
import { Checkbox, Choices, Fields, Lines, Text } from "../forms/fields.js";
import { At, useField } from "../forms/form.js";
import { agentName } from "../forms/pickers.js";
import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";

/** A profile that is not saved yet has only the built-in agents. */
async function agentsOf(profile) {
  const { agents } = await api.get("/v1/agents", undefined, profile && { headers: { "X-Profile-Id": profile.id } });
  return agents.filter(({ source }) => profile || source === "builtin").map((agent) => [agent.id, agentName(agent)]);
}

function Provider({ profile }) {
  const agents = useLoad(() => agentsOf(profile)).data ?? [];
  return html`<${At} name="jwt">
    <${Text} name="jwksUrl" label="Keys URL (JWKS)" placeholder="https://login.example.com/.well-known/jwks.json" />
    <${Fields}>
      <${Text} name="issuer" label="Issuer" hint="Exactly as in the token's iss." />
      <${Text} name="audience" label="Audience" hint="The token's aud." />
    <//>
    <${Choices} name="agentIds" label="Agents that users may run" options=${agents} />
    <${Fields}>
      <${Text} name="groupClaim" label="Group claim" placeholder="None" hint="The claim that names the user's company." />
      <${Lines} name="origins" label="Sites that may send the tokens" placeholder="https://app.example.com"
        hint="One origin on each line, or * for any." />
    <//>
  <//>`;
}

export function UserSignIn({ profile }) {
  const jwt = useField("jwt");
  return html`
    <${Checkbox} label="Accept your own sign-in tokens" hint="A JWT from your identity provider signs its sub in as a user."
      checked=${jwt.value} onChange=${(on) => jwt.set(on ? (jwt.saved ?? {}) : undefined)} />
    ${jwt.value && html`<${Provider} profile=${profile} />`}
  `;
}
