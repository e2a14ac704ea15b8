// Sending a message with its files. A file needs a thread, so a new chat that has files makes its thread first.
import { fileFields } from "../lib/files.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { toast } from "../lib/ui.js";
import { announce } from "./changes.js";

const TITLE_LENGTH = 80;

/** Resolves to the id of the run's thread. */
export async function startRun(agentId, threadId, input) {
  const accepted = await api.post("/v1/runs", { agentId, threadId, input });
  announce(accepted.threadId);
  return accepted.threadId;
}

/** Where a file has been stored is noted on it, so that another try does not store it twice. */
async function attach(chosen, threadId) {
  if (chosen.stored?.threadId === threadId) return chosen.stored.id;
  const { file } = chosen;
  const { attachment } = await api.post("/v1/attachments", { threadId, ...(await fileFields(file)) });
  if (attachment.extractionError && !file.type.startsWith("image/")) {
    toast(`${file.name}: ${attachment.extractionError}`, "error");
  }
  return (chosen.stored = attachment).id;
}

async function sendOn(threadId, agentId, input, files) {
  const attachments = [];
  for (const chosen of files) attachments.push(await attach(chosen, threadId));
  return startRun(agentId, threadId, { ...input, attachments });
}

/** The thread of a new chat whose message has not been accepted, as far as this tab knows. */
let unsent;

/** A thread that has a run stays: the message was accepted, and only the reply was lost. */
async function dropUnsent() {
  const { threadId } = unsent;
  if ((await api.get(path`/v1/runs?threadId=${threadId}&limit=1`)).runs.length) return;
  await api.remove(path`/v1/threads/${threadId}`);
  unsent = undefined;
  await api.post(path`/v1/threads/${threadId}/erase`);
}

/** With no `threadId` it starts a thread. Resolves to the thread's id. */
export async function sendMessage(agentId, threadId, input, files) {
  if (threadId) return sendOn(threadId, agentId, input, files);
  if (unsent && unsent.messageId !== input.messageId) {
    await dropUnsent().catch(() => {});
    unsent = undefined;
  }
  if (files.length && !unsent) {
    const title = [...(input.message.trim().split("\n")[0] || files[0].file.name)].slice(0, TITLE_LENGTH).join("");
    const { thread } = await api.post("/v1/threads", { title, modeId: agentId });
    unsent = { threadId: thread.id, messageId: input.messageId };
  }
  try {
    const started = await sendOn(unsent?.threadId, agentId, input, files);
    unsent = undefined;
    return started;
  } catch (error) {
    if (unsent) await dropUnsent().catch(() => {}); // if the server is lost, the next try uses the thread or drops it
    throw error;
  }
}
