import { agentName } from "../forms/pickers.js";
import { useReloadOn } from "../lib/changes.js";
import { html } from "../lib/dom.js";
import { count, dateTime } from "../lib/format.js";
import { api, profileId } from "../lib/session.js";
import { Button, confirmed, Empty, Loaded, Page } from "../lib/ui.js";
import { Fault, Table, Title } from "../manage/parts.js";
import { DeleteButton, NewButton, OpenButton, Switch, useDialog, useEditor, useRecords } from "../manage/records.js";
import { useProfiles } from "../settings/profile-picker.js";
import { Adapters } from "../triggers/adapters.js";
import { TriggerEditor } from "../triggers/editor.js";
import { fire, FireWithSample, samplesNeeded } from "../triggers/firing.js";
import { LastRun, obstacles } from "../triggers/health.js";
import { scheduleInWords } from "../triggers/schedule.js";
import { Webhook } from "../triggers/webhook.js";

const CAUSES = {
  schedule: (trigger, profileZone) => scheduleInWords(trigger.schedule, profileZone),
  webhook: ({ events }) => (events?.length ? `On a webhook: ${events.join(", ")}` : "On a webhook"),
  messaging: (trigger) => `Messages from ${trigger.messagingAdapterId} ${trigger.messagingChannelFilter ?? ""}`,
};
const ENDINGS = {
  schedule: "It no longer fires.",
  webhook: "Its URL and secret stop working, for every service that calls it.",
  messaging: "Its chat conversations get no more answers.",
};

export default function Triggers() {
  const triggers = useRecords("/v1/triggers", "triggers");
  useReloadOn(triggers.reload, (change) => change.type === "RUN_CHANGED");
  const adapters = useRecords("/v1/messaging-adapters", "adapters");
  const [agents, alerts] = [useRecords("/v1/agents", "agents").data, useRecords("/v1/alerts", "alerts").data];
  const profileZone = useProfiles()?.find(({ id }) => id === profileId())?.preferences.timezone;
  const [dialog, open] = useDialog();
  const [editor, edit] = useEditor(profileZone && triggers.data, (trigger, onClose) =>
    html`<${TriggerEditor} ...${{ trigger, triggers, profileZone, open, onClose }} adapters=${adapters.data} />`);
  async function rotate(trigger) {
    if (!(await confirmed("Replace the secret?", "The old one stops working at once.", "Replace"))) return;
    open(Webhook, { trigger, secret: (await api.post(triggers.at(trigger, "/rotate-secret"))).webhookSecret });
  }

  const columns = {
    Name: (trigger) => html`
      <${Title} about=${CAUSES[trigger.kind](trigger, profileZone)}>${trigger.name}<//>
      ${obstacles(trigger, { agents, alerts, adapters: adapters.data }).map((text) => html`<${Fault} text=${text} />`)}
    `,
    Runs: ({ graph, modeId }) => graph
      ? `A workflow of ${count(graph.nodes.length, "node")}`
      : (agents?.filter(({ id }) => id === modeId).map(agentName)[0] ?? modeId),
    Next: ({ nextRunAt }) => nextRunAt && html`<time datetime=${nextRunAt}>${dateTime(nextRunAt)}</time>`,
    Last: (trigger) => trigger.lastRunId && html`<${LastRun} trigger=${trigger} />`,
    On: (trigger) => html`<${Switch} label="${trigger.name} is on" on=${trigger.enabled}
      onChange=${(enabled) => triggers.change(trigger, { enabled })} />`,
  };
  const actions = (trigger) => html`
    ${trigger.kind === "webhook" && html`
      <${Button} kind="quiet" icon="webhook" label="How to call ${trigger.name}"
        onClick=${() => open(Webhook, { trigger })} />
      <${Button} needs="config:write" kind="quiet" icon="key-round" label="New secret for ${trigger.name}"
        onClick=${() => rotate(trigger)} />
    `}
    <${Button} needs="config:write" kind="quiet" icon="play" label="Fire ${trigger.name} now"
      onClick=${() => (samplesNeeded(trigger).length ? open(FireWithSample, { trigger }) : fire(trigger))} />
    <${OpenButton} name=${trigger.name} onClick=${() => edit(trigger)} />
    <${DeleteButton} name=${trigger.name} consequence="${ENDINGS[trigger.kind]} Its threads stay."
      onDelete=${() => triggers.remove(trigger)} />
  `;
  const empty = html`<${Empty} icon="clock" title="No triggers yet">
    Add one to run an agent every morning, or whenever another service calls.
  <//>`;
  return html`<${Page} title="Triggers" about="Run an agent or a workflow on a schedule, a webhook or a chat message."
    actions=${html`<${NewButton} onClick=${() => edit()}>New trigger<//>`}>
    <${Loaded} from=${triggers}>
      ${(all) => html`<${Table} label="Triggers" rows=${all} columns=${columns} actions=${actions} empty=${empty} />`}
    <//>
    <${Adapters} adapters=${adapters} open=${open} />
    ${editor}${dialog}
  <//>`;
}
