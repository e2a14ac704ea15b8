import { mergePatch, pick } from "../forms/draft.js";
import { Fields, Select, Text, Words } from "../forms/fields.js";
import { FormDialog, useForm } from "../forms/form.js";
import { html } from "../lib/dom.js";
import { editing } from "../manage/records.js";
import { firstSchedule, Schedule } from "./schedule.js";
import { chosenTarget, Target, withTarget } from "./target.js";
import { Webhook } from "./webhook.js";

const KINDS = { schedule: "On a schedule", webhook: "On a webhook", messaging: "On a chat message" };
const COMMON = ["name", "kind", "approvedTools", "callbackUrl", "graph", "modeId", "prompt"];
const OF_KIND = {
  schedule: ["schedule"],
  webhook: ["events"],
  messaging: ["messagingAdapterId", "messagingChannelFilter"],
};

function Cause({ adapters, profileZone }) {
  const { kind } = useForm().draft;
  if (kind === "schedule") return html`<${Schedule} profileZone=${profileZone} />`;
  if (kind === "webhook") {
    return html`<${Words} name="events" label="GitHub events" placeholder="Any" hint="Such as issues, push." />`;
  }
  return html`<${Fields}>
    <${Select} name="messagingAdapterId" label="Adapter" none="Choose one"
      options=${adapters.map(({ id, name }) => [id, name ?? id])}
      hint=${!adapters.length && "There is none yet. Add one under Messaging adapters first."} />
    <${Text} name="messagingChannelFilter" label="Channel" placeholder="Any, or #support" />
  <//>`;
}

export function TriggerEditor({ trigger, triggers, adapters = [], profileZone, open, onClose }) {
  async function save(draft, _, before) {
    const fields = chosenTarget(draft);
    if (trigger) return triggers.change(trigger, mergePatch(chosenTarget(before), fields));
    const made = await triggers.create(pick(fields, [...COMMON, ...OF_KIND[draft.kind]]));
    if (made.webhookSecret) open(Webhook, { trigger: made.trigger, secret: made.webhookSecret });
  }
  return html`<${FormDialog} ...${editing("trigger", trigger)} wide onSave=${save} onClose=${onClose}
    value=${withTarget(trigger ?? { kind: "schedule", schedule: firstSchedule(profileZone), modeId: "general" })}>
    <${Fields}>
      <${Text} name="name" label="Name" />
      <${Select} name="kind" label="Fires" options=${KINDS} disabled=${Boolean(trigger)} />
    <//>
    <${Cause} adapters=${adapters} profileZone=${profileZone} />
    <${Target} />
    <${Fields}>
      <${Words} name="approvedTools" label="Tools that need not ask" placeholder="send_email, gmail" />
      <${Text} name="callbackUrl" label="Callback URL" placeholder="Gets each finished run" />
    <//>
  <//>`;
}
