// A form holds a draft. Its fields name their place in it, which is also how the server names what is wrong.
import { createContext } from "preact";
import { html, useContext, useEffect, useRef, useState } from "../lib/dom.js";
import { Button, confirmed, Dialog, Notice } from "../lib/ui.js";
import { isWithin, mergePatch, unparsedIn, valueAt, withValue } from "./draft.js";

const Context = createContext();

/** Gives { draft, dirty, problems }. */
export const useForm = () => useContext(Context);

/** `name` is a dotted path from the nearest `At`, or a list of keys if one of them may hold a dot. */
export function useField(name = []) {
  const { draft, change, problems, at } = useForm();
  const path = [...at, ...(Array.isArray(name) ? name : name.split("."))];
  const dotted = path.join(".");
  return {
    path,
    value: valueAt(draft, path),
    set: (value) => change(path, value),
    problems: problems.filter((problem) => isWithin(problem, dotted)),
  };
}

export function At({ name, children }) {
  const [form, { path }] = [useForm(), useField(name)];
  return html`<${Context.Provider} value=${{ ...form, at: path }}>${children}<//>`;
}

function useLeaveGuard(active) {
  useEffect(() => {
    if (!active) return;
    const listening = new AbortController();
    async function ask(event) {
      const link = event.target.closest("a[href^='#/']");
      if (!link) return;
      event.preventDefault();
      if (await confirmed("Leave without saving?", "Your changes will be lost.", "Leave")) location.hash = link.hash;
    }
    addEventListener("click", ask, { signal: listening.signal });
    addEventListener("beforeunload", (event) => event.preventDefault(), { signal: listening.signal });
    return () => listening.abort();
  }, [active]);
}

/**
 * `onSave(draft, patch, before)` may give back the saved record, which becomes the draft.
 * `footer({ busy, dirty, discard })` draws the buttons; with `bar`, they stay in sight and leaving asks first.
 */
export function Form({ value, onSave, footer, bar, children }) {
  const [saved, setSaved] = useState(value);
  const [draft, setDraft] = useState(value);
  const [failure, setFailure] = useState();
  const [edited, setEdited] = useState([]);
  const [busy, setBusy] = useState(false);
  const element = useRef();
  const patch = mergePatch(saved, draft);
  const dirty = Object.keys(patch).length > 0;
  const problems = (failure?.details ?? []).filter((problem) => !edited.some((path) => isWithin(problem, path)));
  const unmended = failure && (problems.length > 0 || !failure.details?.length);
  useLeaveGuard(bar && dirty);
  useEffect(() => {
    // A tab or an entry may first have to open.
    if (failure) requestAnimationFrame(() => element.current?.querySelector("[aria-invalid=true]")?.focus());
  }, [failure]);

  async function submit(event) {
    event.preventDefault();
    if (busy) return;
    setFailure();
    setEdited([]);
    const details = unparsedIn(draft);
    if (details.length) return setFailure({ message: `${details[0].path}: ${details[0].message}`, details });
    setBusy(true);
    try {
      const result = (await onSave(draft, patch, saved)) ?? draft;
      setSaved(result);
      setDraft((latest) => (latest === draft ? result : latest));
    } catch (error) {
      setFailure(error);
    }
    setBusy(false);
  }

  function change(path, changed) {
    setDraft((latest) => withValue(latest, path, changed));
    if (problems.length) setEdited((latest) => [...latest, path.join(".")]);
  }

  const discard = () => (setDraft(saved), setFailure());
  return html`<form class="form stack" noValidate ref=${element} onSubmit=${submit}>
    <${Context.Provider} value=${{ draft, dirty, change, problems, failure, at: [] }}>${children}<//>
    <div class=${bar ? `savebar ${dirty || unmended ? "pinned" : ""}` : "form-end"}>
      ${unmended && html`<${Notice}>${failure.message}<//>`}
      ${footer?.({ busy, dirty, discard })}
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

/** Closes once `onSave` has worked. */
export function FormDialog({ title, verb = "Save", wide, value, onSave, onClose, children }) {
  const save = async (draft, patch) => void (await onSave(draft, patch), onClose());
  const footer = ({ busy }) =>
    html`<footer><${Button} onClick=${onClose}>Cancel<//><${Submit} busy=${busy}>${verb}<//></footer>`;
  return html`<${Dialog} title=${title} wide=${wide} onClose=${onClose}>
    <${Form} value=${value} onSave=${save} footer=${footer}>${children}<//>
  <//>`;
}
