// The parts that every view is made of.
import { copy } from "./clipboard.js";
import { html, Icon, render, useLayoutEffect, useMemo, useRef, useState } from "./dom.js";
import { can } from "./rights.js";
import { inScreenWords } from "./wording.js";

let toastHolder;

/** Good news goes by itself. An error stays until the user closes it, or clicks anywhere else. */
export function toast(message, kind = "ok") {
  toastHolder?.remove();
  const holder = (toastHolder = document.body.appendChild(document.createElement("div")));
  const [isError, close] = [kind === "error", () => holder.remove()];
  // A popover shows above an open dialog.
  const note = html`<div class="toast ${kind}" role=${isError ? "alert" : "status"} popover=${isError ? "auto" : "manual"}
    onToggle=${(event) => event.newState === "closed" && close()}>
    <span>${inScreenWords(message)}</span>
    ${isError && html`<${Button} kind="quiet small" icon="x" label="Close this message" onClick=${close} />`}
  </div>`;
  render(note, holder);
  holder.firstChild.showPopover();
  if (!isError) setTimeout(close, 3000);
}

/**
 * Busy while its `onClick` works, and shows what that throws. With no children, `label` names it.
 * It is left out for a caller without the permission that it `needs`.
 */
export function Button({ icon, label, needs, kind = "", onClick, disabled, children, ...rest }) {
  const [busy, setBusy] = useState(false);
  async function click(event) {
    if (busy || !onClick) return;
    setBusy(true);
    try {
      await onClick(event);
    } catch (error) {
      toast(error.message, "error");
    }
    setBusy(false);
  }
  if (needs && !can(needs)) return null;
  return html`<button type="button" class="button ${kind} ${children ? "" : "icon-only"}" aria-label=${label}
    title=${label} aria-busy=${busy} disabled=${disabled} onClick=${click} ...${rest}>
    ${icon && html`<${Icon} name=${icon} />`}${children}
  </button>`;
}

export const CopyButton = ({ text, label = "Copy" }) =>
  html`<${Button} kind="quiet" icon="copy" label=${label}
    onClick=${() => copy(text).then(() => toast("Copied."))} />`;

/** `tone` is ok, warn, error or accent. */
export const Badge = ({ tone = "", children }) => html`<span class="badge ${tone}">${children}</span>`;

export const Notice = ({ tone = "error", children }) =>
  html`<div class="notice ${tone}" role=${tone === "error" ? "alert" : "note"}>
    <${Icon} name=${tone === "ok" ? "circle-check" : "triangle-alert"} />
    <div>${[children].flat().map((part) => (typeof part === "string" ? inScreenWords(part) : part))}</div>
  </div>`;

export const Empty = ({ icon, title, action, children }) =>
  html`<div class="empty"><${Icon} name=${icon} /><h2>${title}</h2><p>${children}</p>${action}</div>`;

/** Shows a `useLoad`: its error with a way to retry, a spinner, or what `children(data)` gives. */
export function Loaded({ from, children }) {
  if (from.error) {
    return html`<${Notice}>${from.error.message} <${Button} kind="small" onClick=${from.reload}>Try again<//><//>`;
  }
  if (from.data === undefined) return html`<div class="loading" role="status" aria-label="Loading" />`;
  return children(from.data);
}

export const Page = ({ title, about, back, actions, children }) =>
  html`<div class="page">
    <header>
      <div>
        ${back && html`<a class="back" href=${back.href}><${Icon} name="arrow-left" />${back.title}</a>`}
        <h1>${title}</h1>
        ${about && html`<p class="muted">${about}</p>`}
      </div>
      <div class="row">${actions}</div>
    </header>
    ${children}
  </div>`;

let dialogs = 0;

/** Escape and the close button only call `onClose`, which may keep the dialog open. */
export function Dialog({ title, onClose, wide, children }) {
  const [dialog, heading] = [useRef(), useMemo(() => `dialog-${++dialogs}`, [])];
  useLayoutEffect(() => {
    const [element, opener] = [dialog.current, document.activeElement];
    element.showModal();
    element.querySelector("[autofocus], input:enabled, textarea, select:enabled")?.focus();
    return () => requestAnimationFrame(() => opener?.focus());
  }, []);
  // A browser lets a page refuse Escape only once in a row, and then closes the dialog by itself.
  const reopen = ({ target }) => target.isConnected && (target.showModal(), onClose());
  function escape(event) {
    if (event.type === "keydown" && (event.key !== "Escape" || event.isComposing)) return;
    if (!event.cancelable) return;
    event.preventDefault();
    event.stopPropagation();
    onClose();
  }
  return html`<dialog ref=${dialog} class=${wide ? "wide" : ""} aria-labelledby=${heading} onKeyDown=${escape}
    onCancel=${escape} onClose=${reopen}>
    <header><h2 id=${heading}>${title}</h2><${Button} kind="quiet" icon="x" label="Close" onClick=${onClose} /></header>
    ${children}
  </dialog>`;
}

/** `lists` holds lines under each heading, such as { "Used by": ["The agent Shop"] }. An empty list is left out. */
export const Consequences = ({ lists }) =>
  Object.entries(lists).map(
    ([heading, lines]) => lines.length > 0 && html`<section class="consequences" aria-label=${heading}>
      <h3>${heading}</h3>
      <ul>${lines.map((line) => html`<li>${line}</li>`)}</ul>
    </section>`,
  );

/** Shows the dialog of `draw(close)` outside any view, so that it outlasts one. Resolves to what `close` is given. */
export function showDialog(draw) {
  const holder = document.body.appendChild(document.createElement("div"));
  return new Promise((close) => render(draw(close), holder)).finally(() => {
    render(null, holder);
    holder.remove();
  });
}

/** Resolves to whether the user goes ahead. `lists` names what depends on the thing or goes with it. */
export function confirmed(title, consequence, verb = "Delete", { lists = {}, cancel = "Cancel", kind = "danger" } = {}) {
  return showDialog(
    (answer) => html`<${Dialog} title=${title} onClose=${() => answer(false)}>
      <p>${consequence}</p>
      <${Consequences} lists=${lists} />
      <footer>
        <${Button} autofocus onClick=${() => answer(false)}>${cancel}<//>
        <${Button} kind=${kind} onClick=${() => answer(true)}>${verb}<//>
      </footer>
    <//>`,
  );
}
