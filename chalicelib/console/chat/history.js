// A thread's runs, messages, files and documents, put together as turns.
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";

function parsed(text) {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}

const asSource = (hit) => ({ type: "document", name: hit.name, url: hit.sourceUrl });

/** What each tool that reads something has read. Only an assistant's run lists its own sources. */
const READERS = new Map([
  ["search_knowledge", (input, result) => (result.documents ?? []).map(asSource)],
  ["read_source", (input, result) => [asSource(result)]],
  ["read_attachment", (input, result, files) => [asSource({ name: files.get(input.attachment_id)?.fileName })]],
  ["web_browsing", (input, { url = input.url }) => [{ type: "page", name: url, url }]],
]);

function sourcesOf(done, files) {
  const found = done.flatMap((call) => READERS.get(call.name)?.(call.input, parsed(call.result), files) ?? []);
  return [...new Map(found.filter((source) => source.name).map((source) => [source.name, source])).values()];
}

/** Each document that the turn changed, at the version that the turn left it in. */
function documentsOf(done, documents, runId) {
  const saves = done.filter((call) => call.name === "slate" && call.input.action !== "read");
  const versions = saves.map((call) => parsed(call.result));
  return documents.flatMap((latest) => {
    const own = [...versions, ...(latest.runId === runId ? [latest] : [])].filter(({ id }) => id === latest.id);
    const version = Math.max(...own.map((each) => each.version));
    return own.length ? [{ ...latest, version, isLatest: version === latest.version }] : [];
  });
}

/** In the shape of a run's tool steps. */
function callsOf(messages) {
  const results = new Map(messages.map((message) => [message.toolCallId, message]));
  return messages.flatMap(({ toolCalls = [] }) =>
    toolCalls.map(({ id, ...asked }) => {
      const { name, input } = asked.name === "call_found_tool" && asked.input.name ? asked.input : asked;
      const { state, content, isError } = results.get(id) ?? {};
      return { id, kind: "tool", name: String(name), input: input ?? {}, state, [isError ? "error" : "result"]: content };
    }),
  );
}

/** Stands in for the run of a turn that a fork copied, or that a client brought. It has no `runId`. */
const runOf = (replies) => ({
  status: replies.some((reply) => reply.stopped) ? "cancelled" : "completed",
  content: replies.filter((reply) => !reply.toolCalls).map((reply) => reply.content).join("\n\n"),
});

function turnOf(own, messages, files, documents) {
  const asked = messages.find((message) => message.role === "user");
  const replies = messages.filter((message) => message.role === "assistant");
  const [run, calls] = [own ?? runOf(replies), callsOf(messages)];
  const beside = replies.filter((reply) => reply.toolCalls).map((reply) => reply.content);
  const done = calls.filter((call) => call.state === "done");
  return {
    key: run.runId ?? messages[0].id,
    run,
    fromStaff: messages.find((message) => message.role === "staff"),
    messageId: asked?.id,
    // A run's message enters the thread only when its turn comes.
    question: asked?.content ?? (run.input && run.input.message + (run.input.shortened ? "…" : "")),
    attachments: (asked?.attachments ?? []).map((id) => files.get(id) ?? { id }),
    answer: [...(run.route ? [] : beside), run.content].filter(Boolean).join("\n\n"),
    sources: run.route ? run.sources : sourcesOf(done, files),
    calls,
    documents: documentsOf(done, documents, run.runId ?? null),
  };
}

/** Gives [run, messages] for each turn, in order. `runs` are the oldest first, and some have no message yet. */
function inTurns(messages, runs) {
  const groups = [];
  for (const message of messages) {
    const first = groups.at(-1)?.[0];
    const opens = ["user", "staff"].includes(message.role) || first?.role === "staff" || first?.runId !== message.runId;
    if (opens) groups.push([]);
    groups.at(-1).push(message);
  }
  const [byId, spoken] = [new Map(runs.map((run) => [run.runId, run])), new Set(messages.map((each) => each.runId))];
  const turns = groups.map((group) => [byId.get(group[0].runId), group]);
  for (const silent of runs.filter((run) => !spoken.has(run.runId) && !run.replaced)) {
    const later = silent.status === "running" ? -1 : turns.findIndex(([run]) => run?.createdAt > silent.createdAt);
    turns.splice(later < 0 ? turns.length : later, 0, [silent, []]);
  }
  return turns;
}

export async function loadThread(id) {
  const read = (rest) => api.get(path`/v1/threads/${id}` + `${rest}?includeTrashed=true`);
  // The runs come first, so that the messages of one that has ended are all there.
  const { runs } = await api.get(path`/v1/runs?threadId=${id}`);
  const [{ thread }, { attachments }, { documents }] = await Promise.all(["", "/attachments", "/documents"].map(read));
  const files = new Map(attachments.map((attachment) => [attachment.id, attachment]));
  const turns = inTurns(thread.messages, runs.toReversed()).map((turn) => turnOf(...turn, files, documents));
  return { thread, turns, documents };
}
