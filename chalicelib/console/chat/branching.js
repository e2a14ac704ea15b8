// Going back in a conversation: editing a message, regenerating its answer, and forking.
import { onward } from "../lib/address.js";
import { count } from "../lib/format.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { confirmed, toast } from "../lib/ui.js";
import { chatAddress } from "./addresses.js";
import { announce } from "./changes.js";

const TITLE_LENGTH = 990;

/** Asks first if more is at stake than one answer. */
function mayReplace([turn, ...later]) {
  const calls = [turn, ...later].flatMap((each) => each.calls);
  const ran = calls.filter((call) => [undefined, "done", "may_have_happened"].includes(call.state));
  if (!later.length && !ran.length) return true;
  const lists = { "Not undone, and the agent may do it again": [...new Set(ran.map((call) => call.name))] };
  const going = later.length ? `This answer and ${count(later.length, "later message")} leave` : "This answer leaves";
  const consequence = `${going} the conversation. The runs can still be read under Runs.`;
  return confirmed("Answer again from here?", consequence, "Answer again", { lists, kind: "primary" });
}

/** Sends `message` in the place of the first of these turns and all the others. Resolves to whether it did. */
export async function replace(thread, turns, message) {
  if (!(await mayReplace(turns))) return false;
  const [{ messageId, attachments }] = turns;
  const input = { message, attachments: attachments.filter((file) => file.fileName).map((file) => file.id) };
  await api.post("/v1/runs", { agentId: thread.modeId, threadId: thread.id, replaceFrom: messageId, input });
  announce(thread.id);
  return true;
}

/** Opens a copy of the thread without the `later` turns. */
export async function fork(thread, later) {
  const beforeMessageId = later.find((turn) => turn.messageId)?.messageId;
  const go = onward();
  const { thread: copy } = await api.post(path`/v1/threads/${thread.id}/fork`, { beforeMessageId });
  go(chatAddress(copy.id));
  toast("The fork is made. The original is unchanged.");
  await api.patch(path`/v1/threads/${copy.id}`, { title: `${[...copy.title].slice(0, TITLE_LENGTH).join("")} (fork)` });
  announce(copy.id);
}
