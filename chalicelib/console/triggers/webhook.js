// How another service calls a webhook trigger.
import { html } from "../lib/dom.js";
import { Loaded } from "../lib/ui.js";
import { Report, SecretOnce, Value } from "../manage/parts.js";
import { usePublicAddress } from "../manage/records.js";

const exampleCall = (url, secret) => String.raw`SECRET='${secret}'
BODY='{"hello": "world"}'
SIGNATURE=$(printf %s "$BODY" | openssl dgst -sha256 -hmac "$SECRET" | sed 's/.* //')
curl '${url}' -H 'Content-Type: application/json' -H "X-Webhook-Signature: $SIGNATURE" -d "$BODY"`;

/** `secret` is known only just after it was made. */
export const Webhook = ({ trigger, secret, onClose }) =>
  html`<${Report} title="The webhook of ${trigger.name}" wide onClose=${onClose}>
    ${secret && html`<${SecretOnce} secret=${secret} />`}
    <${Loaded} from=${usePublicAddress()}>
      ${({ baseUrl }) => html`
        <${Value} label="URL" text=${baseUrl + trigger.webhookPath} />
        <${Value} label="Example call" text=${exampleCall(baseUrl + trigger.webhookPath, secret ?? "the secret")} />
      `}
    <//>
    <p class="muted small">
      A caller sends the hex HMAC-SHA256 of the body in X-Webhook-Signature. GitHub's own signature works too.
    </p>
  <//>`;
