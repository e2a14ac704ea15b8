// Into the trash, out of it, and gone for good. What asks first resolves to whether it was done.
import { count } from "../lib/format.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { confirmed, toast } from "../lib/ui.js";
import { announce } from "./changes.js";
import { dropDraft } from "./draft.js";

const GOES_ON = "Its run goes on in the trash, and can still use its tools. To end it, press Stop or erase the thread.";
const VISITOR_LOSES = "The visitor's chat will be empty until you restore it.";

export async function trash(thread, working) {
  const warning = [working && GOES_ON, thread.visitorId && VISITOR_LOSES].filter(Boolean).join(" ");
  const title = working ? "This thread is still at work" : "This is a visitor's thread";
  if (warning && !(await confirmed(title, warning, "Move to trash"))) return false;
  await api.remove(path`/v1/threads/${thread.id}`);
  announce(thread.id);
  toast(working ? "Moved to the trash. Its run goes on." : "Moved to the trash.");
  return true;
}

export async function restore({ id }) {
  await api.post(path`/v1/threads/${id}/restore`);
  announce(id);
  toast("Restored.");
  return true;
}

export async function erase({ id, title }) {
  const consequence = "It is erased for good, with its messages, runs and files. A run that is at work is stopped.";
  if (!(await confirmed(`Erase “${title}”?`, consequence, "Erase"))) return false;
  await api.post(path`/v1/threads/${id}/erase`);
  dropDraft(id);
  announce(id);
  toast("Erased.");
  return true;
}

export async function emptyTrash() {
  const consequence = "All its threads are erased for good, with their messages, runs and files. Protected threads stay.";
  if (!(await confirmed("Empty the trash?", consequence, "Erase"))) return false;
  const { deletedCount, protectedCount } = await api.post("/v1/threads/trash/empty");
  toast(`Erased ${count(deletedCount, "thread")}.${protectedCount ? ` Kept ${protectedCount} protected.` : ""}`);
  announce();
  return true;
}
