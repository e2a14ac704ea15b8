import { differences, valueAt } from "../forms/draft.js";
import { useForm } from "../forms/form.js";
import { html } from "../lib/dom.js";
import { pretty } from "../lib/format.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Badge, Button, confirmed, Loaded, toast } from "../lib/ui.js";
import { usePages } from "../manage/paging.js";
import { Report, Table, Title, When } from "../manage/parts.js";

const KINDS = { admin: "The console", key: "The API token", system: "Skerry" };
const who = ({ actor }) => (actor ? (actor.name ?? (actor.keyId ? "A revoked key" : KINDS[actor.kind])) : "Not recorded");
const linesOf = (value) => (value === undefined ? [] : (typeof value === "string" ? value : pretty(value)).split("\n"));

/** Gives [sign, line] for each line. What the texts share at either end is kept, and so is a line in both middles. */
function changedLines(before, after) {
  const lines = [];
  let next = 0;
  for (const [index, line] of after.entries()) {
    const found = before.indexOf(line, next);
    const skipsKept = found > next && after.includes(before[next], index + 1) && before[next].trim();
    if (found < 0 || skipsKept) {
      while (next < before.length && !after.includes(before[next], index)) lines.push(["-", before[next++]]);
      lines.push(["+", line]);
    } else {
      lines.push(...before.slice(next, found).map((gone) => ["-", gone]), [" ", line]);
      next = found + 1;
    }
  }
  return [...lines, ...before.slice(next).map((gone) => ["-", gone])];
}

const Line = ([sign, line]) => html`<${{ "+": "ins", "-": "del" }[sign] ?? "span"}>${sign} ${line}<//>`;

const Changes = ({ title, before, after, onClose }) =>
  html`<${Report} title=${title} wide onClose=${onClose}>
    ${differences(before, after).map(
      (at) => html`<div class="field" role="group" aria-label=${at.join(".")}>
        ${at.join(".")}
        <pre class="output diff" tabindex="0">${changedLines(linesOf(valueAt(before, at)), linesOf(valueAt(after, at))).map(Line)}</pre>
      </div>`,
    )}
  <//>`;

function List({ agent, open, restart }) {
  const target = path`/v1/agents/${agent.id}/revisions`;
  const [page, pager] = usePages(target);
  const { dirty } = useForm();

  async function showChanges({ revision, agent: after }) {
    const next = page.data.revisions.find((each) => each.revision === revision - 1);
    const older = next ?? (revision > 1 && (await api.get(`${target}?limit=1&cursor=${page.data.nextCursor}`)).revisions[0]);
    open(Changes, { title: `What revision ${revision} changed`, before: older?.agent ?? {}, after });
  }
  async function restore({ revision }) {
    if (dirty) throw new Error("Save or discard your changes first.");
    const consequence = "New runs use it at once. The present revision stays in the list, and secrets stay as they are.";
    if (!(await confirmed(`Restore revision ${revision}?`, consequence, "Restore", { kind: "primary" }))) return;
    await api.post(`${target}/${revision}/restore`);
    await restart();
    toast(`Revision ${revision} is restored.`);
  }

  const isCurrent = (row) => row.revision === agent.revision;
  const columns = {
    Revision: (row) => html`<${Title}>${row.revision} ${isCurrent(row) && html`<${Badge} tone="ok">Current<//>`}<//>`,
    "Saved by": who,
    When: (row) => html`<${When} at=${row.createdAt} />`,
  };
  const actions = (row) => html`
    <${Button} kind="quiet" icon="eye" label="Changes in revision ${row.revision}" onClick=${() => showChanges(row)} />
    ${!isCurrent(row) &&
    html`<${Button} needs="config:write" kind="quiet" icon="archive-restore" label="Restore revision ${row.revision}"
      onClick=${() => restore(row)} />`}
  `;
  return html`<${Loaded} from=${page}>
    ${({ revisions }) => html`<${Table} label="Revisions" rows=${revisions} columns=${columns} actions=${actions} />${pager}`}
  <//>`;
}

export const Revisions = (props) => html`<${List} key=${props.agent.revision} ...${props} />`;
