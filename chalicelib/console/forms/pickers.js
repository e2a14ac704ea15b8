// Fields whose choices come from the server or the browser.
import { useCurrent } from "../lib/changes.js";
import { html } from "../lib/dom.js";
import { api } from "../lib/session.js";
import { Text } from "./fields.js";

export const agentName = (agent) => agent.branding.name ?? agent.id;

/** Gives [id, name] for each. */
export function useAgentOptions() {
  const agents = useCurrent(["agents"], () => api.get("/v1/agents")).data?.agents ?? [];
  return agents.map((agent) => [agent.id, agentName(agent)]);
}

export const TimeZone = (props) =>
  html`<${Text} label="Time zone" suggestions=${["UTC", ...Intl.supportedValuesOf("timeZone")]} ...${props} />`;
