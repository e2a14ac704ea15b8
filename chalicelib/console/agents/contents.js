// What belongs to an agent, for the dialogs that delete, copy, export or import one.
import { MASK } from "../forms/draft.js";
import { path } from "../lib/http.js";
import { inLanguage } from "../lib/languages.js";
import { api } from "../lib/session.js";

export const skillName = (skill) => skill.displayName || skill.prompt.slice(0, 40);

/** The stored secrets of an agent or of a package's, by what each is for. */
export function secretsOf({ defaultSettings, assistant }) {
  const headers = (holder, owner) =>
    Object.keys(holder.headers ?? {}).filter((name) => holder.headers[name] === MASK).map((name) => `The header ${name} of ${owner}`);
  const catalogs = [...(defaultSettings?.apiCatalogs ?? []), ...(assistant?.apiCatalogs ?? [])];
  return [
    ...catalogs.flatMap((catalog) => headers(catalog, `the API ${catalog.id}`)),
    ...(assistant?.helpDesks ?? []).flatMap((desk) =>
      desk.channels.flatMap((channel) => headers(channel, `the help desk ${inLanguage(desk.name) ?? desk.id}`))),
    ...(assistant?.identitySecret === MASK ? ["The identity secret"] : []),
  ];
}

/** Gives the agent's package. Each of its skills has an `origin`: "packaged", "own", or "shared" by all agents. */
export async function contentsOf(id) {
  const [exported, { skills }] = await Promise.all([api.post(path`/v1/agents/${id}/export`), api.get("/v1/skills")]);
  const origins = new Map(skills.map((skill) => [skill.id, skill.modes?.length ? "own" : "shared"]));
  const withOrigin = (skill) => ({ ...skill, origin: origins.get(skill.id) ?? "packaged" });
  return { ...exported.package, skills: exported.skills.map(withOrigin) };
}

/** The knowledge bases, functions and MCP servers that an agent uses, which belong to the profile. */
export async function borrowedBy({ defaultSettings: { knowledgeBaseIds = [], enabledTools } }) {
  const lists = await Promise.all(["knowledge/bases", "functions", "mcp-servers"].map((list) => api.get(`/v1/${list}`)));
  const { bases, functions, servers } = Object.assign({}, ...lists);
  const on = Object.keys(enabledTools).filter((name) => enabledTools[name]);
  const named = (noun, records, isUsed) => records.filter(isUsed).map(({ name }) => `The ${noun} ${name}`);
  return [
    ...named("knowledge base", bases, ({ id }) => knowledgeBaseIds.includes(id)),
    ...named("function", functions, ({ id, name }) => on.includes(id) || on.includes(name)),
    ...named("MCP server", servers, ({ id }) => on.some((name) => name.split("__")[0] === id)),
  ];
}
