// What a message can be routed to.
import { Fields, Group, Lines, Text } from "../forms/fields.js";
import { IdField } from "../forms/ids.js";
import { Entries } from "../forms/lists.js";
import { Translated } from "../forms/translated.js";
import { html } from "../lib/dom.js";
import { Section } from "../manage/parts.js";
import { Actions, actionTitle } from "./actions.js";

const Phrases = () =>
  html`<${Fields}>
    <${Lines} name="keywords" label="Keywords" hint="One on each line. Whole words, in any case." />
    <${Lines} name="examples" label="Examples" hint="One on each line: what a visitor might write." />
  <//>`;

export const Flows = () => html`
  <${Section} title="Flows" about="When a message is about a flow's topic, its actions run in order.">
    <${Entries} name="assistant.flows" noun="flow" fresh=${{ actions: [{ type: "message" }] }}
      summary=${(flow) => [flow.name ?? flow.id, flow.actions.map(actionTitle).join(" → ")]}>
      ${() => html`
        <${Fields}><${Translated} name="name" label="Name" /><${IdField} noun="flow" /><//>
        <${Text} name="description" label="When to use it" placeholder="The visitor wants money back" />
        <${Phrases} />
        <${Group} label="Actions"><${Actions} name="actions" /><//>
      `}
    <//>
  <//>
  <${Section} title="Otherwise" about="What it does when no flow or FAQ fits.">
    <${Actions} name="assistant.defaultActions" />
  <//>
`;

export const Faqs = () =>
  html`<${Section} title="FAQs" about="A visitor gets the answer exactly as you write it, with no model involved.">
    <${Entries} name="assistant.faqs" noun="FAQ" fresh=${{}} summary=${(faq) => [faq.question, faq.answer]}>
      ${() => html`
        <${Fields}><${Translated} name="question" label="Question" /><${IdField} from="question" noun="faq" /><//>
        <${Translated} long name="answer" label="Answer" />
        <${Phrases} />
      `}
    <//>
  <//>`;
