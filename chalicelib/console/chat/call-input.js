// A tool call's input, laid out for a person who must judge it. No field is left out.
import { html } from "../lib/dom.js";
import { pretty } from "../lib/format.js";
import { Verbatim } from "../lib/markdown.js";
import { words } from "../manage/parts.js";

const isText = (value) => typeof value === "string";
const labelOf = (name) => (name ? words(name.replace(/(?<=[a-z])[A-Z](?=[a-z])/g, (cap) => ` ${cap.toLowerCase()}`)) : '""');

function Value({ value }) {
  if (Array.isArray(value) && value.length > 0 && value.every(isText)) {
    return html`<ul>${value.map((each) => html`<li><${Verbatim} text=${each} /></li>`)}</ul>`;
  }
  return isText(value) && value ? html`<${Verbatim} text=${value} />` : html`<code>${JSON.stringify(value, null, 2)}</code>`;
}

const Fields = ({ fields }) =>
  html`<dl>
    ${Object.entries(fields).map(([name, value]) => html`<dt>${labelOf(name)}</dt><dd><${Value} value=${value} /></dd>`)}
  </dl>`;

/** Whichever tool it is for, an input with a recipient and a body is a letter. */
const isLetter = ({ to, body }) => Boolean(to) && isText(body);

export function CallInput({ input }) {
  if (!Object.keys(input).length) return html`<p class="muted">It takes no input.</p>`;
  const { to, body, ...headers } = input;
  return html`<div class="call-input" role="group" aria-label=${isLetter(input) ? "Letter" : "Input"}>
      ${isLetter(input)
        ? html`<${Fields} fields=${{ to, ...headers }} /><${Verbatim} text=${body} />`
        : html`<${Fields} fields=${input} />`}
    </div>
    <details><summary class="muted small">As JSON</summary><pre tabindex="0">${pretty(input)}</pre></details>`;
}
