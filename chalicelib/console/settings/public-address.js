// Where others reach this server, and how the relay that brings them is doing.
import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Loaded } from "../lib/ui.js";
import { Fault, Section, Status, Value, When } from "../manage/parts.js";
import { usePolling } from "../manage/records.js";

const Relay = ({ destination, remotePort, connection: { state, since, lastError } }) => html`
  <p class="row">
    <span>The relay to port ${remotePort} of ${destination}</span><${Status} value=${state} /><${When} at=${since} />
  </p>
  ${lastError && (state === "failed"
    ? html`<${Fault} text=${lastError} />`
    : html`<p class="muted small">Its last error: ${lastError}</p>`)}
`;

export function PublicAddress() {
  const loaded = useLoad(() => api.get("/app/address"));
  usePolling(loaded, Boolean(loaded.data?.relay), 5000);
  return html`<${Section} title="Public address" about="Webhook, visitor and sign-in links begin with it.">
    <${Loaded} from=${loaded}>
      ${({ baseUrl, relay }) => html`<${Value} label="Address" text=${baseUrl} />${relay && html`<${Relay} ...${relay} />`}`}
    <//>
  <//>`;
}
