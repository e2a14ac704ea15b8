import { html, Icon, useState } from "../lib/dom.js";
import { fileFields } from "../lib/files.js";
import { count, fileSize } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Loaded, Notice } from "../lib/ui.js";
import { usePages } from "../manage/paging.js";
import { FileButton, Filter, Section, Status, Table, Title, When } from "../manage/parts.js";
import { DeleteButton, usePolling } from "../manage/records.js";

const STATUSES = { indexing: "Indexing", ready: "Ready", failed: "Failed" };
const COLUMNS = {
  Name: (each) => html`<${Title} about=${each.error ?? each.description}>${each.fileName}<//>`,
  Status: (each) => html`<${Status} value=${each.status} />`,
  Size: (each) => fileSize(each.size),
  Added: (each) => html`<${When} at=${each.createdAt} />`,
};

const isIndexing = (each) => each.status === "indexing";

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
        setFailures((others) => [...others, `${file.name} was not added. ${error.message}`]);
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
  const [status, setStatus] = useState("");
  const [page, pager] = usePages(target, { status });
  // New documents come last, so they may be on another page than this.
  const pending = useLoad(async () => (await api.get(`${target}?status=indexing`)).documents.length);
  const reload = async () => (await pending.reload(), page.reload());
  usePolling({ data: page.data, reload }, pending.data > 0 || page.data?.documents.some(isIndexing));

  const actions = (each) => html`<${DeleteButton} name=${each.fileName} consequence="Agents will no longer find it."
    onDelete=${() => api.remove(target + path`/${each.id}`).then(reload)} />`;
  const filter = html`<${Filter} label="Status" none="Any status" options=${STATUSES} value=${status}
    onChange=${setStatus} />`;
  const empty = html`<p class="muted">
    ${status ? "No document has this status." : "No documents yet. Add PDFs, Office files, web pages or text."}
  </p>`;
  return html`<${Section} title="Documents" actions=${filter}
    about=${pending.data > 0 && `Indexing ${count(pending.data, "document")}…`}>
    <${DropZone} target=${target} onAdded=${reload} />
    <${Loaded} from=${page}>
      ${({ documents }) => html`<${Table} label="Documents" rows=${documents} columns=${COLUMNS} actions=${actions}
        numeric=${["Size"]} empty=${empty} />`}
    <//>
    ${pager}
  <//>`;
}
