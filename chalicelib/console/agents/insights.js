// How an assistant's conversations went, and the questions that it can learn from.
import { Lines, Prose, Select, Text } from "../forms/fields.js";
import { FormDialog, useForm } from "../forms/form.js";
import { IdField } from "../forms/ids.js";
import { useQuery } from "../lib/address.js";
import { html } from "../lib/dom.js";
import { count, number, percent } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { inLanguage } from "../lib/languages.js";
import { api } from "../lib/session.js";
import { Badge, Button, Empty, Loaded, Notice, toast } from "../lib/ui.js";
import { Facts, Filter, Section, When } from "../manage/parts.js";

const DAYS = { 1: "Last 24 hours", 7: "Last 7 days", 30: "Last 30 days", 365: "Last year" };
const MOST_EXAMPLES = 20;
const COPIED = "One on each line. They stay when a visitor is erased, so take out anything personal.";

const onOneLine = (text) => text.replace(/\s+/g, " ");
const examplesOf = ({ questions }) => [...new Set(questions.map(({ text }) => onOneLine(text)))].slice(0, MOST_EXAMPLES);

function NewFaq({ agent, group, teach, onClose }) {
  const value = { question: onOneLine(group.question), examples: examplesOf(group) };
  return html`<${FormDialog} title="New FAQ" verb="Add" transient value=${value} onClose=${onClose}
    onSave=${(faq) => teach("/faqs", faq)}>
    <${Text} name="question" label="Question" />
    <${Prose} name="answer" label="Answer" />
    <${Lines} name="examples" label="Examples" hint=${COPIED} />
    <${IdField} from="question" noun="faq" taken=${agent.assistant.faqs.map((faq) => faq.id)} />
  <//>`;
}

function NewExamples({ agent: { assistant }, group, teach, onClose }) {
  const value = { flowId: assistant.flows[0].id, examples: examplesOf(group) };
  return html`<${FormDialog} title="Add to a flow" verb="Add" transient value=${value} onClose=${onClose}
    onSave=${({ flowId, examples }) => teach(path`/flows/${flowId}/examples`, { examples })}>
    <${Select} name="flowId" label="Flow"
      options=${assistant.flows.map((flow) => [flow.id, inLanguage(flow.name) ?? flow.id])} />
    <${Lines} name="examples" label="Examples" hint=${COPIED} />
    ${!assistant.classifierModel && !assistant.routeByMeaning &&
    html`<${Notice} tone="warn">This assistant routes by keywords. Examples count once it has a classifier, under Routing.<//>`}
  <//>`;
}

const Asked = ({ text, threadId, createdAt, unanswered, feedback }) =>
  html`<li>
    <div class="row">
      <a class="clamp" href=${path`#/chat/${threadId}`}>${text}</a>
      ${unanswered && html`<${Badge} tone="warn">Unanswered<//>`}
      ${feedback?.rating === "down" && html`<${Badge} tone="error">Disliked<//>`}
      <span class="muted small"><${When} at=${createdAt} /></span>
    </div>
    ${feedback?.comment && html`<q class="muted small">${feedback.comment}</q>`}
  </li>`;

function Group({ group, hasFlows, begin }) {
  const { dirty } = useForm();
  const button = (Dialog, title) => html`<${Button} needs="config:write" kind="small" icon="plus" disabled=${dirty}
    onClick=${() => begin(Dialog, group)}>${title}<//>`;
  return html`<article class="card stack missed" aria-label=${group.question}>
    <h3 class="clamp">${group.question}</h3>
    <details open=${group.questions.length <= 3}>
      <summary>Asked ${count(group.questions.length, "time")}</summary>
      <ul>${group.questions.map((each) => html`<${Asked} key=${each.runId} ...${each} />`)}</ul>
    </details>
    <div class="row">${button(NewFaq, "Make an FAQ")}${hasFlows && button(NewExamples, "Add to a flow")}</div>
  </article>`;
}

const figuresOf = (insights) => ({
  Conversations: number(insights.conversations),
  "Handed over": percent(insights.handedOver.share),
  Questions: number(insights.questions),
  Answered: percent(insights.answered.share),
  Rated: percent(insights.rated.share),
  "Ratings up": percent(insights.liked.share),
});

function Findings({ agent, open, restart }) {
  const [days, setDays] = useQuery("days", "30", DAYS);
  const base = path`/v1/agents/${agent.id}`;
  const since = () => new Date(Date.now() - days * 86_400_000).toISOString();
  const loaded = useLoad(async () => (await api.get(`${base}/insights?since=${since()}`)).insights, [agent, days]);
  const { dirty } = useForm();
  async function teach(route, body) {
    await api.post(base + route, body);
    await restart();
    toast("Added.");
  }
  const begin = (Dialog, group) => open(Dialog, { agent, group, teach });
  const missed = ({ groups, groupedByMeaning }) => html`<${Section} title="Missed questions"
    about="Unanswered or disliked, grouped by ${groupedByMeaning ? "meaning" : "their words, as there is no embedding model"}.">
    ${dirty && groups.length > 0 && html`<${Notice} tone="accent">Save or discard your changes before you add anything from here.<//>`}
    ${groups.map((group) => html`<${Group} key=${group.questions[0].runId} group=${group} begin=${begin}
      hasFlows=${agent.assistant.flows.length > 0} />`)}
    ${!groups.length && html`<${Empty} icon="circle-check" title="Nothing was missed">
      A question shows here when it finds no answer or gets a thumb down, until you make it an FAQ or an example.
    <//>`}
  <//>`;
  const actions = html`<${Filter} label="Period" options=${DAYS} value=${days} onChange=${setDays} />
    <${Button} icon="refresh-cw" onClick=${loaded.reload}>Refresh<//>`;
  return html`
    <${Section} title="Conversations" about="Your own trials count too." actions=${actions}>
      <${Loaded} from=${loaded}>${(insights) => html`<${Facts} large facts=${figuresOf(insights)} />`}<//>
      ${loaded.data?.truncated &&
      html`<${Notice} tone="accent">The period holds more than can be read at once, so its oldest part is left out.<//>`}
    <//>
    ${loaded.data && missed(loaded.data)}
  `;
}

export const Insights = (props) =>
  props.agent.assistant
    ? html`<${Findings} ...${props} />`
    : html`<${Notice} tone="accent">Save it as an assistant first.<//>`;
