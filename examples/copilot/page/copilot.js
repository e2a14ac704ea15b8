// A chat on Skerry's API. The run is all of its state, so a reload only reads the run again.

export async function startCopilot(panel, { url, token, agentId, secrets, tools, afterTool }) {
  const [log, status, form] = panel.children;
  const [input, sendButton] = form.elements;
  let threadId;

  async function request(path, body) {
    const options = { method: body ? "POST" : "GET", body: JSON.stringify(body) };
    const reply = await fetch(url + path, { ...options, headers: { Authorization: `Bearer ${token}` } });
    if (!reply.ok) throw new Error((await reply.json()).error);
    return reply;
  }
  const api = async (path, body) => (await request(path, body)).json();

  function add(className, textContent = "") {
    return log.appendChild(Object.assign(document.createElement("p"), { className, textContent }));
  }

  async function* eventsOf(runId) {
    const reader = (await request(`runs/${runId}/events?after=0`)).body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", read; !(read = await reader.read()).done; ) {
      const lines = (rest + read.value).split("\n");
      rest = lines.pop();
      yield* lines.filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice(6)));
    }
  }

  // Events are read again after a reload, so the run says whether a call still waits.
  async function runTool({ runId, toolCallId, name, input }) {
    const { run } = await api(`runs/${runId}`);
    if (!run.pendingClientCalls?.some((call) => call.toolCallId === toolCallId)) return;
    const outcome = await tools
      .find((tool) => tool.name === name)
      .run(input)
      .then((result) => ({ result }), (error) => ({ error: error.message }));
    await api(`runs/${runId}/tool-results/${toolCallId}`, outcome);
  }

  function ask({ runId, toolCallId, name, input }) {
    const question = add("question", `May I use ${name} with ${JSON.stringify(input)}?`);
    for (const [textContent, decision] of [["Allow", "allow"], ["Deny", "deny"]]) {
      const onclick = () => api(`runs/${runId}/approvals/${toolCallId}`, { decision }).catch(showError);
      question.append(Object.assign(document.createElement("button"), { textContent, onclick }));
    }
    return question;
  }

  async function follow(runId) {
    const questions = new Map();
    let answer = add("assistant");
    for await (const event of eventsOf(runId)) {
      questions.get(event.toolCallId)?.remove();
      if (event.type === "STREAMING_CONTENT") answer.append(event.delta);
      if (event.type === "STEP_RESTARTED") answer.replaceChildren();
      if (event.type === "CLIENT_TOOL_REQUESTED") await runTool(event);
      if (event.type === "TOOL_APPROVAL_REQUIRED") questions.set(event.toolCallId, ask(event));
      if (event.type === "GENERATION_ERROR") throw new Error(event.error);
      if (event.type === "TOOL_CALL_COMPLETED" || event.type === "TOOL_CALL_FAILED") {
        answer = add("assistant");
        await afterTool();
      }
    }
  }

  const showError = (error) => (status.textContent = error.message);

  async function whileBusy(work) {
    [sendButton.disabled, status.textContent] = [true, ""];
    await work().catch(showError);
    sendButton.disabled = false;
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(async () => {
      const clientTools = tools.map(({ run, ...definition }) => definition);
      const message = input.value;
      const run = await api("runs", { agentId, threadId, secrets, clientTools, input: { message } });
      threadId = run.threadId;
      form.reset();
      add("user", message);
      await follow(run.runId);
    });
  };

  await whileBusy(async () => {
    const [latest] = (await api("runs?limit=1")).runs;
    if (!latest) return;
    threadId = latest.threadId;
    const live = latest.status === "running" ? latest.runId : null;
    for (const { role, content, runId } of (await api(`threads/${threadId}/messages`)).messages) {
      if (role === "user" || (role === "assistant" && runId !== live)) add(role, content);
    }
    if (live) await follow(live);
  });
}
