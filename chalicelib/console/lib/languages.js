// Text that may be written in several languages, as { en: "…", it: "…" }.

export const isTranslated = (text) => Boolean(text) && typeof text === "object";

const primary = (tag) => tag.toLowerCase().split(/[-_]/)[0];

/** The first of the `wanted` languages that is among `tags`, else English, else the first tag. */
export const nearestLanguage = (tags, wanted) =>
  [...wanted, "en"].map((one) => one && tags.find((tag) => primary(tag) === primary(one))).find(Boolean) ?? tags[0];

export const inLanguage = (text, wanted = []) =>
  isTranslated(text) ? text[nearestLanguage(Object.keys(text), wanted)] : text;
