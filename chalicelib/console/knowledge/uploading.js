// Adding a file to a base, or putting it in a document's place.
import { fileFields } from "../lib/files.js";
import { api } from "../lib/session.js";

/** Whether a site's sync made the document, and would undo a change to it. */
export const isPage = (document) => /^src_\w+ http/.test(document.externalId ?? "");

/** The document that a file of this name corrects, if any. */
export function namesake(documents, name) {
  const same = documents.filter((each) => each.fileName === name && !isPage(each));
  if (same.length > 1) throw new Error("Several documents have this name. Use Replace beside the one that you mean.");
  return same[0];
}

/** Resolves to the new document. It takes over the group, description and metadata of the `old` one. */
export async function upload(target, file, old = {}) {
  const { id: documentId, description, metadata, groupId, sourceUrl } = old;
  const fields = { documentId, description, metadata, groupId, sourceUrl, ...(await fileFields(file)) };
  return (await api.post(target, fields)).document;
}
