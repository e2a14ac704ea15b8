// The API reference, drawn from the OpenAPI document.
import { html, render, root, useEffect, useMemo, useState } from "./lib/dom.js";
import { count } from "./lib/format.js";
import { useLoad } from "./lib/hooks.js";
import { client } from "./lib/http.js";
import { Empty, Loaded } from "./lib/ui.js";
import { Operation } from "./reference/operation.js";
import { choices } from "./reference/schema.js";

const FIRST = ["runs", "agents", "threads"];
const NAMES = { mcp: "MCP", "mcp servers": "MCP servers", openai: "OpenAI" };

const title = (tag) => NAMES[tag] ?? tag[0].toUpperCase() + tag.slice(1);
const anchor = (tag) => tag.replaceAll(" ", "-");
const rank = ({ tags: [tag] }) => (FIRST.includes(tag) ? String(FIRST.indexOf(tag)) : tag);

function searchText({ method, path, summary, tags, parameters, requestBody }, named) {
  const shapes = choices(requestBody?.content["application/json"]?.schema ?? {}, named);
  const fields = shapes.flatMap((shape) => Object.keys(shape.properties ?? {}));
  return [method, path, summary, ...tags, ...parameters.map(({ name }) => name), ...fields].join(" ").toLowerCase();
}

const operationsOf = ({ paths, components }) =>
  Object.entries(paths)
    .flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, operation]) => ({ ...operation, method: method.toUpperCase(), path })),
    )
    .filter(({ method, tags }) => method !== "OPTIONS" && tags[0] !== "console")
    .map((operation) => ({ ...operation, text: searchText(operation, components.schemas) }))
    .sort((one, other) => rank(one).localeCompare(rank(other)));

function Reference({ api }) {
  const [query, setQuery] = useState("");
  const all = useMemo(() => operationsOf(api), [api]);
  const words = query.toLowerCase().split(/\s+/);
  const found = all.filter(({ text }) => words.every((word) => text.includes(word)));
  const groups = [...Map.groupBy(found, ({ tags }) => tags[0])];
  useEffect(() => void document.getElementById(location.hash.slice(1))?.scrollIntoView(), []);
  return html`<div class="reference">
    <aside>
      <a class="home" href="${root}/"><img src="${root}/console/icon.svg" alt="" />Skerry</a>
      <input type="search" aria-label="Search the API" placeholder="Search routes and fields" value=${query}
        onInput=${(event) => setQuery(event.target.value)} />
      <nav aria-label="Groups">${groups.map(([tag]) => html`<a href="#${anchor(tag)}">${title(tag)}</a>`)}</nav>
    </aside>
    <main>
      <h1>API reference</h1>
      <p class="muted">
        <span role="status">${count(found.length, "route")}</span> at <code>${api.servers[0].url}</code>, from
        ${" "}<a href="${root}/v1/openapi.json">openapi.json</a>. <code>skerry token</code> prints the API token.
      </p>
      ${groups.map(
        ([tag, operations]) => html`<section key=${tag} id=${anchor(tag)}>
          <h2>${title(tag)}</h2>
          <div>
            ${operations.map((one) => html`<${Operation} key=${one.operationId} operation=${one} api=${api} />`)}
          </div>
        </section>`,
      )}
      ${!found.length && html`<${Empty} icon="search" title="No route matches">Try a path, a field or fewer words.<//>`}
    </main>
  </div>`;
}

function Page() {
  const loaded = useLoad(() => client(() => ({})).get("/v1/openapi.json"));
  return html`<${Loaded} from=${loaded}>${(api) => html`<${Reference} api=${api} />`}<//>`;
}

document.documentElement.dataset.theme = localStorage["skerry.theme"] ?? "system";
render(html`<${Page} />`, document.getElementById("root"));
