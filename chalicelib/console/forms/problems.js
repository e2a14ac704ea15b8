// What is wrong with a form, said beside its fields.
import { html, useEffect, useState } from "../lib/dom.js";
import { Notice } from "../lib/ui.js";
import { inScreenWords } from "../lib/wording.js";

const capital = (text) => text[0].toUpperCase() + text.slice(1);
const sentence = (message) => capital(inScreenWords(message)).replace(/(?<![.?!])$/, ".");

/** The last name in a path, as words: `defaultSettings.maxSteps` is "Max steps". */
function subjectOf({ path }) {
  const name = path.split(".").findLast((part) => /\D/.test(part)) ?? "body";
  return name === "body" ? "" : `${capital(name.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`))}: `;
}

/** An error's { path, message } for each field that it concerns. */
export const problemsOf = (error) =>
  error?.code === "id_taken" ? [{ path: "id", message: "This id is taken. Choose another" }] : (error?.details ?? []);

/** An error in one text, for where its fields are not on screen. */
export const errorInWords = (error, problems = problemsOf(error)) =>
  problems.map((problem) => subjectOf(problem) + sentence(problem.message)).join(" ") || error.message;

export const Problems = ({ problems }) =>
  problems.map(({ message }) => html`<span class="problem">${sentence(message)}</span>`);

/** Points to the marked fields of the form in the ref `form`. If none is on screen, it says what is wrong itself. */
export function Failure({ error, problems, form }) {
  const [marked, setMarked] = useState(true);
  useEffect(() => setMarked(Boolean(form.current.querySelector(".problem"))));
  return html`<${Notice}>${problems.length && marked ? "Check the marked fields." : errorInWords(error, problems)}<//>`;
}
