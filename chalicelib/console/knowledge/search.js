import { html, useState } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Badge, Button, Loaded, Notice } from "../lib/ui.js";
import { Section } from "../manage/parts.js";

const RETRIEVAL = { hybrid: "by words and meaning", lexical: "by words" };

const Hit = ({ fileName, score, passages }) =>
  html`<article class="card hit" aria-label=${fileName}>
    <div class="row"><h3>${fileName}</h3><${Badge} tone="accent">Score ${score.toFixed(2)}<//></div>
    ${passages.map(({ text, page }) => html`<blockquote>${page && html`<b>Page ${page}: </b>`}${text}</blockquote>`)}
  </article>`;

function Results({ base, asked }) {
  return html`<${Loaded} from=${useLoad(() => api.post(`${base}/search`, asked), [asked])}>
    ${({ documents, retrieval, warning }) => html`
      ${warning && html`<${Notice} tone="warn">${warning}<//>`}
      <p class="muted small" role="status">
        Found ${count(documents.length, "document")} ${RETRIEVAL[retrieval]}.
        ${!documents.length && " Try other words, or wait until indexing has finished."}
      </p>
      ${documents.map((hit) => html`<${Hit} ...${hit} />`)}
    `}
  <//>`;
}

export function Search({ base }) {
  const [asked, setAsked] = useState();
  function submit(event) {
    event.preventDefault();
    setAsked({ query: new FormData(event.target).get("query"), limit: 5 });
  }
  return html`<${Section} title="Try a search">
    <form class="pair" role="search" onSubmit=${submit}>
      <input name="query" type="search" aria-label="Query" placeholder="Ask as a visitor would" required
        onInput=${(event) => event.target.value || setAsked()} />
      <${Button} icon="search" type="submit">Search<//>
    </form>
    ${asked && html`<${Results} base=${base} asked=${asked} />`}
  <//>`;
}
