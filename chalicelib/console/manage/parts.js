// The parts that the managing views are made of.
import { Options } from "../forms/fields.js";
import { html, Icon, useRef } from "../lib/dom.js";
import { dateTime, pretty, relativeTime } from "../lib/format.js";
import { Badge, Button, CopyButton, Dialog, Notice } from "../lib/ui.js";
import { inScreenWords } from "../lib/wording.js";

const TONES = {
  ok: ["completed", "passed", "ready", "active", "healthy", "connected"],
  accent: ["running", "working", "queued", "indexing", "syncing", "connecting"],
  warn: ["awaiting_approval", "needs_reauthorization"],
  error: ["error", "failed"],
};

export const words = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");

export const Status = ({ value }) =>
  html`<${Badge} tone=${Object.keys(TONES).find((tone) => TONES[tone].includes(value))}>${words(value)}<//>`;

export const When = ({ at }) => at && html`<time datetime=${at} title=${dateTime(at)}>${relativeTime(at)}</time>`;

/** A row's first cell. */
export const Title = ({ href, about, children }) => html`
  ${href ? html`<a class="title" href=${href}>${children}</a>` : html`<span class="title">${children}</span>`}
  ${about && html`<span class="about clamp">${about}</span>`}
`;

/** What is wrong with a row's record, under its title. */
export const Fault = ({ text }) =>
  html`<span class="fault"><${Icon} name="triangle-alert" />${inScreenWords(text)}</span>`;

/** `columns` draws a row's cell under each heading. On a phone, a row becomes a card. */
export function Table({ label, rows, columns, actions, numeric = [], empty }) {
  if (!rows.length) return empty;
  const kind = (heading) => (numeric.includes(heading) ? "numeric" : undefined);
  return html`<div class="table">
    <table aria-label=${label}>
      <thead>
        <tr>
          ${Object.keys(columns).map((heading) => html`<th class=${kind(heading)}>${heading}</th>`)}
          ${actions && html`<th><span class="unseen">Actions</span></th>`}
        </tr>
      </thead>
      <tbody>
        ${rows.map(
          (row) => html`<tr key=${row.id ?? row.runId}>
            ${Object.entries(columns).map(
              ([heading, cell]) => html`<td data-heading=${heading} class=${kind(heading)}>${cell(row)}</td>`,
            )}
            ${actions && html`<td class="actions"><div>${actions(row)}</div></td>`}
          </tr>`,
        )}
      </tbody>
    </table>
  </div>`;
}

/** `tabs` are titles by key. `marked` are the keys of those that hold a mistake. */
export function Tabs({ tabs, current, onSelect, marked = [], children }) {
  const keys = Object.keys(tabs);
  function step(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move) return;
    const index = (keys.indexOf(current) + move + keys.length) % keys.length;
    event.currentTarget.children[index].focus();
    onSelect(keys[index]);
  }
  return html`
    <div class="tabs" role="tablist" onKeyDown=${step}>
      ${keys.map(
        (key) => html`<button type="button" role="tab" aria-selected=${key === current} onClick=${() => onSelect(key)}
          tabindex=${key === current ? 0 : -1} class=${marked.includes(key) ? "wrong" : ""}>${tabs[key]}</button>`,
      )}
    </div>
    <div class="panel" role="tabpanel" aria-label=${tabs[current]}>${children}</div>
  `;
}

export const Section = ({ title, about, actions, children }) =>
  html`<section class="section stack" aria-label=${title}>
    <header>
      <div><h2>${title}</h2>${about && html`<p class="muted small">${about}</p>`}</div>
      ${actions && html`<div class="row">${actions}</div>`}
    </header>
    ${children}
  </section>`;

/** Values by their names; an empty one is left out. `large` is for a page's main figures. */
export const Facts = ({ facts, large }) =>
  html`<dl class="facts ${large ? "large" : "card"}">
    ${Object.entries(facts).map(([name, value]) => value && html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}
  </dl>`;

/** Something to copy. */
export const Value = ({ label, text, shown = text, children }) =>
  html`<div class="field" role="group" aria-label=${label}>
    ${label}
    <div class="value"><code>${shown}</code>${children}<${CopyButton} text=${text} label="Copy: ${label}" /></div>
  </div>`;

export const SecretOnce = ({ secret }) => html`
  <${Notice} tone="warn">Copy the secret now. It is not shown again.<//>
  <${Value} label="Secret" text=${secret} />
`;

export const Output = ({ label, value }) =>
  html`<div class="field" role="group" aria-label=${label}>${label}<pre class="output" tabindex="0">${pretty(value)}</pre></div>`;

export const Filter = ({ label, onChange, ...options }) =>
  html`<select aria-label=${label} onChange=${(event) => onChange(event.target.value)}>
    <${Options} ...${options} />
  </select>`;

export function FileButton({ onFiles, accept, multiple, ...button }) {
  const input = useRef();
  function chosen() {
    onFiles([...input.current.files]);
    input.current.value = "";
  }
  return html`<${Button} icon="upload" onClick=${() => input.current.click()} ...${button} />
    <input type="file" hidden ref=${input} accept=${accept} multiple=${multiple} onChange=${chosen} />`;
}

/** A dialog with nothing to fill in. */
export const Report = ({ title, wide, onClose, children }) =>
  html`<${Dialog} title=${title} wide=${wide} onClose=${onClose}>
    <div class="stack">${children}</div>
    <footer><${Button} kind="primary" onClick=${onClose}>Done<//></footer>
  <//>`;

export const Warnings = ({ title, warnings, onClose }) =>
  html`<${Report} title=${title} onClose=${onClose}>
    ${warnings.map((warning) => html`<${Notice} tone="warn">${warning}<//>`)}
  <//>`;
