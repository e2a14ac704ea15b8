// The ways to reach a person.
import { html, Icon, useState } from "../lib/dom.js";
import { Link } from "../lib/markdown.js";
import { Button, Notice } from "../lib/ui.js";
import { WORDS } from "./words.js";

const delivers = (channel) => ["email", "webhook", "inbox"].includes(channel.type);

/** A desk with an inbox answers in the chat, so it needs no contact. */
function ContactForm({ desk, live, onHandOver }) {
  const [{ busy, problem }, setState] = useState({});
  async function submit(event) {
    event.preventDefault();
    const form = event.target;
    setState({ busy: true });
    try {
      await onHandOver({ helpDeskId: desk.helpDeskId, contact: form.contact.value.trim() || undefined });
      form.reset();
      setState({});
    } catch (error) {
      setState({ problem: error.message });
    }
  }
  return html`<form onSubmit=${submit}>
    <label class="field">
      ${live ? WORDS.optionalContact : WORDS.contact}
      <input name="contact" required=${!live} maxlength="300" autocomplete="email" />
    </label>
    <${Button} kind="primary" type="submit" disabled=${busy}>${live ? WORDS.joinQueue : WORDS.handOver}<//>
    ${problem && html`<${Notice}>${problem}<//>`}
  </form>`;
}

function Desk({ channels, onHandOver }) {
  const [desk, direct] = [channels[0], channels.filter((channel) => !delivers(channel))];
  const live = channels.some((channel) => channel.type === "inbox");
  return html`<section class="desk" aria-label=${desk.helpDeskName}>
    <h3><${Icon} name="life-buoy" />${desk.helpDeskName}</h3>
    ${onHandOver && channels.some(delivers) && html`<${ContactForm} desk=${desk} live=${live} onHandOver=${onHandOver} />`}
    ${direct.map(({ label, url, address }) =>
      url
        ? html`<${Link} href=${url}>${label ?? url}<//>`
        : html`<${Link} href="tel:${address}">${label && `${label}: `}${address}<//>`,
    )}
  </section>`;
}

/** With no `onHandOver`, the conversation has been sent already. */
export function Escalation({ escalation, onHandOver }) {
  const channels = (escalation?.channels ?? []).filter((channel) => onHandOver || !delivers(channel));
  return [...new Set(channels.map((channel) => channel.helpDeskId))].map((id) => {
    const own = channels.filter((channel) => channel.helpDeskId === id);
    return html`<${Desk} key=${id} channels=${own} onHandOver=${onHandOver} />`;
  });
}

/** Whether a turn after this one has handed the conversation over, or may have. */
export const handedOverAfter = (runs, index) =>
  runs.slice(index + 1).some((run) => run.handover && run.handover.delivery !== "failed");
