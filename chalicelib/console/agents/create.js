import { pick } from "../forms/draft.js";
import { Check, ID_HINT, Text } from "../forms/fields.js";
import { FormDialog, useField } from "../forms/form.js";
import { agentName } from "../forms/pickers.js";
import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";

const slug = (name = "") => name.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").match(/[a-z0-9]+/g)?.join("-");

const IdField = () =>
  html`<${Text} name="id" label="Id" placeholder=${slug(useField("branding.name").value)}
    hint="Its name in the API, which cannot change. ${ID_HINT}" />`;

/** Starts as a copy of `original`, if there is one. */
export function NewAgent({ original, onClose }) {
  const copy = original && {
    ...pick(original, ["defaultSettings", "settingLevels", "assistant"]),
    branding: { ...original.branding, name: `${agentName(original)} copy` },
  };
  async function create({ supports, ...draft }) {
    const assistant = supports ? {} : draft.assistant && { ...draft.assistant, public: false };
    const { agent } = await api.post("/v1/agents", { id: slug(draft.branding?.name), ...draft, assistant });
    location.hash = path`#/agents/${agent.id}`;
  }
  return html`<${FormDialog} title=${copy ? "Copy agent" : "New agent"} verb="Create" value=${copy ?? {}}
    onSave=${create} onClose=${onClose}>
    <${Text} name="branding.name" label="Name" />
    <${IdField} />
    ${copy?.assistant
      ? html`<p class="muted small">The copy is not public, and its stored secrets must be given again.</p>`
      : html`<${Check} name="supports" label="Support assistant"
          hint="Answers visitors with flows and FAQs, and hands over to a help desk." />`}
  <//>`;
}
