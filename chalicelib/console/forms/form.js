// A form holds a draft. Its fields name their place in it, which is also how the server names what is wrong.
import { createContext } from "preact";
import { address } from "../lib/address.js";
import { html, useContext, useEffect, useLayoutEffect, useRef, useState } from "../lib/dom.js";
import { Button, Dialog, Notice, toast } from "../lib/ui.js";
import { keepDraft, mayLeave, useLeaveGuard } from "../lib/unsaved.js";
import { differences, isWithin, mergePatch, unparsedIn, valueAt, withValue } from "./draft.js";
import { keepChanges, withKeptChanges } from "./kept.js";
import { errorInWords, Failure, problemsOf } from "./problems.js";

const Context = createContext();

/** Gives { draft, saved, dirty, problems, readOnly }. */
export const useForm = () => useContext(Context);

/** `name` is a dotted path from the nearest `At`, or a list of keys if one of them may hold a dot. */
export function useField(name = []) {
  const { draft, saved, change, problems, at } = useForm();
  const path = [...at, ...(Array.isArray(name) ? name : name.split("."))];
  const dotted = path.join(".");
  return {
    path,
    value: valueAt(draft, path),
    saved: valueAt(saved, path),
    set: (value) => change(path, value),
    problems: problems.filter((problem) => isWithin(problem, dotted)),
  };
}

export function At({ name, children }) {
  const [form, { path }] = [useForm(), useField(name)];
  return html`<${Context.Provider} value=${{ ...form, at: path }}>${children}<//>`;
}

/**
 * A draft of `value` that is guarded, and kept over a reload under `name`. With no `name` it is neither.
 * `safe` is a ref, true from when the work is being saved or is given up.
 */
function useDraft(value, name, { within, element }) {
  const [key] = useState(name && `${within ?? address().path} ${name}`);
  const [[saved, draft], setBoth] = useState(() => (key ? withKeptChanges(key, value) : [value, value]));
  const dirty = differences(saved, draft).length > 0;
  const [[first, opened]] = useState([saved, draft]);
  const safe = useRef(false);
  const forget = () => key && keepDraft(key, undefined);
  function discard() {
    safe.current = true;
    forget();
    setBoth(([old]) => (old === first ? [value, value] : [old, old]));
  }
  useLeaveGuard(() => Boolean(key) && dirty && !safe.current, discard, { within, element });
  useLayoutEffect(() => void (key && keepChanges(key, saved, draft)), [saved, draft]);
  return { saved, draft, dirty, restored: dirty && draft === opened, safe, setBoth, forget, discard };
}

/**
 * `onSave(draft, patch, before)` may give back the saved record, which becomes the draft.
 * `footer({ busy, dirty, discard })` draws the buttons; with `bar`, they stay in sight.
 * Leaving asks first and a reload keeps the draft, unless the form is `transient`. `name` tells the forms of one
 * address apart, and `within` is the address under which the form stays open, if it has tabs. A `readOnly` form only
 * shows its value. One that `closes` once it is saved takes no input during the save, since that would be lost.
 */
export function Form(props) {
  const { value, onSave, footer, bar, transient, readOnly, closes, name = "form", within, formRef, children } = props;
  const [ownRef, focused] = [useRef(), useRef()];
  const element = formRef ?? ownRef;
  const work = useDraft(value, !transient && !readOnly && name, { within, element });
  const { saved, draft, dirty, safe, setBoth } = work;
  const [failure, setFailure] = useState();
  const [edited, setEdited] = useState([]);
  const [busy, setBusy] = useState(false);
  const problems = problemsOf(failure).filter((problem) => !edited.some((path) => isWithin(problem, path)));
  const unmended = failure && (problems.length > 0 || !problemsOf(failure).length);
  useEffect(() => {
    const lostFocus = () => (document.activeElement === document.body ? focused.current : undefined);
    const focus = () => (element.current?.querySelector("[aria-invalid=true]") ?? lostFocus())?.focus();
    if (failure) requestAnimationFrame(focus); // a tab or an entry may first have to open
  }, [failure]);

  async function submit(event) {
    event.preventDefault();
    if (busy) return;
    setFailure();
    setEdited([]);
    const details = unparsedIn(draft);
    if (details.length) return setFailure({ details });
    focused.current = document.activeElement;
    setBusy((safe.current = true));
    try {
      const result = (await onSave(draft, mergePatch(saved, draft), saved)) ?? draft;
      work.forget();
      const withTypedSince = (latest) =>
        differences(draft, latest).reduce((record, path) => withValue(record, path, valueAt(latest, path)), result);
      setBoth(([, latest]) => [result, withTypedSince(latest)]);
    } catch (error) {
      safe.current = false;
      if (element.current) setFailure(error);
      else toast(`The form that you left has failed. ${errorInWords(error)}`, "error");
    }
    setBusy(false);
  }

  function change(path, changed) {
    safe.current = false;
    setBoth(([old, latest]) => [old, withValue(latest, path, changed)]);
    if (problems.length) setEdited((latest) => [...latest, path.join(".")]);
  }

  const discard = () => (work.discard(), setFailure());
  return html`<form class="form stack" noValidate inert=${Boolean(closes && busy)} ref=${element} onSubmit=${submit}>
    ${work.restored && html`<${Notice} tone="accent">Your unsaved changes are back, except for any secret.<//>`}
    <${Context.Provider} value=${{ draft, saved, dirty, change, problems, failure, readOnly, at: [] }}>${children}<//>
    <div class=${bar ? `savebar ${dirty || unmended ? "pinned" : ""}` : "form-end"}>
      ${unmended && html`<${Failure} error=${failure} problems=${problems} form=${element} />`}
      ${!readOnly && footer?.({ busy, dirty, discard })}
    </div>
  </form>`;
}

export const Submit = ({ busy, children, ...rest }) =>
  html`<${Button} kind="primary" type="submit" aria-busy=${busy} ...${rest}>${children}<//>`;

export const saveButtons = ({ busy, dirty, discard }) =>
  html`<div class="row">
    <${Submit} busy=${busy} disabled=${!dirty}>Save<//>
    ${dirty && html`<${Button} onClick=${discard}>Discard<//><span class="muted small">Unsaved changes</span>`}
  </div>`;

/** Closes once `onSave` has worked. Closing it in any other way asks first, if anything was changed. */
export function FormDialog({ title, verb = "Save", wide, transient, readOnly, value, onSave, onClose, children }) {
  const form = useRef();
  // If it was closed during the save, `onClose` would close the next one.
  const save = async (...edit) => void (await onSave(...edit), form.current && onClose());
  const close = async () => (await mayLeave(form.current)) && onClose();
  const footer = ({ busy }) =>
    html`<footer><${Button} onClick=${close}>Cancel<//><${Submit} busy=${busy}>${verb}<//></footer>`;
  return html`<${Dialog} title=${title} wide=${wide} onClose=${close}>
    <${Form} name="${title} ${value.id ?? ""}" formRef=${form} transient=${transient} value=${value} onSave=${save}
      closes readOnly=${readOnly} footer=${footer}>
      ${children}
    <//>
    ${readOnly && html`<footer><${Button} onClick=${onClose}>Done<//></footer>`}
  <//>`;
}
