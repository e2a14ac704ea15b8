// A page with one chat. Each line of its input is a command, and each line of its output is what the page then holds.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";
import * as ai from "ai";

const [protocol, url, id, headers] = [...process.argv.slice(2, 5), JSON.parse(process.argv[5])];
const tools = [{ name: "draw", description: "Draws.", parameters: { type: "object" } }];
const drawn = [];
const draw = (input) => (drawn.push(input), "drawn");
const say = (value) => console.log(JSON.stringify(value));

function useChat() {
  const state = {
    status: "ready",
    messages: [],
    pushMessage: (message) => state.replaceMessage(state.messages.length, message),
    popMessage: () => state.messages.pop(),
    replaceMessage(place, message) {
      state.messages[place] = structuredClone(message);
      if (message.role === "assistant" && message.parts.at(-1)?.text) say("text");
    },
    snapshot: structuredClone,
  };
  const clientTools = tools.map(({ parameters, ...tool }) => ({ ...tool, inputSchema: parameters }));
  const transport = new ai.DefaultChatTransport({ api: url, headers, body: { clientTools } });
  const calls = [];
  const chat = new ai.AbstractChat({ id, state, transport, onToolCall: ({ toolCall }) => void calls.push(toolCall) });
  const parts = () => chat.messages.flatMap((message) => message.parts);
  return {
    send: (text) => chat.sendMessage({ text }),
    edit: (text) => chat.sendMessage({ text, messageId: chat.messages[0].id }),
    regenerate: () => chat.regenerate(),
    resume: () => chat.resumeStream(),
    async answer(approved) {
      for (const { toolCallId, input } of calls.splice(0)) {
        await chat.addToolOutput({ tool: "draw", toolCallId, output: draw(input) });
      }
      for (const part of parts().filter((each) => each.state === "approval-requested")) {
        await chat.addToolApprovalResponse({ id: part.approval.id, approved });
      }
      await chat.sendMessage();
    },
    shown: () => ({
      error: chat.error?.message,
      texts: parts().filter((part) => part.type === "text").map((part) => part.text),
      thinking: parts().filter((part) => part.type === "reasoning").map((part) => part.text),
      calls: parts().filter(ai.isToolUIPart).map((part) => [ai.getToolName(part), part.state.startsWith("output-")]),
      approvals: parts().filter((part) => part.state === "approval-requested").length,
    }),
  };
}

function httpAgent() {
  const agent = new HttpAgent({ url, headers, threadId: id });
  const from = (...roles) => agent.messages.filter((message) => roles.includes(message.role));
  const calls = () => from("assistant").flatMap((message) => message.toolCalls ?? []);
  const hasResult = (call) => from("tool").some((message) => message.toolCallId === call.id);
  let error;
  async function run(resume) {
    error = undefined;
    const subscriber = {
      onTextMessageContentEvent: () => say("text"),
      onRunErrorEvent: ({ event }) => void (error = event.message),
    };
    await agent.runAgent({ tools, resume }, subscriber).catch((cause) => (error = cause.message));
  }
  const runOn = (messages) => (agent.setMessages(messages), run());
  return {
    send: (content) => runOn([...agent.messages, { id: crypto.randomUUID(), role: "user", content }]),
    edit: (content) => runOn([{ ...agent.messages[0], content }]),
    regenerate: () => runOn(agent.messages.slice(0, agent.messages.indexOf(from("user").at(-1)) + 1)),
    resume: () => run(),
    answer(approved) {
      for (const call of calls().filter((each) => each.function.name === "draw" && !hasResult(each))) {
        const content = draw(JSON.parse(call.function.arguments));
        agent.addMessage({ id: crypto.randomUUID(), role: "tool", toolCallId: call.id, content });
      }
      const asked = agent.pendingInterrupts;
      return run(asked.map(({ id }) => ({ interruptId: id, status: "resolved", payload: { approved } })));
    },
    shown: () => ({
      error,
      texts: from("user", "assistant").map((message) => message.content).filter(Boolean),
      thinking: from("reasoning").map((message) => message.content),
      calls: calls().map((call) => [call.function.name, hasResult(call)]),
      approvals: agent.pendingInterrupts.length,
    }),
  };
}

const page = protocol === "ai-sdk" ? useChat() : httpAgent();
for await (const line of createInterface(process.stdin)) {
  const [command, ...given] = JSON.parse(line);
  await page[command](...given);
  say({ ...page.shown(), drawn });
}
