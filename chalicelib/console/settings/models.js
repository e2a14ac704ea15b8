import { MASK } from "../forms/draft.js";
import { Text } from "../forms/fields.js";
import { Form, FormDialog, saveButtons } from "../forms/form.js";
import { ModelField, useModelCatalog } from "../forms/model.js";
import { hostChanged, refuseStoredSecrets, Secret } from "../forms/secrets.js";
import { html } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Badge, Button, Loaded, toast } from "../lib/ui.js";
import { Section, Table, Title } from "../manage/parts.js";
import { EditButton, useEditor, useRecords } from "../manage/records.js";

const COLUMNS = {
  Provider: (each) => html`<${Title} about=${each.baseUrl}>${each.displayName}<//>`,
  Prefix: (each) => html`<code>${each.type}/</code>`,
  Status: ({ configured, hasApiKey, requiresApiKey }) =>
    configured
      ? html`<${Badge} tone="ok">${hasApiKey ? "Has a key" : "Set up"}<//>`
      : html`<${Badge}>${requiresApiKey && !hasApiKey ? "No key" : "Not set up"}<//>`,
};

function ProviderEditor({ provider, onSaved, onClose }) {
  async function save(draft, patch) {
    if (provider.baseUrl && hostChanged(provider.baseUrl, draft.baseUrl)) refuseStoredSecrets(draft);
    // A provider with no key is set up by naming its address, even if that is the usual one.
    const named = provider.requiresApiKey || provider.configured ? {} : { baseUrl: draft.baseUrl };
    const { provider: saved } = await api.patch(path`/app/providers/${provider.type}`, { ...named, ...patch });
    await onSaved();
    toast(saved.hasApiKey && !draft.apiKey ? "Saved. The server's environment still holds a key for it." : "Saved.");
  }
  const variable = provider.keyVariable ? ` It can also come from ${provider.keyVariable}.` : "";
  return html`<${FormDialog} title=${provider.displayName} onSave=${save} onClose=${onClose}
    value=${{ apiKey: provider.hasApiKey ? MASK : undefined, baseUrl: provider.baseUrl }}>
    <${Secret} name="apiKey" label="API key" hint="Stored encrypted.${variable}" />
    <${Text} name="baseUrl" label="Base URL" />
  <//>`;
}

async function test(provider) {
  const { models } = await api.get(path`/v1/providers/${provider.type}/models`);
  toast(`${provider.displayName} lists ${count(models.length, "model")}.`);
}

export function Models({ settings, change }) {
  const providers = useRecords("/v1/providers", "providers");
  const [editor, edit] = useEditor(providers.data?.map((each) => ({ ...each, id: each.type })), (provider, onClose) =>
    provider && html`<${ProviderEditor} provider=${provider} onSaved=${providers.reload} onClose=${onClose} />`);
  const actions = (provider) => provider.type !== "builtin" && html`
    ${provider.configured &&
    html`<${Button} kind="small" label="Test ${provider.displayName}" onClick=${() => test(provider)}>Test<//>`}
    <${EditButton} name=${provider.displayName} onClick=${() => edit({ id: provider.type })} />
  `;
  return html`
    <${Section} title="Default model" about="For every agent that names none.">
      <${Form} value=${settings} onSave=${(_, patch) => change(patch)} footer=${saveButtons}>
        <${ModelField} name="defaultModel" catalog=${useModelCatalog([providers.data])}
          hint="If this is empty, the server uses the model it was started with, or a provider that has a key." />
      <//>
    <//>
    <${Section} title="Providers">
      <${Loaded} from=${providers}>
        ${(all) => html`<${Table} label="Providers" rows=${all} columns=${COLUMNS} actions=${actions} />`}
      <//>
    <//>
    ${editor}
  `;
}
