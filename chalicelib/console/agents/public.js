import { Check, Fields, Lines, Numeric, Select, Text } from "../forms/fields.js";
import { At } from "../forms/form.js";
import { Secret } from "../forms/secrets.js";
import { LANGUAGES, Translated } from "../forms/translated.js";
import { html, Icon } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { Loaded } from "../lib/ui.js";
import { Section, Value } from "../manage/parts.js";
import { usePublicAddress } from "../manage/records.js";

function addresses(base) {
  const page = `${base}/chat`;
  return html`
    <${Value} label="Chat page" text=${page}>
      <a class="button quiet icon-only" href=${page} target="_blank" aria-label="Open the chat page">
        <${Icon} name="external-link" />
      </a>
    <//>
    <${Value} label="Embed line" text=${`<script src="${base}/embed.js" async></script>`} />
  `;
}

const Addresses = ({ id }) =>
  html`<${Loaded} from=${usePublicAddress()}>${({ baseUrl }) => addresses(baseUrl + path`/v1/public/${id}`)}<//>`;

export const PublicAccess = ({ agent }) =>
  html`<${At} name="assistant">
    <${Section} title="Visitors">
      <${Check} name="public" label="Anyone may chat with it"
        hint="Visitors need no API token. Once this is saved, its chat page and embed line appear here." />
      ${agent.assistant?.public && html`<${Addresses} id=${agent.id} />`}
      <${Fields}>
        <${Lines} name="allowedOrigins" label="Sites that may embed it" placeholder="https://example.com"
          hint="One origin on each line, or * for any." />
        <${Translated} long name="greeting" label="Greeting" hint="Shown before the first message." />
      <//>
      <${Fields}>
        <${Select} name="defaultLanguage" label="Default language" none="Not set" options=${LANGUAGES}
          hint="For a text that is not written in the visitor's language. English if it is not set." />
        <${Text} name="color" label="Colour" placeholder="#0f6b74" hint="Of the chat page and its button, as #rrggbb." />
      <//>
      <${Secret} name="identitySecret" label="Identity secret"
        hint="With it, your site can vouch for its signed-in users. At least 16 characters; stored encrypted." />
      <${Check} name="requireIdentity" label="Only signed-in users" hint="Anyone that your site has not vouched for is refused." />
    <//>
    <${Section} title="Limits">
      <${Fields}>
        <${Numeric} name="dailyTokenBudget" label="Tokens a day" hint="For all visitors together." />
        <${Numeric} name="messagesPerMinute" label="Messages a minute" hint="From one IP address." />
        <${Numeric} name="visitorsPerMinute" label="New visitors a minute" hint="From one IP address." />
      <//>
    <//>
  <//>`;
