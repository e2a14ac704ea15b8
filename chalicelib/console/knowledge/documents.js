import { errorInWords } from "../forms/problems.js";
import { useAddress, useQuery, withQuery } from "../lib/address.js";
import { useReloadOn } from "../lib/changes.js";
import { html, Icon, useCallback, useRef, useState } from "../lib/dom.js";
import { count, fileSize } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { can } from "../lib/rights.js";
import { api } from "../lib/session.js";
import { Badge, Loaded, Notice, toast } from "../lib/ui.js";
import { useFilters, usePages } from "../manage/paging.js";
import { FileButton, Filter, Section, Status, Table, Title, When } from "../manage/parts.js";
import { DeleteButton } from "../manage/records.js";
import { Reader } from "./reader.js";
import { isPage, namesake, upload } from "./uploading.js";

const STATUSES = { indexing: "Indexing", ready: "Ready", failed: "Failed" };
const PAGE_RETURNS = "The next sync brings it back, unless you edit the site to leave it out.";
const columns = (linkTo) => ({
  Name: (each) => html`<${Title} href=${linkTo(each)} about=${each.error ?? each.description ?? each.sourceUrl}>
    ${each.fileName}
  <//>`,
  Status: (each) => html`<${Status} value=${each.status} />${" "}
    ${each.status === "ready" && each.error && html`<${Badge} tone="warn">Partly read<//>`}`,
  Size: (each) => fileSize(each.size),
  Updated: (each) => html`<${When} at=${each.updatedAt} />`,
});

/** Gives { send(files, old), waiting, failures }. With no `old`, a file replaces the document that has its name. */
function useUploads(target, onAdded) {
  const [waiting, setWaiting] = useState(0);
  const [failures, setFailures] = useState([]);
  const queue = useRef(Promise.resolve());
  async function sendNow(files, chosen) {
    let documents;
    for (const file of files) {
      try {
        documents ??= chosen ? [] : (await api.get(target)).documents;
        const old = chosen ?? namesake(documents, file.name);
        const added = await upload(target, file, old);
        // Two files of one drop that share a name are not versions of each other.
        documents = documents.filter((each) => each !== old);
        if (old) toast(added.updatedAt === old.updatedAt ? `${file.name} has not changed.` : `Replaced ${old.fileName}.`);
        onAdded();
      } catch (error) {
        setFailures((others) => [...others, `${file.name} was not added. ${errorInWords(error)}`]);
      }
      setWaiting((left) => left - 1);
    }
  }
  function send(files, chosen) {
    setFailures([]);
    setWaiting((left) => left + files.length);
    queue.current = queue.current.then(() => sendNow(files, chosen));
  }
  return { send, waiting, failures };
}

function DropZone({ send, waiting, failures }) {
  const [over, setOver] = useState(false);
  const hover = (on) => (event) => (event.preventDefault(), setOver(on));
  const drop = (event) => (hover(false)(event), send([...event.dataTransfer.files]));
  return html`
    <div class="drop ${over ? "over" : ""}" onDragOver=${hover(true)} onDragLeave=${hover(false)} onDrop=${drop}>
      <${Icon} name="file-text" />
      <span aria-live="polite">${waiting ? `Uploading ${count(waiting, "file")}…` : "Drop files here. One with a document's name replaces it."}</span>
      <${FileButton} multiple onFiles=${send}>Choose files<//>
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

  const uploads = useUploads(target, reload);
  const [opened, setOpened] = useQuery("document");
  const here = useAddress();
  const linkTo = (each) => withQuery(here.path, { ...here.query, document: each.id });

  const actions = (each) => html`
    ${can("config:write") && !isPage(each) &&
    html`<${FileButton} kind="quiet" label="Replace ${each.fileName}" onFiles=${(files) => uploads.send(files, each)} />`}
    <${DeleteButton} name=${each.fileName} consequence=${isPage(each) ? PAGE_RETURNS : "Agents will no longer find it."}
      onDelete=${() => api.remove(target + path`/${each.id}`).then(reload)} />
  `;
  const filter = html`<${Filter} label="Status" none="Any status" options=${STATUSES} value=${status}
    onChange=${(chosen) => setFilters({ status: chosen })} />`;
  const empty = html`<p class="muted">
    ${status
      ? "No document has this status."
      : "No documents yet. Add PDFs, Office, ODT or RTF files, e-books, emails, web pages or text."}
  </p>`;
  return html`<${Section} title="Documents" actions=${filter}
    about=${pending.data > 0 && `Indexing ${count(pending.data, "document")}…`}>
    ${can("config:write") && html`<${DropZone} ...${uploads} />`}
    <${Loaded} from=${page}>
      ${({ documents }) => html`<${Table} label="Documents" rows=${documents} columns=${columns(linkTo)}
        actions=${actions} numeric=${["Size"]} empty=${empty} />`}
    <//>
    ${pager}
    ${opened && html`<${Reader} target=${target + path`/${opened}`} onClose=${() => setOpened("")} />`}
  <//>`;
}
