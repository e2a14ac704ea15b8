import { MASK } from "../forms/draft.js";
import { Text } from "../forms/fields.js";
import { Form, FormDialog, saveButtons } from "../forms/form.js";
import { useModelNames } from "../forms/pickers.js";
import { Secret } from "../forms/secrets.js";
import { html } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Badge, Button, Loaded, toast } from "../lib/ui.js";
import { Section, Table, Title } from "../manage/parts.js";
import { EditButton, useDialog, useRecords } from "../manage/records.js";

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
    <${Text} name="baseUrl" label="Base URL" hint="Give the key again if the host changes." />
  <//>`;
}

async function test(provider) {
  const { models } = await api.get(path`/v1/providers/${provider.type}/models`);
  toast(`${provider.displayName} lists ${count(models.length, "model")}.`);
}

export function Models({ settings, change }) {
  const providers = useRecords("/v1/providers", "providers");
  const [dialog, open] = useDialog();
  const actions = (provider) => provider.type !== "builtin" && html`
    ${provider.configured &&
    html`<${Button} kind="small" label="Test ${provider.displayName}" onClick=${() => test(provider)}>Test<//>`}
    <${EditButton} name=${provider.displayName}
      onClick=${() => open(ProviderEditor, { provider, onSaved: providers.reload })} />
  `;
  return html`
    <${Section} title="Default model" about="For every agent that names none.">
      <${Form} value=${settings} onSave=${(_, patch) => change(patch)} footer=${saveButtons}>
        <${Text} name="defaultModel" label="Model" suggestions=${useModelNames([providers.data])}
          hint="Written as provider/model. If empty: SKERRY_MODEL, or a provider with a key, or the built-in model." />
      <//>
    <//>
    <${Section} title="Providers">
      <${Loaded} from=${providers}>
        ${(all) => html`<${Table} label="Providers" rows=${all} columns=${COLUMNS} actions=${actions} />`}
      <//>
    <//>
    ${dialog}
  `;
}
