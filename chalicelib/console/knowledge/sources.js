// The sites that a base follows, with the progress of their syncs.
import { Checkbox, Fields, Lines, Numeric, Text } from "../forms/fields.js";
import { FormDialog, useField } from "../forms/form.js";
import { html } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { api, profileId } from "../lib/session.js";
import { Button, Loaded, Notice } from "../lib/ui.js";
import { Section, Status, When } from "../manage/parts.js";
import { DeleteButton, EditButton, useEditor, usePolling, useRecords } from "../manage/records.js";
import { useProfiles } from "../settings/profile-picker.js";
import { firstSchedule, Schedule, scheduleInWords } from "../triggers/schedule.js";

function Repeating({ zone }) {
  const { value, set } = useField("schedule");
  return html`
    <${Checkbox} label="Sync on a schedule" checked=${value}
      onChange=${(on) => set(on ? firstSchedule(zone) : undefined)} />
    ${value && html`<${Schedule} profileZone=${zone} />`}
  `;
}

function Editor({ source, sources, zone, onClose }) {
  const save = (draft, patch) => (source ? sources.change(source, patch) : sources.create(draft));
  return html`<${FormDialog} title=${source ? "Edit site" : "Add a site"} verb=${source ? "Save" : "Add"}
    value=${source ?? {}} onSave=${save} onClose=${onClose}>
    <${Text} name="url" label="Address" type="url" placeholder="https://example.com/docs/"
      hint="A page, whose links are followed within its folder, or a sitemap." />
    <${Fields}>
      <${Lines} name="include" label="Only these" rows="2" hint="One to a line, such as /docs/*" />
      <${Lines} name="exclude" label="Leave out" rows="2" hint="One to a line, such as */archive/*" />
    <//>
    <${Numeric} name="maxPages" label="Most pages" placeholder="2000" hint="Up to 10,000." />
    <${Repeating} zone=${zone} />
  <//>`;
}

function countsInWords(counts) {
  const some = Object.entries(counts).filter(([, value]) => value);
  return some.length > 0 && `Pages: ${some.map(([name, value]) => `${number(value)} ${name}`).join(", ")}.`;
}

function Progress({ visited, queued }) {
  const text = queued ? `${number(visited)} visited, ${number(queued)} to go` : visited ? "Indexing" : "Starting";
  return html`<label class="progress small muted">
    <progress max=${visited + queued || 1} ...${queued ? { value: visited } : {}} key=${queued > 0} />${text}…
  </label>`;
}

const Failures = ({ failures, counts }) =>
  html`<details class="small">
    <summary>${count(counts.failed, "page")} could not be read</summary>
    <ul>${failures.map(({ url, error }) => html`<li><code>${url}</code> ${error}</li>`)}</ul>
    ${counts.failed > failures.length && html`<p class="muted">These are the first ${failures.length}.</p>`}
  </details>`;

function Source({ source, sources, zone, onEdit }) {
  const { url, status, schedule, nextRunAt } = source;
  const sync = () => api.post(sources.at(source, "/sync")).then(sources.reload);
  return html`<article class="card stack source" aria-label=${url}>
    <div class="row">
      <h3>${url}</h3>
      <span role="status"><${Status} value=${status} /></span>
      <div class="row">
        <${Button} needs="config:write" kind="quiet" icon="refresh-cw" label="Sync ${url} now" onClick=${sync} />
        <${EditButton} name=${url} onClick=${onEdit} />
        <${DeleteButton} name=${url} consequence="Its pages are removed from this knowledge base."
          onDelete=${() => sources.remove(source)} />
      </div>
    </div>
    ${status === "syncing" && html`<${Progress} ...${source} />`}
    ${source.error && html`<${Notice}>${source.error} No page was removed.<//>`}
    ${source.warning && html`<${Notice} tone="warn">${source.warning}<//>`}
    <p class="muted small">
      ${countsInWords(source.counts)} Last sync: <${When} at=${source.lastRunAt} />.${" "}
      ${nextRunAt && html`${scheduleInWords(schedule, zone)}, next <${When} at=${nextRunAt} />.`}
    </p>
    ${source.failures.length > 0 && html`<${Failures} ...${source} />`}
  </article>`;
}

export function Sources({ base }) {
  const sources = useRecords(`${base}/sources`, "sources");
  usePolling(sources, sources.data?.some((source) => source.status === "syncing"));
  const zone = useProfiles()?.find(({ id }) => id === profileId())?.preferences.timezone;
  const draw = (source, onClose) => html`<${Editor} ...${{ source, sources, zone, onClose }} />`;
  const [editor, edit] = useEditor(sources.data, draw, "site");
  return html`<${Section} title="Sites" about="Each page of a site becomes a document, and a sync keeps it current."
    actions=${html`<${Button} needs="config:write" icon="plus" onClick=${() => edit()}>Add a site<//>`}>
    <${Loaded} from=${sources}>
      ${(all) => all.map(
        (source) => html`<${Source} key=${source.id} ...${{ source, sources, zone }} onEdit=${() => edit(source)} />`,
      )}
    <//>
    ${editor}
  <//>`;
}
