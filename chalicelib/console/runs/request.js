// What one model call sent.
import { withQuery } from "../lib/address.js";
import { html } from "../lib/dom.js";
import { count, pretty } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Button, CopyButton, Loaded, Notice } from "../lib/ui.js";
import { Facts, Output, Report } from "../manage/parts.js";
import { useDialog } from "../manage/records.js";

const ROLES = { user: "User", assistant: "Model", tool: "Tool's result" };

function Message({ role, content, files = [], toolCalls = [] }) {
  const calls = toolCalls.map(({ name, input }) => `[calls ${name} with ${JSON.stringify(input)}]`);
  const lines = [...files.map((name) => `[the file ${name}]`), content, ...calls];
  return html`<${Output} label=${ROLES[role]} value=${lines.filter(Boolean).join("\n")} />`;
}

const Tool = ({ name, description, inputSchema }) =>
  html`<details class="entry">
    <summary><b>${name}</b></summary>
    <div class="stack">
      <p>${description ?? "This tool has changed or gone since."}</p>
      ${inputSchema && html`<${Output} label="Input schema" value=${inputSchema} />`}
    </div>
  </details>`;

function Request({ request }) {
  const { models: [model, ...fallbacks], system, messages, tools, leftOut } = request;
  const facts = {
    Model: model,
    Fallbacks: fallbacks.join(", "),
    Temperature: request.temperature?.toString(),
    Reasoning: request.reasoning,
    "Most output tokens": request.maxOutputTokens,
    "Personal data": request.anonymized && "Masked, as shown here",
  };
  return html`<${Facts} facts=${facts} />
    ${!request.exact &&
    html`<${Notice} tone="warn">Something here has changed since it was sent, as when a file was deleted.<//>`}
    ${leftOut > 0 &&
    html`<${Notice} tone="warn">The model had no room for ${count(leftOut, "older message")} of those below.<//>`}
    <${Output} label="System prompt" value=${system || "(none)"} />
    ${messages.map((message) => html`<${Message} ...${message} />`)}
    <h3>${count(tools.length, "tool")}</h3>
    <div class="entries">${tools.map((tool) => html`<${Tool} ...${tool} />`)}</div>
    <div class="row"><${CopyButton} text=${pretty(request)} label="Copy the request as JSON" /></div>`;
}

function RequestDialog({ runId, step, onClose }) {
  const loaded = useLoad(() => api.get(withQuery(path`/v1/runs/${runId}/request`, { step })));
  return html`<${Report} title="What the model was sent" wide onClose=${onClose}>
    <${Loaded} from=${loaded}>${({ request }) => html`<${Request} request=${request} />`}<//>
  <//>`;
}

/** With no `step`, it shows the call that failed. */
export function RequestButton({ runId, step, children }) {
  const [dialog, open] = useDialog();
  return html`<div class="row">
    <${Button} icon="eye" onClick=${() => open(RequestDialog, { runId, step })}>${children}<//>${dialog}
  </div>`;
}
