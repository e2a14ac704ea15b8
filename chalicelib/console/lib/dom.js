// Templates. A value put into html`...` is always text or a property, never markup.
import { h } from "preact";
import htm from "../vendor/htm.js";
import { root } from "./http.js";

export const html = htm.bind(h);
export { root };
export { render } from "preact";
export * from "../vendor/preact-hooks.js";

export const Icon = ({ name }) =>
  html`<svg class="icon" aria-hidden="true"><use href="${root}/console/vendor/icons.svg#${name}" /></svg>`;
