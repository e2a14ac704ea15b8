// What the anonymiser has masked in a thread.
import { html } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { Button, Notice } from "../lib/ui.js";
import { Report, Table } from "../manage/parts.js";
import { useDialog } from "../manage/records.js";

const KINDS = {
  email: "An email address",
  phone: "A phone number",
  card: "A card number",
  iban: "An IBAN",
  tax_code: "A tax code",
  term: "A listed name or word",
  literal: "Text that looked like a placeholder",
};
const COLUMNS = {
  Placeholder: ({ placeholder }) => html`<code>${placeholder}</code>`,
  "Stands for": ({ kind }) => KINDS[kind],
};

function Placeholders({ thread, agent, onClose }) {
  const { placeholders, total } = thread.anonymizerSnapshot;
  const isOff = agent?.defaultSettings && !agent.defaultSettings.anonymize && !thread.parentThreadId;
  return html`<${Report} title="Masked in this thread" onClose=${onClose}>
    <p>You read the real values. Models were sent these placeholders in their place.</p>
    ${isOff &&
    html`<${Notice} tone="warn">This thread's agent does not anonymise, so its model gets the earlier messages unmasked.<//>`}
    <${Table} label="Placeholders" rows=${placeholders} columns=${COLUMNS} />
    ${total > placeholders.length &&
    html`<p class="muted small">These are the first of ${count(total, "placeholder")}.</p>`}
  <//>`;
}

export function PlaceholdersButton({ thread, agent }) {
  const [dialog, open] = useDialog({ thread, agent });
  const label = `${count(thread.anonymizerSnapshot.total, "value")} masked`;
  return html`<${Button} kind="quiet" icon="eye-off" label=${label} onClick=${() => open(Placeholders)} />
    ${dialog}`;
}
