import { html, useLayoutEffect, useRef } from "../lib/dom.js";
import { WORDS } from "./words.js";

const NEAR_THE_END = 60;

/**
 * Stays at its end as it grows, unless the reader has scrolled up. Another turn takes them back there.
 * After a press in a request for approval it holds still until the run ends, so the next never comes under the pointer.
 */
export function Transcript({ turns, busy, children }) {
  const [box, pinned, lastTop, pressed] = [useRef(), useRef(true), useRef(0), useRef()];
  function keepUp() {
    if (pinned.current && turns > 0 && !pressed.current?.isConnected) box.current?.scrollTo(0, box.current.scrollHeight);
  }
  useLayoutEffect(() => {
    [pinned.current, pressed.current] = [true, undefined];
    const observer = new ResizeObserver(keepUp);
    for (const element of [box.current, box.current.firstChild]) observer.observe(element);
    return () => observer.disconnect();
  }, [turns]);
  function scrolled({ target: { scrollTop, scrollHeight, clientHeight } }) {
    if (scrollHeight - scrollTop - clientHeight < NEAR_THE_END) pinned.current = true;
    else if (scrollTop < lastTop.current) pinned.current = false;
    lastTop.current = scrollTop;
  }
  const opened = (event) => event.target.closest("summary") && !busy && (pinned.current = false);
  return html`<div class="transcript" ref=${box} tabindex="0" onScroll=${scrolled} onClick=${opened}
    onPointerDown=${(event) => (pressed.current = event.target.closest(".approval") ?? pressed.current)}>
    <div role="log" aria-label=${WORDS.conversation} aria-busy=${busy}>${children}</div>
  </div>`;
}
