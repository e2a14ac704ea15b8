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

function sourcesOf(calls, messages, files) {
  const found = calls.flatMap((call) => {
    const answer = messages.find((message) => message.toolCallId === call.id && !message.isError);
    return (answer && READERS.get(call.name)?.(call.input, parsed(answer.content), files)) ?? [];
  });
  return [...new Map(found.filter((source) => source.name).map((source) => [source.name, source])).values()];
}

function turnOf(run, messages, files, documents) {
  const question = messages.find((message) => message.role === "user");
  const calls = messages.flatMap((message) => message.toolCalls ?? []);
  const beside = messages.filter((message) => message.toolCalls).map((message) => message.content);
  const written = calls.filter((call) => call.name === "slate" && ["write", "edit"].includes(call.input.action));
  return {
    run,
    question: question?.content,
    attachments: (question?.attachments ?? []).map((id) => files.get(id) ?? { id }),
    answer: [...(run.route ? [] : beside), run.content].filter(Boolean).join("\n\n"),
    sources: run.route ? run.sources : sourcesOf(calls, messages, files),
    toolNames: [...new Set(calls.map((call) => call.name))],
    documents: documents.filter(
      ({ name, runId }) => runId === run.runId || written.some((call) => call.input.name === name),
    ),
  };
}

export async function loadThread(id) {
  // The runs come first, so that the messages of one that has ended are all there.
  const { runs } = await api.get(path`/v1/runs?threadId=${id}`);
  const [{ thread }, { attachments }, { documents }] = await Promise.all(
    ["", "/attachments", "/documents"].map((rest) => api.get(path`/v1/threads/${id}` + rest)),
  );
  const files = new Map(attachments.map((attachment) => [attachment.id, attachment]));
  const messages = Map.groupBy(thread.messages, (message) => message.runId);
  const byId = new Map(runs.map((run) => [run.runId, run]));
  const inOrder = [...new Set([...messages.keys(), ...[...byId.keys()].reverse()])].filter((runId) => byId.has(runId));
  const turns = inOrder.map((runId) => turnOf(byId.get(runId), messages.get(runId) ?? [], files, documents));
  return { thread, turns, documents };
}
