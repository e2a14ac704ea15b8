// One route.
import { html, useState } from "../lib/dom.js";
import { Markdown } from "../lib/markdown.js";
import { Badge, CopyButton } from "../lib/ui.js";
import { example, Field, Fields } from "./schema.js";

const JSON_TYPE = "application/json";
const TONES = { GET: "accent", POST: "ok", PUT: "warn", PATCH: "warn", DELETE: "error" };
const HEADERS = {
  token: "Authorization: Bearer $SKERRY_API_TOKEN",
  relay: "x-relay-auth: $SKERRY_RELAY_SECRET",
  visitor: "Authorization: Bearer $VISITOR_TOKEN",
};

function curl({ method, path, requestBody }, schemes, { servers, components }) {
  const body = requestBody?.content[JSON_TYPE]?.schema;
  const lines = [
    `curl ${method === "GET" ? "" : `-X ${method} `}'${servers[0].url}${path.replace(/{(\w+)}/g, "<$1>")}'`,
    schemes.length > 0 && `-H "${HEADERS[schemes[0]]}"`,
    requestBody && (body ? `-d '${JSON.stringify(example(body, components.schemas))}'` : "--data-binary @FILE"),
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}

/** An event stream is shown by what the data of its frames can be. */
function Content({ content = {}, ...rest }) {
  return Object.entries(content).map(([type, { schema }]) => {
    const shown = schema?.properties?.data?.contentSchema ?? schema;
    return html`${type !== JSON_TYPE && html`<p><code>${type}</code></p>`}
    ${shown && html`<${Fields} schema=${shown} ...${rest} />`}`;
  });
}

function Detail({ operation, api }) {
  const { description, parameters, requestBody, responses, security } = operation;
  const [named, schemes] = [api.components.schemas, security.flatMap(Object.keys)];
  const credentials = schemes.map((scheme) => api.components.securitySchemes[scheme].description);
  const command = curl(operation, schemes, api);
  return html`<div class="stack">
    ${description && html`<${Markdown} text=${description} />`}
    <div class="command"><pre tabindex="0">${command}</pre><${CopyButton} text=${command} label="Copy command" /></div>
    ${credentials.length > 0 && html`<p class="muted small">Credential: ${credentials.join(" Or: ")}</p>`}
    ${parameters.length > 0 &&
    html`<h3>Parameters</h3>
      <ul class="fields">
        ${parameters.map(
          ({ name, required, schema, description, in: place }) => html`<${Field} required=${required} named=${named}
            name=${place === "query" ? `?${name}` : name} schema=${{ description, ...schema }} />`,
        )}
      </ul>`}
    ${requestBody && html`<h3>Body</h3><${Content} ...${requestBody} named=${named} />`}
    ${Object.entries(responses).map(
      ([status, { content }]) => html`<h3>${status === "default" ? "Errors" : `Reply ${status}`}</h3>
        <${Content} content=${content} named=${named} reply />`,
    )}
  </div>`;
}

export function Operation({ operation, api }) {
  const { operationId, method, path, summary } = operation;
  const [open, setOpen] = useState(location.hash === `#${operationId}`);
  function toggled({ currentTarget }) {
    setOpen(currentTarget.open);
    if (currentTarget.open) history.replaceState(null, "", `#${operationId}`);
  }
  return html`<details class="operation" id=${operationId} open=${open} onToggle=${toggled}>
    <summary>
      <${Badge} tone=${TONES[method]}>${method}<//> <code>${path}</code> <span class="muted">${summary}</span>
    </summary>
    ${open && html`<${Detail} operation=${operation} api=${api} />`}
  </details>`;
}
