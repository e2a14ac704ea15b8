import { html, useLayoutEffect, useRef } from "../lib/dom.js";

const NEAR_THE_END = 60;

/** Stays at its end as it grows, unless the reader has scrolled up. Another turn takes them back there. */
export function Transcript({ turns, busy, children }) {
  const [box, pinned, lastTop] = [useRef(), useRef(true), useRef(0)];
  const keepUp = () => pinned.current && turns > 0 && box.current?.scrollTo(0, box.current.scrollHeight);
  useLayoutEffect(() => {
    pinned.current = true;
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
  return html`<div class="transcript" ref=${box} tabindex="0" onScroll=${scrolled} onClick=${opened}>
    <div role="log" aria-label="Conversation" aria-busy=${busy}>${children}</div>
  </div>`;
}
