// Holds one conversation through the AI SDK's OpenAI provider, allows all that it is asked, and prints the answers.
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, jsonSchema, stepCountIs, streamText, tool } from "ai";

const { baseURL, apiKey, agentId, api, streamed, questions } = JSON.parse(process.argv[2]);
const provider = createOpenAI({ baseURL, apiKey });
const model = api === "chat" ? provider.chat(agentId) : provider(agentId);
const inputSchema = jsonSchema({ type: "object", properties: { shape: { type: "string" } } });
const tools = { draw: tool({ description: "Draws.", inputSchema, execute: ({ shape }) => `a ${shape}` }) };
const messages = [];

async function answer() {
  const options = { model, messages, tools, stopWhen: stepCountIs(5) };
  const result = streamed ? streamText(options) : await generateText(options);
  messages.push(...(await result.responseMessages));
  const asked = (await result.content).filter((part) => part.type === "tool-approval-request");
  if (!asked.length) return result.text;
  const allow = ({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved: true, providerExecuted: true });
  messages.push({ role: "tool", content: asked.map(allow) });
  return answer();
}

for (const content of questions) {
  messages.push({ role: "user", content });
  console.log(await answer());
}
