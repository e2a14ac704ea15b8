import { html } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Button, confirmed, Empty, Loaded, Page } from "../lib/ui.js";
import { Table, Title, When } from "../manage/parts.js";
import { DeleteButton, EditButton, NewButton, Switch, useDialog, useEditor, useRecords } from "../manage/records.js";
import { Adapters } from "../triggers/adapters.js";
import { SecretOnce, TriggerEditor, webhookSecret } from "../triggers/editor.js";
import { scheduleInWords } from "../triggers/schedule.js";

const CAUSES = {
  schedule: (trigger) => scheduleInWords(trigger.schedule),
  webhook: (trigger) => `POST ${trigger.webhookPath}`,
  messaging: (trigger) => `Messages from ${trigger.messagingAdapterId} ${trigger.messagingChannelFilter ?? ""}`,
};

const COLUMNS = {
  Name: (trigger) => html`<${Title} about=${CAUSES[trigger.kind](trigger)}>${trigger.name}<//>`,
  Runs: (trigger) => trigger.modeId ?? "A workflow",
  Next: ({ nextRunAt }) => nextRunAt && html`<time datetime=${nextRunAt}>${dateTime(nextRunAt)}</time>`,
  Last: ({ id, lastRunAt }) => lastRunAt && html`<a href=${path`#/runs/trigger/${id}`}><${When} at=${lastRunAt} /></a>`,
};

export default function Triggers() {
  const triggers = useRecords("/v1/triggers", "triggers");
  const adapters = useRecords("/v1/messaging-adapters", "adapters", "messaging-adapters");
  const [dialog, open] = useDialog();
  const [editor, edit] = useEditor(triggers.data, (trigger, onClose) =>
    html`<${TriggerEditor} ...${{ trigger, triggers, open, onClose }} adapters=${adapters.data} />`);
  async function fire(trigger) {
    location.hash = path`#/runs/${(await api.post(triggers.at(trigger, "/fire"), {})).runId}`;
  }
  async function rotate(trigger) {
    if (!(await confirmed("Replace the secret?", "The old one stops working at once.", "Replace"))) return;
    open(SecretOnce, webhookSecret(await api.post(triggers.at(trigger, "/rotate-secret"))));
  }

  const on = (trigger) => html`<${Switch} label="${trigger.name} is on" on=${trigger.enabled}
    onChange=${(enabled) => triggers.change(trigger, { enabled })} />`;
  const actions = (trigger) => html`
    ${trigger.kind === "webhook" &&
    html`<${Button} kind="quiet" icon="key-round" label="New secret for ${trigger.name}"
      onClick=${() => rotate(trigger)} />`}
    <${Button} kind="quiet" icon="play" label="Fire ${trigger.name} now" onClick=${() => fire(trigger)} />
    <${EditButton} name=${trigger.name} onClick=${() => edit(trigger)} />
    <${DeleteButton} name=${trigger.name} consequence="Its threads stay." onDelete=${() => triggers.remove(trigger)} />
  `;
  const empty = html`<${Empty} icon="clock" title="No triggers yet">
    Add one to run an agent every morning, or whenever another service calls.
  <//>`;
  return html`<${Page} title="Triggers" about="Run an agent or a workflow on a schedule, a webhook or a chat message."
    actions=${html`<${NewButton} onClick=${() => edit()}>New trigger<//>`}>
    <${Loaded} from=${triggers}>
      ${(all) => html`<${Table} label="Triggers" rows=${all} columns=${{ ...COLUMNS, On: on }} actions=${actions}
        empty=${empty} />`}
    <//>
    <${Adapters} adapters=${adapters} open=${open} />
    ${editor}${dialog}
  <//>`;
}
