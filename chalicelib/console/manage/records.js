// Reading and changing the server's lists.
import { html, useEffect, useState } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Button, confirmed, toast } from "../lib/ui.js";
import { saveEdit } from "./saving.js";

const POLL_MS = 1500;

export const withQuery = (target, query) =>
  `${target}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;

/** A `useLoad` of the list at `base`, with ways to change it that load it again. */
export function useRecords(base, envelope) {
  const list = useLoad(async () => (await api.get(base))[envelope], [base]);
  const at = (record, rest = "") => `${base}/${encodeURIComponent(record.id)}${rest}`;
  async function reloading(request) {
    const reply = await request;
    await list.reload();
    return reply;
  }
  return {
    ...list,
    at,
    create: (fields) => reloading(api.post(base, fields)),
    change: (record, patch) => reloading(saveEdit(at(record), record, patch)),
    remove: (record) => reloading(api.remove(at(record))),
  };
}

/** Gives { baseUrl } for links that others will use. It need not be the address that the console was opened at. */
export const usePublicAddress = () => useLoad(() => api.get("/app/address"));

/** Loads again a moment after each answer, while `active`. */
export function usePolling({ data, reload }, active) {
  useEffect(() => {
    const timer = active && setTimeout(reload, POLL_MS);
    return () => clearTimeout(timer);
  }, [data, reload, active]);
}

/** Gives the open dialog to draw, and `open(Component, props)`. The component gets an `onClose`. */
export function useDialog() {
  const [shown, setShown] = useState();
  // One dialog's save may have opened the next.
  const close = () => setShown((latest) => (latest === shown ? undefined : latest));
  const dialog = shown && html`<${shown.Component} ...${shown.props} onClose=${close} />`;
  return [dialog, (Component, props) => setShown({ Component, props })];
}

export function DeleteButton({ name, consequence, onDelete, verb = "Delete" }) {
  async function remove() {
    if (!(await confirmed(`${verb} ${name}?`, consequence, verb))) return;
    await onDelete();
    toast(`${name} is gone.`);
  }
  return html`<${Button} kind="quiet" icon="trash-2" label="${verb} ${name}" onClick=${remove} />`;
}

export const EditButton = ({ name, onClick }) =>
  html`<${Button} kind="quiet" icon="pencil" label="Edit ${name}" onClick=${onClick} />`;

export const NewButton = ({ onClick, children }) =>
  html`<${Button} kind="primary" icon="plus" onClick=${onClick}>${children}<//>`;

/** Switches something on or off at the server, and shows what `on` then says. */
export const Switch = ({ label, on, onChange }) =>
  html`<${Button} kind="switch" role="switch" label=${label} aria-checked=${on} onClick=${() => onChange(!on)} />`;
