// The one place where text becomes markup.
import DOMPurify from "../vendor/dompurify.js";
import { Marked } from "../vendor/marked.js";
import { html, useLayoutEffect, useRef } from "./dom.js";

const CITATION = /^\[sources?: *((?:\[[^\][\n]{0,100}\]|[^\][\n]){1,600})\](?!\()/i;

const escape = (text) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

const citation = {
  name: "citation",
  level: "inline",
  tokenizer(text) {
    const [raw, names] = text.match(CITATION) ?? [];
    return raw && { type: "citation", raw, names };
  },
  renderer: ({ raw, names }) => `<cite title="${escape(raw)}">${escape(names)}</cite>`,
};

const marked = new Marked({
  breaks: true,
  extensions: [citation],
  // With no tokens for HTML, it is escaped like any other text.
  tokenizer: { html() {}, tag() {} },
  renderer: {
    // An image would load by itself, and its address can carry data away.
    image: ({ href, text }) => `<a href="${escape(href)}">${escape(text || href)}</a>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
});

const ALLOWED = {
  ALLOWED_TAGS: [
    ..."p br hr a cite em strong del code pre blockquote ul ol li".split(" "),
    ..."h1 h2 h3 h4 h5 h6 table thead tbody tr th td".split(" "),
  ],
  ALLOWED_ATTR: ["href", "title", "start", "align"],
  ADD_URI_SAFE_ATTR: ["start", "align"],
  ALLOWED_URI_REGEXP: /^(?:https?|mailto|tel):/i,
  RETURN_DOM_FRAGMENT: true,
};

/** A link that leaves the page. With an address of any other kind, such as javascript:, it is only text. */
export const Link = ({ href, children, ...rest }) =>
  ALLOWED.ALLOWED_URI_REGEXP.test(href)
    ? html`<a href=${href} target="_blank" rel="noreferrer" ...${rest}>${children}</a>`
    : html`<span ...${rest}>${children}</span>`;

const parsed = (text) => DOMPurify.sanitize(marked.parse(text), ALLOWED);

/** The words of some Markdown without its marks, on one line. */
export const plainText = (text) => parsed(text).textContent.replace(/\s+/g, " ").trim();

/** `[source: name]` is drawn as a citation if `sources` has that name. */
export function Markdown({ text, sources = [] }) {
  const [box, names] = [useRef(), sources.map((source) => source.name)];
  useLayoutEffect(() => {
    const content = parsed(text ?? "");
    for (const link of content.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
    for (const cite of content.querySelectorAll("cite")) {
      const known = (name) => names.includes(name);
      if (!known(cite.textContent) && !cite.textContent.split("; ").every(known)) cite.replaceWith(cite.title);
    }
    box.current.replaceChildren(content);
  }, [text, names.join()]);
  return html`<div class="prose" ref=${box} />`;
}

/** Every character as it was written. Web addresses become links. */
export const Verbatim = ({ text }) =>
  html`<div class="verbatim">
    ${text
      .split(/(https?:\/\/[^\s<>"]*[^\s<>".,;:!?)\]])/)
      .map((piece, index) => (index % 2 ? html`<${Link} href=${piece}>${piece}<//>` : piece))}
  </div>`;
