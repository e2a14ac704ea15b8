import { Fields, Numeric, Text } from "../forms/fields.js";
import { FormDialog } from "../forms/form.js";
import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";
import { Button, Empty, Notice } from "../lib/ui.js";
import { Section, Table, Title } from "../manage/parts.js";
import { DeleteButton, EditButton, NewButton, useDialog } from "../manage/records.js";

const RATES = { input: "Input", output: "Output", cacheRead: "Cache read", cacheWrite: "Cache write" };
const COLUMNS = {
  Model: (price) => html`<${Title}>${price.id}<//>`,
  ...Object.fromEntries(Object.entries(RATES).map(([name, title]) => [title, (price) => price[name]])),
};

function PriceEditor({ model, price, change, onClose }) {
  async function save(draft) {
    const rates = Object.keys(RATES).map((name) => [name, draft[name] ?? null]);
    try {
      await change({ prices: { [draft.model?.trim() ?? ""]: Object.fromEntries(rates) } });
    } catch (error) {
      // The server's paths hold the model's name, and this form's do not.
      const field = (path) => Object.keys(RATES).find((name) => path.endsWith(`.${name}`)) ?? "model";
      throw Object.assign(error, { details: error.details?.map((each) => ({ ...each, path: field(each.path) })) });
    }
  }
  const rate = (name, placeholder) => html`<${Numeric} name=${name} label=${RATES[name]} placeholder=${placeholder} />`;
  return html`<${FormDialog} title="Price of a million tokens" value=${{ model, ...price }} onSave=${save}
    onClose=${onClose}>
    <${Text} name="model" label="Model" placeholder="provider/model" disabled=${Boolean(price)} />
    <${Fields}>${rate("input")}${rate("output")}<//>
    <${Fields}>${rate("cacheRead", "As input")}${rate("cacheWrite", "As input")}<//>
  <//>`;
}

export function Prices({ settings: { prices }, change }) {
  const [dialog, open] = useDialog();
  const used = useLoad(() => api.get("/v1/usage?groupBy=model")).data?.usage.map((sum) => sum.key) ?? [];
  const unpriced = used.filter((model) => !prices[model]);
  const edit = (model) => open(PriceEditor, { model, price: prices[model], change });
  const actions = ({ id }) => html`
    <${EditButton} name=${id} onClick=${() => edit(id)} />
    <${DeleteButton} name="the price of ${id}" consequence="Usage of this model will show no cost."
      onDelete=${() => change({ prices: { [id]: null } })} />
  `;
  const empty = html`<${Empty} icon="chart-column" title="No prices yet">Add them, and Usage will show costs.<//>`;
  return html`<${Section} title="Prices" about="For a million tokens, in any one currency."
    actions=${html`<${NewButton} onClick=${() => edit()}>Add a price<//>`}>
    ${unpriced.length > 0 &&
    html`<${Notice} tone="warn">
      <div class="row">
        Used, with no price:
        ${unpriced.map((model) => html`<${Button} kind="small" onClick=${() => edit(model)}>${model}<//>`)}
      </div>
    <//>`}
    <${Table} label="Prices" rows=${Object.entries(prices).map(([id, price]) => ({ id, ...price }))} columns=${COLUMNS}
      numeric=${Object.values(RATES)} actions=${actions} empty=${empty} />
    ${dialog}
  <//>`;
}
