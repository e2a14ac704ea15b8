// A new agent, from nothing or as a copy of another.
import { Check, Text } from "../forms/fields.js";
import { FormDialog } from "../forms/form.js";
import { IdField, idFrom } from "../forms/ids.js";
import { agentName } from "../forms/pickers.js";
import { onward } from "../lib/address.js";
import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Consequences } from "../lib/ui.js";
import { borrowedBy, contentsOf, secretsOf, skillName } from "./contents.js";

const Naming = (props) => html`
  <${Text} name="name" label="Name" />
  <${IdField} noun="agent" hint="Its name in the API, which cannot change." ...${props} />
`;

async function show(making) {
  const go = onward();
  go(path`#/agents/${(await making).agent.id}`);
}

export function NewAgent({ taken, onClose }) {
  const create = ({ id, name, supports }) =>
    show(api.post("/v1/agents", { id, branding: { name }, assistant: supports ? {} : undefined }));
  return html`<${FormDialog} title="New agent" verb="Create" value=${{}} onSave=${create} onClose=${onClose}>
    <${Naming} taken=${taken} />
    <${Check} name="supports" label="Support assistant"
      hint="Answers visitors with flows and FAQs, and hands over to a help desk." />
  <//>`;
}

function CopyDialog({ original, contents, borrowed, taken, onClose }) {
  const name = `${agentName(original)} copy`;
  const id = idFrom(name, "agent", taken);
  const create = (draft) => show(api.post(path`/v1/agents/${original.id}/copy`, draft));
  const choice = (key, label, names) =>
    names.length > 0 && html`<${Check} name=${key} label=${label} hint=${names.join(" · ")} />`;
  const left = ["Its threads", ...(original.assistant?.public ? ["Public access: the copy is not public"] : [])];
  return html`<${FormDialog} title="Copy ${agentName(original)}" verb="Create" transient value=${{ id, name, skills: true }}
    onSave=${create} onClose=${onClose}>
    <${Naming} taken=${taken} proposed=${id} />
    ${choice("skills", "With its skills", contents.skills.filter(({ origin }) => origin !== "shared").map(skillName))}
    ${choice("triggers", "With its triggers, switched off", contents.triggerTemplates.map((each) => each.name))}
    ${choice("secrets", "With its stored secrets", secretsOf(original))}
    <${Consequences} lists=${{ "Shared with the original": borrowed, "Not copied": left }} />
  <//>`;
}

export async function startCopy(original, open) {
  const [contents, borrowed, { agents }] =
    await Promise.all([contentsOf(original.id), borrowedBy(original), api.get("/v1/agents")]);
  open(CopyDialog, { original, contents, borrowed, taken: agents.map(({ id }) => id) });
}
