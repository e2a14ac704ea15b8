import { Anonymize } from "../forms/anonymize.js";
import { Check, Checkbox, Fields, Json, Numeric, Prose, Select, Text, Words } from "../forms/fields.js";
import { At, useField } from "../forms/form.js";
import { Pairs } from "../forms/lists.js";
import { ModelField } from "../forms/model.js";
import { html } from "../lib/dom.js";
import { Notice } from "../lib/ui.js";
import { Section } from "../manage/parts.js";

const REASONING = { none: "None", low: "Low", medium: "Medium", high: "High" };

export function General({ agent, models }) {
  const assistant = useField("assistant");
  const schema = useField("defaultSettings.outputSchema").value;
  return html`
    <${Section} title="Identity">
      <${Fields}>
        <${Text} name="branding.name" label="Name" />
        <${Text} name="branding.description" label="Description" />
      <//>
      <${Prose} name="defaultSettings.systemPrompt" label="System prompt" rows="8"
        hint="Who it is and how it should answer. {{name}} becomes the variable of that name." />
      <${Checkbox} label="Support assistant" hint="Answers visitors with flows and FAQs, and hands over to a help desk."
        checked=${assistant.value} onChange=${(on) => assistant.set(on ? (agent.assistant ?? {}) : undefined)} />
      ${agent.assistant && !assistant.value &&
      html`<${Notice} tone="warn">Saving now deletes its flows, FAQs and help desks, and ends public access.<//>`}
    <//>
    <${At} name="defaultSettings">
      <${Section} title="Model">
        <${Fields}>
          <${ModelField} name="model" catalog=${models} placeholder="The server's default"
            hint="Written as provider/model." />
          <${Words} name="fallbackModels" label="Fallback models" hint="Tried in order. Separate them with commas." />
        <//>
        <${Fields}>
          <${Numeric} name="temperature" label="Temperature" placeholder="0 to 2" />
          <${Select} name="reasoning" label="Reasoning" none="The model's default" options=${REASONING} />
          <${Numeric} name="maxSteps" label="Model calls in a run" placeholder="25" />
          <${Numeric} name="maxTotalTokens" label="Tokens in a run" placeholder="No limit" />
        <//>
        <${Check} name="summarize" label="Summarise long threads"
          hint="Old turns that no longer fit the model are summarised instead of left out. A summary costs tokens." />
        <${Check} name="memory" label="Remember each user"
          hint="The agent keeps facts about the person it talks to, and knows them in their later threads." />
      <//>
    <//>
    <${Section} title="Personal data">
      <${Anonymize} name="defaultSettings.anonymize"
        hint="Models get placeholders for email addresses, phone and card numbers, IBANs and tax codes, and no images. Answers and tools get the real values." />
    <//>
    <${Section} title="Approvals">
      <${Check} name="userApprovals" label="Users answer their own approvals"
        hint="A user of your product may allow or deny the calls in their own runs. Otherwise only you can." />
    <//>
    <${At} name="defaultSettings">
      <${Section} title="Input and output">
        <${Pairs} name="variables" label="Variables" noun="variable" hint="A thread or a run can override them." />
        ${(!assistant.value || schema) &&
        html`<${Json} name="outputSchema" label="Output schema" hint="A JSON Schema that every answer must fit." />`}
      <//>
    <//>
  `;
}
