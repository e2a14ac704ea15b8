// Adding a file to a base, or putting it in a document's place.
import { fileFields } from "../lib/files.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";

const POLL_MS = 500;

/** Whether a site's sync made the document, and would undo a change to it. */
export const isPage = (document) => /^src_\w+ http/.test(document.externalId ?? "");

const newExternalId = () => `upload-${crypto.getRandomValues(new Uint32Array(3)).join("-")}`;

/** The document that a file of this name corrects, if any. */
export function namesake(documents, name) {
  const same = documents.filter((each) => each.fileName === name && !isPage(each));
  if (same.length > 1) throw new Error("Several documents have this name. Use Replace beside the one that you mean.");
  return same[0];
}

/** Resolves to the new document. It takes over the group, description and metadata of the `old` one. */
export async function upload(target, file, old = {}) {
  const { description, metadata, groupId, sourceUrl, externalId = newExternalId() } = old;
  const fields = { description, metadata, groupId, sourceUrl, externalId, ...(await fileFields(file)) };
  let { document } = await api.post(target, fields);
  if (!old.id || document.id === old.id) return document;
  // The server swaps only documents that have an external id. This one goes once its successor can be searched.
  while (document.status === "indexing") {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    ({ document } = await api.get(target + path`/${document.id}`));
  }
  await api.remove(target + path`/${document.status === "ready" ? old.id : document.id}`);
  if (document.status !== "ready") throw new Error(document.error);
  return document;
}
