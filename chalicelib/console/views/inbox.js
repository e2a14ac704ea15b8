// #/inbox and #/inbox/THREAD_ID.
import { Conversation } from "../inbox/conversation.js";
import { Queue } from "../inbox/queue.js";
import { html } from "../lib/dom.js";
import { Empty } from "../lib/ui.js";

export default function Inbox({ parts: [id] }) {
  return html`<div class="chat inbox ${id ? "" : "listing"}">
    <${Queue} current=${id} />
    ${id
      ? html`<${Conversation} key=${id} id=${id} />`
      : html`<${Empty} icon="life-buoy" title="Choose a conversation">
          A visitor shows here when they ask for a help desk that has the channel Inbox.
        <//>`}
  </div>`;
}
