import { Check, Fields, Numeric, Select, Text } from "../forms/fields.js";
import { At } from "../forms/form.js";
import { Translated } from "../forms/translated.js";
import { html } from "../lib/dom.js";
import { Section } from "../manage/parts.js";

export const DECISIONS = { flow: "Flow", faq: "FAQ", human: "Asks for a person" };
const THRESHOLDS = { ...DECISIONS, helpDesk: "Help desk", language: "Language" };
const MODES = { off: "Off", shadow: "Shadow: record its decisions only", routing: "Routing: act on its decisions" };

export const Routing = ({ models }) =>
  html`<${At} name="assistant">
    <${Section} title="Router" about="What picks the flow or FAQ for a message. Keywords decide whenever it cannot.">
      <${Fields}>
        <${Text} name="classifierModel" label="Classifier" placeholder="Keywords"
          suggestions=${["embeddings", ...(models?.names ?? [])]}
          hint="A provider/model, or “embeddings” to learn from the examples with no language model." />
        <${Numeric} name="thresholds.similarity" label="Least similarity"
          hint="From 0 to 1. Embeddings pick nothing when no example is this near." />
        <${Numeric} name="thresholds.confidence" label="Least confidence" placeholder="0.28"
          hint="Below this, embeddings offer choices as buttons. If empty, it is off once you change the similarity." />
      <//>
      <${Check} name="routeByMeaning" label="Route by meaning"
        hint="With no classifier, the examples and the FAQs' questions decide when no keyword matches." />
    <//>
    <${Section} title="With no answer" about="For when nothing in the documents supports an answer.">
      <${Translated} long name="noAnswerText" label="What it says"
        hint="The help desks are offered with it. If this is empty, the model's own words are shown." />
    <//>
    <${Section} title="Pre-flight" about="One model call that answers several questions before routing.">
      <${Select} name="preflight" label="Mode" none="As the server's variables say" options=${MODES}
        hint="Start in shadow mode and read the report. It acts on an answer from these confidences up:" />
      <${Fields}>
        ${Object.entries(THRESHOLDS).map(
          ([name, label]) => html`<${Numeric} name="thresholds.${name}" label=${label} />`,
        )}
      <//>
    <//>
  <//>`;
