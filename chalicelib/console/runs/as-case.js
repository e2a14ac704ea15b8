import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Button, CopyButton } from "../lib/ui.js";
import { Report, Value } from "../manage/parts.js";
import { useDialog } from "../manage/records.js";

const AsCase = ({ runId, yaml, onClose }) =>
  html`<${Report} title="This run as an eval's case" wide onClose=${onClose}>
    <p>Read it for private data, and say under <code>expect</code> what a good answer has.</p>
    <pre class="output" tabindex="0">${yaml}</pre>
    <div class="row"><${CopyButton} text=${yaml} label="Copy the file" /></div>
    <${Value} label="Or add it to a file" text="skerry eval evals/cases.yaml --add ${runId}" />
  <//>`;

export function AsCaseButton({ runId }) {
  const [dialog, open] = useDialog();
  const show = async () => open(AsCase, { runId, ...(await api.get(path`/v1/runs/${runId}/case`)) });
  return html`<${Button} icon="circle-check" onClick=${show}>Make a case<//>${dialog}`;
}
