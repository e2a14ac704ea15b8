// Templates. A value put into html`...` is always text or a property, never markup.
import { h } from "preact";
import htm from "../vendor/htm.js";

export const html = htm.bind(h);
export { render } from "preact";
export * from "../vendor/preact-hooks.js";

/** The server's address, with the stage that API Gateway puts before every path. */
export const root = new URL("../..", import.meta.url).href.replace(/\/$/, "");

export const Icon = ({ name }) =>
  html`<svg class="icon" aria-hidden="true"><use href="${root}/console/vendor/icons.svg#${name}" /></svg>`;
