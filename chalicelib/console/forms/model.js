// A field for a model's name, which warns of one that cannot work.
import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Text } from "./fields.js";
import { useField } from "./form.js";

/** Listing the models asks every provider, so a view does it once for all its fields. */
export function useModelCatalog(deps) {
  async function load() {
    const [{ providers }, { models }] = await Promise.all([api.get("/v1/providers"), api.get("/v1/models")]);
    return { providers, names: models.map((model) => `${model.provider}/${model.id}`) };
  }
  return useLoad(load, deps).data;
}

/** Why a run could not use this model, if the catalogue shows a reason. */
export function modelWarning(name, catalog) {
  if (!name || !catalog || catalog.names.includes(name)) return undefined;
  const [type, id] = name.split(/\/(.*)/);
  const provider = catalog.providers.find((each) => each.type === type);
  if (!provider || !id) return "A model's name starts with a provider's prefix, as in anthropic/ or openai/.";
  if (!provider.configured) return `${provider.displayName} is not set up, so no run can use this model yet.`;
  const isListing = catalog.names.some((each) => each.startsWith(`${type}/`));
  return isListing ? `${provider.displayName} does not list this model. Check its spelling.` : undefined;
}

export function ModelField({ catalog, hint, ...rest }) {
  const { value, problems } = useField(rest.name);
  const warning = !problems.length && modelWarning(value?.trim(), catalog);
  return html`<${Text} label="Model" placeholder="provider/model" suggestions=${catalog?.names ?? []} ...${rest}
    hint=${html`${warning && html`<span class="caution">${warning}</span>`}${hint}`} />`;
}
