// Reading and changing the server's lists.
import { Fragment } from "preact";
import { onward, useQuery } from "../lib/address.js";
import { useCurrent } from "../lib/changes.js";
import { html, useEffect, useMemo, useState } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { can } from "../lib/rights.js";
import { api } from "../lib/session.js";
import { Button, confirmed, toast } from "../lib/ui.js";
import { saveEdit } from "./saving.js";

const POLL_MS = 1500;
const WRITE = "config:write";
const NEW = "-"; // no id starts with it

/** A `useLoad` of the list at `base` that keeps itself current, with ways to change it. `kind` is the feed's name for it. */
export function useRecords(base, envelope, kind = envelope) {
  const list = useCurrent([kind], async () => (await api.get(base))[envelope], [base]);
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
export const usePublicAddress = () => useLoad(() => api.get("/v1/auth/info"));

/** Loads again a moment after each answer, while `active`. */
export function usePolling({ data, reload }, active, ms = POLL_MS) {
  useEffect(() => {
    const timer = active && setTimeout(reload, ms);
    return () => clearTimeout(timer);
  }, [data, reload, active]);
}

/**
 * Gives the open dialog to draw, and `open(Component, props)`. The component gets an `onClose`, and the `props` as they
 * were when it opened. What must stay current while it is open goes in `current`.
 */
export function useDialog(current) {
  const [shown, setShown] = useState();
  // One dialog's save may have opened the next.
  const close = () => setShown((latest) => (latest === shown ? undefined : latest));
  const dialog = shown && html`<${shown.Component} ...${shown.props} ...${current} onClose=${close} />`;
  return [dialog, (Component, props) => setShown({ Component, props })];
}

/**
 * Gives the editor of one of `records` to draw, and `edit(record)`, or `edit()` for a new one. The address names it
 * under `name`, so it is open again after a reload. `draw(record, onClose)` gets the record as it was when opened.
 */
export function useEditor(records, draw, name = "edit") {
  const [id, setId] = useQuery(name);
  const find = () => records.find((each) => each.id === id);
  const record = useMemo(() => records && find(), [id, Boolean(records)]);
  const isOpen = record || (records && id === NEW);
  const editor = isOpen && html`<${Fragment} key=${id}>${draw(record, () => setId(""))}<//>`;
  return [editor, (chosen) => setId(chosen?.id ?? NEW)];
}

/**
 * `lists()` may resolve to what depends on the thing or goes with it, as `confirmed` takes it. `next` is where to go,
 * and `within` is as for `onward`.
 */
export function DeleteButton({ name, consequence, lists, onDelete, next, within, verb = "Delete", needs = WRITE }) {
  async function remove() {
    const go = onward(within);
    if (!(await confirmed(`${verb} ${name}?`, consequence, verb, { lists: await lists?.() }))) return;
    await onDelete();
    if (next) go(next, { discard: true });
    toast(`${name} is gone.`);
  }
  return html`<${Button} needs=${needs} kind="quiet" icon="trash-2" label="${verb} ${name}" onClick=${remove} />`;
}

export const EditButton = ({ name, onClick, needs = WRITE }) =>
  html`<${Button} needs=${needs} kind="quiet" icon="pencil" label="Edit ${name}" onClick=${onClick} />`;

/** For an editor that takes `editing`, which a caller who may not change the record still opens to read it. */
export const OpenButton = ({ name, onClick }) =>
  can(WRITE)
    ? html`<${EditButton} name=${name} onClick=${onClick} />`
    : html`<${Button} kind="quiet" icon="eye" label="Read ${name}" onClick=${onClick} />`;

/** The `title` and `readOnly` of the `FormDialog` for a record, or for a new one. */
export const editing = (noun, record) =>
  ({ title: `${can(WRITE) ? (record ? "Edit" : "New") : "Read"} ${noun}`, readOnly: !can(WRITE) });

export const NewButton = ({ onClick, children }) =>
  html`<${Button} needs=${WRITE} kind="primary" icon="plus" onClick=${onClick}>${children}<//>`;

/** Switches something on or off at the server, and shows what `on` then says. */
export const Switch = ({ label, on, onChange }) =>
  html`<${Button} kind="switch" role="switch" label=${label} aria-checked=${on} disabled=${!can(WRITE)}
    onClick=${() => onChange(!on)} />`;
