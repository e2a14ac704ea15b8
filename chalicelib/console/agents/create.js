import { pick } from "../forms/draft.js";
import { Check, Text } from "../forms/fields.js";
import { FormDialog } from "../forms/form.js";
import { IdField, idFrom } from "../forms/ids.js";
import { agentName } from "../forms/pickers.js";
import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";

/** Starts as a copy of `original`, if there is one. */
export function NewAgent({ original, onClose }) {
  const copy = original && {
    ...pick(original, ["defaultSettings", "settingLevels", "assistant"]),
    id: idFrom(`${agentName(original)} copy`, "agent"),
    branding: { ...original.branding, name: `${agentName(original)} copy` },
  };
  async function create({ supports, ...draft }) {
    const assistant = supports ? {} : draft.assistant && { ...draft.assistant, public: false };
    const { agent } = await api.post("/v1/agents", { ...draft, assistant });
    location.hash = path`#/agents/${agent.id}`;
  }
  return html`<${FormDialog} title=${copy ? "Copy agent" : "New agent"} verb="Create" value=${copy ?? {}}
    onSave=${create} onClose=${onClose}>
    <${Text} name="branding.name" label="Name" />
    <${IdField} from="branding.name" noun="agent" proposed=${copy?.id} hint="Its name in the API, which cannot change." />
    ${copy?.assistant
      ? html`<p class="muted small">The copy is not public, and its stored secrets must be given again.</p>`
      : html`<${Check} name="supports" label="Support assistant"
          hint="Answers visitors with flows and FAQs, and hands over to a help desk." />`}
  <//>`;
}
