// Where a message is written. It stays there until the server has accepted it.
import { html, useLayoutEffect, useRef, useState } from "../lib/dom.js";
import { Button, Notice } from "../lib/ui.js";
import { WORDS } from "./words.js";

const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const touch = matchMedia("(pointer: coarse)");

/**
 * `onSend(text, messageId)` gets the same id when the same message is tried again, so that it runs once. `enclosed`
 * lists what goes with the text, such as files. With any of that, the text may be empty.
 */
export function Composer({ text, setText, enclosed, onSend, onStop, placeholder, maxLength, tools, children, ...rest }) {
  const isEmpty = !text.trim() && !enclosed?.length;
  const [field, attempt] = [useRef(), useRef({})];
  const [{ busy, problem }, setState] = useState({});
  // It appears when a reply comes, and by then the user may be writing in another field.
  const isTyping = () => document.activeElement?.matches("input:read-write, textarea");
  useLayoutEffect(() => {
    field.current.style.height = "auto";
    field.current.style.height = `${field.current.scrollHeight}px`;
    if (text && !isTyping()) field.current.focus();
  }, [text]);
  const refocus = () => void (touch.matches || field.current?.focus());
  useLayoutEffect(() => void (isTyping() || refocus()), []);

  async function submit(event) {
    event.preventDefault();
    if (busy || isEmpty) return;
    const isSame = attempt.current.text === text && attempt.current.enclosed === enclosed;
    if (!isSame) attempt.current = { text, enclosed, id: newId() };
    refocus();
    setState({ busy: true });
    try {
      await onSend(text, attempt.current.id);
      attempt.current = {};
      setText("");
      setState({});
    } catch (error) {
      setState({ problem: error.message });
    }
  }
  const sends = (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && !touch.matches;

  return html`<form class="composer" onSubmit=${submit} ...${rest}>
    ${problem && html`<${Notice}>${problem}<//>`}
    <div class="composer-box">
      ${children}
      <div class="composer-line">
        ${tools}
        <textarea ref=${field} rows="1" aria-label=${WORDS.message} placeholder=${placeholder} maxlength=${maxLength}
          value=${text} readonly=${busy} onInput=${(event) => setText(event.target.value)}
          onKeyDown=${(event) => sends(event) && submit(event)} />
        ${onStop && html`<${Button} icon="square" label="Stop" onClick=${() => (refocus(), onStop())} />`}
        <${Button} kind="primary" type="submit" icon=${busy ? "loader-circle" : "arrow-up"} label=${WORDS.send}
          aria-busy=${busy} disabled=${isEmpty} />
      </div>
    </div>
  </form>`;
}
