import { Fields, Group, Numeric, Select, Text } from "../forms/fields.js";
import { useField } from "../forms/form.js";
import { Entries, Pairs } from "../forms/lists.js";
import { Translated } from "../forms/translated.js";
import { html } from "../lib/dom.js";
import { Section } from "../manage/parts.js";
import { NamedId } from "./named-by-actions.js";

const TYPES = { inbox: "Inbox", email: "Email", webhook: "Webhook", link: "Link", phone: "Phone" };
const PLACES = {
  email: { name: "address", label: "Email address" },
  phone: { name: "address", label: "Phone number" },
  link: { name: "url", label: "URL" },
  webhook: { name: "url", label: "URL", hint: "Visitors never see it." },
};

function Channel() {
  const { value, set } = useField();
  return html`
    <${Fields}>
      <${Select} name="type" label="Channel" options=${TYPES} onPick=${(type) => set({ type, label: value.label })} />
      ${value.type === "inbox"
        ? html`<${Numeric} name="waitSeconds" label="Seconds to wait" placeholder="300"
            hint="After that, the visitor is told that nobody has come yet." />`
        : html`<${Text} ...${PLACES[value.type]} />`}
      <${Translated} name="label" label="Label" />
    <//>
    ${value.type === "webhook" &&
    html`<${Pairs} name="headers" label="Headers" noun="header" secret
      hint="Stored encrypted. Give them again if the URL or the desk's id changes." />`}
  `;
}

export const Desks = () =>
  html`<${Section} title="Help desks" about="Where a visitor reaches a person. Inbox is a live chat with your staff. Email and webhooks get the transcript.">
    <${Entries} name="assistant.helpDesks" noun="help desk" fresh=${{ channels: [{ type: "email" }] }}
      summary=${(desk) => [desk.name ?? desk.id, desk.channels.map((channel) => TYPES[channel.type]).join(", ")]}>
      ${() => html`
        <${Fields}><${Translated} name="name" label="Name" /><${NamedId} by="helpDeskId" noun="desk" /><//>
        <${Translated} name="description" label="What it handles" />
        <${Group} label="Channels">
          <${Entries} name="channels" noun="channel" ordered fresh=${{ type: "email" }}
            summary=${(channel) => [TYPES[channel.type], channel.address ?? channel.url]}>
            ${() => html`<${Channel} />`}
          <//>
        <//>
      `}
    <//>
  <//>`;
