// Thumbs under an answer. A thumb down is stored at once, and then asks what was wrong.
import { html, useState } from "../lib/dom.js";
import { Button, toast } from "../lib/ui.js";
import { WORDS } from "./words.js";

const LONGEST_COMMENT = 4000;

/** `onRate({ rating, comment })` stores the feedback, and resolves once `feedback` shows it. */
export function Rating({ feedback, onRate }) {
  const [asking, setAsking] = useState(false);
  async function rate(rating) {
    if (rating !== feedback?.rating) await onRate({ rating });
    setAsking(rating === "down");
  }
  async function comment(event) {
    event.preventDefault();
    const [form, text] = [event.target, event.target.comment.value.trim()];
    try {
      await onRate({ rating: "down", comment: text || undefined });
    } catch (error) {
      return toast(error.message, "error");
    }
    form.previousElementSibling.focus();
    setAsking(false);
    toast(WORDS.thanks);
  }
  const thumb = (rating, label) => html`<${Button} kind="quiet thumb" icon="thumbs-${rating}" label=${label}
    aria-pressed=${feedback?.rating === rating} onClick=${() => rate(rating)} />`;
  return html`${thumb("up", WORDS.helpful)}${thumb("down", WORDS.notHelpful)}
  ${asking &&
  html`<form class="comment" onSubmit=${comment}>
    <input name="comment" aria-label=${WORDS.whatWasWrong} placeholder=${WORDS.whatWasWrong} autocomplete="off"
      maxlength=${LONGEST_COMMENT} defaultValue=${feedback?.comment ?? ""} />
    <${Button} type="submit">${WORDS.sendComment}<//>
  </form>`}`;
}
