// The pre-flight report, and the labelled messages that are replayed to find drift.
import { Prose, Select } from "../forms/fields.js";
import { FormDialog, useField } from "../forms/form.js";
import { Entries } from "../forms/lists.js";
import { html, useState } from "../lib/dom.js";
import { count, number, percent } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { inLanguage } from "../lib/languages.js";
import { can } from "../lib/rights.js";
import { api } from "../lib/session.js";
import { Badge, Button, Empty, Loaded, Notice } from "../lib/ui.js";
import { Facts, Filter, Section, Table } from "../manage/parts.js";
import { DECISIONS } from "./routing.js";

const causes = (failures) =>
  Object.entries(failures).map(([code, times]) => `${code.replaceAll("_", " ")} (${number(times)})`).join(", ");

const SCORES = {
  Threshold: (row) => html`${row.threshold.toFixed(2)} ${row.current && html`<${Badge} tone="accent">Current<//>`}`,
  Decided: (row) => number(row.decided),
  Coverage: (row) => percent(row.coverage),
  Precision: (row) => percent(row.precision),
};

const CHANGES = {
  Message: (change) => change.message,
  Decision: (change) => DECISIONS[change.decision],
  Expected: (change) => String(change.expected ?? "none"),
  Now: (change) => String(change.actual ?? "none"),
};

export const Drift = ({ changes }) => html`<${Table} label="Changed decisions" rows=${changes} columns=${CHANGES} />`;

function Scores({ report }) {
  const [decision, setDecision] = useState("flow");
  if (!report.messages) {
    return html`<${Empty} icon="chart-column" title="Nothing to compare yet">
      Set pre-flight to shadow mode under Routing, and each message will be counted here.
      ${report.routed > 0 && ` It has seen ${count(report.routed, "message")} in routing mode.`}
    <//>`;
  }
  const facts = {
    Messages: number(report.messages),
    Coverage: percent(report.overall.coverage),
    Precision: percent(report.overall.precision),
    "Failed calls": number(report.failed),
  };
  return html`
    <${Facts} large facts=${facts} />
    ${report.failed > 0 &&
    html`<${Notice} tone="warn">Why calls failed: ${causes(report.failures)}.<//>`}
    <div><${Filter} label="Decision" options=${DECISIONS} value=${decision} onChange=${setDecision} /></div>
    <${Table} label="Scores by threshold" rows=${report.thresholds[decision]} columns=${SCORES}
      numeric=${["Decided", "Coverage", "Precision"]} />
  `;
}

/** A case's label is one choice here, under the JSON of what it expects. */
function Expectation({ assistant }) {
  const expected = useField("expected");
  const labels = [
    [{ flow: null, faq: null, human: false }, "Nothing is picked"],
    [{ human: true }, DECISIONS.human],
    ...assistant.flows.map((flow) => [{ flow: flow.id }, `Flow: ${inLanguage(flow.name) ?? flow.id}`]),
    ...assistant.faqs.map((faq) => [{ faq: faq.id }, `FAQ: ${inLanguage(faq.question)}`]),
  ];
  return html`<${Select} name="expected" label="Expected" none="Choose one" onPick=${expected.set}
    options=${labels.map(([value, title]) => [JSON.stringify(value), title])} />`;
}

function Cases({ assistant, cases, onSave, onClose }) {
  const convert = (all, change) => all.map((each) => ({ ...each, expected: each.expected && change(each.expected) }));
  return html`<${FormDialog} title="Labelled messages" wide value=${{ cases: convert(cases, JSON.stringify) }}
    onSave=${(draft) => onSave(convert(draft.cases, JSON.parse))} onClose=${onClose}>
    <${Entries} name="cases" noun="message" fresh=${{}} summary=${(each) => [each.message]}>
      ${() => html`<${Prose} name="message" label="Message" /><${Expectation} assistant=${assistant} />`}
    <//>
  <//>`;
}

function Replayed({ cases, failed, changes }) {
  const summary = `${count(cases, "message")} replayed: ${count(changes.length, "change")}, ${failed} failed.`;
  return html`<${Notice} tone=${changes.length || failed ? "warn" : "ok"}>${summary}<//>
    <${Drift} changes=${changes} />`;
}

function Findings({ agent, open }) {
  const base = path`/v1/agents/${agent.id}/preflight`;
  const report = useLoad(() => api.get(`${base}/report`), [agent]);
  const book = useLoad(() => api.get(`${base}/cases`));
  const [replay, setReplay] = useState();
  const cases = book.data?.cases;
  const onSave = (changed) => api.put(`${base}/cases`, { cases: changed }).then(book.reload);
  const actions = cases && can("config:write") && html`
    <${Button} icon="pencil" onClick=${() => open(Cases, { assistant: agent.assistant, cases, onSave })}>
      Edit messages
    <//>
    <${Button} icon="play" disabled=${!cases.length}
      onClick=${async () => setReplay((await api.post(`${base}/replay`)).replay)}>Replay now<//>
  `;
  return html`
    <${Section} title="Report"
      about="Coverage is the share of messages that pre-flight would decide; precision, how often the router agreed.">
      <${Loaded} from=${report}>${(data) => html`<${Scores} report=${data.report} />`}<//>
    <//>
    <${Section} title="Drift" actions=${actions}
      about="Labelled messages are replayed each night, and a changed decision raises an alert.">
      <${Loaded} from=${book}>${() => html`<p>${count(cases.length, "labelled message")}.</p>`}<//>
      ${replay && html`<${Replayed} ...${replay} />`}
    <//>
  `;
}

export const Preflight = (props) =>
  props.agent.assistant
    ? html`<${Findings} ...${props} />`
    : html`<${Notice} tone="accent">Save it as an assistant first.<//>`;
