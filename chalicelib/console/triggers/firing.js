// Firing a trigger by hand.
import { Code, Prose, Text } from "../forms/fields.js";
import { FormDialog } from "../forms/form.js";
import { onward } from "../lib/address.js";
import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";

/** Each placeholder's [field, label]. */
const SAMPLES = {
  webhook: { "webhook.body": [Code, "Sample body"], "webhook.event": [Text, "Sample event"] },
  messaging: {
    "message.text": [Prose, "Sample message"],
    "message.user": [Text, "Sample sender"],
    "message.channel": [Text, "Sample channel"],
  },
};

/** The placeholders in a trigger's prompts that its caller would have filled. */
export function samplesNeeded({ kind, prompt, graph }) {
  return Object.keys(SAMPLES[kind] ?? {}).filter((name) => JSON.stringify([prompt, graph]).includes(name));
}

/** Starts a run, and shows it. */
export async function fire(trigger, variables = {}) {
  const go = onward();
  const { runId } = await api.post(path`/v1/triggers/${trigger.id}/fire`, { variables });
  go(path`#/runs/${runId}`);
}

export function FireWithSample({ trigger, onClose }) {
  function draw(name) {
    const [Field, label] = SAMPLES[trigger.kind][name];
    return html`<${Field} name=${[name]} label=${label} hint="It takes the place of {{${name}}}." />`;
  }
  return html`<${FormDialog} title="Fire ${trigger.name} now" verb="Fire" value=${{}} onClose=${onClose}
    onSave=${(variables) => fire(trigger, variables)}>
    <p>This is a real run, and its tools will act.</p>
    ${samplesNeeded(trigger).map(draw)}
  <//>`;
}
