// Files to and from the server.
import { api } from "./session.js";

const INLINE_BYTES = 2 * 2 ** 20;

/** The fields that name a file in a request: its bytes if it is small, else an upload made ahead. */
export async function fileFields(file) {
  const named = { fileName: file.name, contentType: file.type || undefined };
  if (file.size <= INLINE_BYTES) return { ...named, dataUrl: await dataUrl(file) };
  const { upload } = await api.post("/v1/uploads", { size: file.size });
  const sent = await fetch(upload.url, { method: "PUT", body: file });
  if (!sent.ok) throw new Error(`${file.name} could not be uploaded (${sent.status}). Try again.`);
  return { ...named, uploadId: upload.uploadId };
}

const dataUrl = (file) =>
  new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: () => reject(reader.error) });
    reader.readAsDataURL(file);
  });

export function saveAs(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10000);
}
