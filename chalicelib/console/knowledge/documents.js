import { errorInWords } from "../forms/problems.js";
import { useReloadOn } from "../lib/changes.js";
import { html, Icon, useCallback, useState } from "../lib/dom.js";
import { fileFields } from "../lib/files.js";
import { count, fileSize } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { can } from "../lib/rights.js";
import { api } from "../lib/session.js";
import { Loaded, Notice } from "../lib/ui.js";
import { useFilters, usePages } from "../manage/paging.js";
import { FileButton, Filter, Section, Status, Table, Title, When } from "../manage/parts.js";
import { DeleteButton } from "../manage/records.js";

const STATUSES = { indexing: "Indexing", ready: "Ready", failed: "Failed" };
const COLUMNS = {
  Name: (each) => html`<${Title} about=${each.error ?? each.description}>${each.fileName}<//>`,
  Status: (each) => html`<${Status} value=${each.status} />`,
  Size: (each) => fileSize(each.size),
  Added: (each) => html`<${When} at=${each.createdAt} />`,
};

function DropZone({ target, onAdded }) {
  const [over, setOver] = useState(false);
  const [waiting, setWaiting] = useState(0);
  const [failures, setFailures] = useState([]);
  async function upload(files) {
    setFailures([]);
    setWaiting((left) => left + files.length);
    for (const file of files) {
      try {
        await api.post(target, await fileFields(file));
        onAdded();
      } catch (error) {
        setFailures((others) => [...others, `${file.name} was not added. ${errorInWords(error)}`]);
      }
      setWaiting((left) => left - 1);
    }
  }
  const hover = (on) => (event) => (event.preventDefault(), setOver(on));
  const drop = (event) => (hover(false)(event), upload([...event.dataTransfer.files]));
  return html`
    <div class="drop ${over ? "over" : ""}" onDragOver=${hover(true)} onDragLeave=${hover(false)} onDrop=${drop}>
      <${Icon} name="file-text" />
      <span aria-live="polite">${waiting ? `Uploading ${count(waiting, "file")}…` : "Drop files here"}</span>
      <${FileButton} multiple onFiles=${upload}>Choose files<//>
    </div>
    ${failures.map((failure) => html`<${Notice}>${failure}<//>`)}
  `;
}

export function Documents({ base }) {
  const target = `${base}/documents`;
  const [{ status }, setFilters] = useFilters("status");
  const [page, pager] = usePages(target, { status });
  // New documents come last, so they may be on another page than this.
  const pending = useLoad(async () => (await api.get(`${target}?status=indexing`)).documents.length);
  const reload = useCallback(() => Promise.all([pending.reload(), page.reload()]), [page.reload]);
  useReloadOn(reload, (change) => change.kind === "documents");

  const actions = (each) => html`<${DeleteButton} name=${each.fileName} consequence="Agents will no longer find it."
    onDelete=${() => api.remove(target + path`/${each.id}`).then(reload)} />`;
  const filter = html`<${Filter} label="Status" none="Any status" options=${STATUSES} value=${status}
    onChange=${(chosen) => setFilters({ status: chosen })} />`;
  const empty = html`<p class="muted">
    ${status ? "No document has this status." : "No documents yet. Add PDFs, Office, ODT or RTF files, e-books, emails, web pages or text."}
  </p>`;
  return html`<${Section} title="Documents" actions=${filter}
    about=${pending.data > 0 && `Indexing ${count(pending.data, "document")}…`}>
    ${can("config:write") && html`<${DropZone} target=${target} onAdded=${reload} />`}
    <${Loaded} from=${page}>
      ${({ documents }) => html`<${Table} label="Documents" rows=${documents} columns=${COLUMNS} actions=${actions}
        numeric=${["Size"]} empty=${empty} />`}
    <//>
    ${pager}
  <//>`;
}
