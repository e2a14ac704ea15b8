// Files to and from the server.
import { root } from "./dom.js";
import { api } from "./session.js";

const INLINE_BYTES = 2 * 2 ** 20;

/** The fields that name a file in a request: its bytes if it is small, else an upload made ahead. */
export async function fileFields(file) {
  const named = { fileName: file.name, contentType: file.type || undefined };
  if (file.size <= INLINE_BYTES) return { ...named, dataUrl: await dataUrl(file) };
  const { upload } = await api.post("/v1/uploads", { size: file.size });
  // The server names itself by its public address, and the page may only reach the one that it came from.
  const url = upload.url.replace(/^[^?]*(?=\/v1\/uploads\/)/, () => root);
  const sent = await fetch(url, { method: "PUT", body: file }).catch(() => ({ status: "no connection" }));
  if (!sent.ok) throw new Error(`${file.name} could not be uploaded (${sent.status}). Try again.`);
  return { ...named, uploadId: upload.uploadId };
}

const dataUrl = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

export function saveAs(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10000);
}
