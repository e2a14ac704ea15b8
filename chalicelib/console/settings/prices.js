import { Fields, Numeric } from "../forms/fields.js";
import { FormDialog } from "../forms/form.js";
import { ModelField, modelWarning, useModelCatalog } from "../forms/model.js";
import { html } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { ApiError } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Button, Empty, Notice } from "../lib/ui.js";
import { Section, Table, Title } from "../manage/parts.js";
import { DeleteButton, EditButton, NewButton, useEditor } from "../manage/records.js";

const RATES = { input: "Input", output: "Output", cacheRead: "Cache read", cacheWrite: "Cache write" };
const RATE_COLUMNS = Object.fromEntries(Object.entries(RATES).map(([name, title]) => [title, (price) => price[name]]));
const PRICED = "This model has a price already. Edit that one";

async function refuseSecondPrice(model) {
  const { prices } = (await api.get("/app/settings")).settings;
  if (!Object.hasOwn(prices, model)) return;
  throw new ApiError(409, { error: PRICED, details: [{ path: "model", message: PRICED }] });
}

function PriceEditor({ record: { id, price }, catalog, change, onClose }) {
  async function save(draft) {
    const model = draft.model?.trim() ?? "";
    if (!price) await refuseSecondPrice(model);
    const rates = Object.keys(RATES).map((name) => [name, draft[name] ?? null]);
    try {
      await change({ prices: { [model]: Object.fromEntries(rates) } });
    } catch (error) {
      // The server's paths hold the model's name, and this form's do not.
      const field = (path) => Object.keys(RATES).find((name) => path.endsWith(`.${name}`)) ?? "model";
      throw Object.assign(error, { details: error.details?.map((each) => ({ ...each, path: field(each.path) })) });
    }
  }
  const rate = (name, placeholder) => html`<${Numeric} name=${name} label=${RATES[name]} placeholder=${placeholder} />`;
  return html`<${FormDialog} title="Price of a million tokens" value=${{ id, model: id, ...price }} onSave=${save}
    onClose=${onClose}>
    <${ModelField} name="model" catalog=${catalog} disabled=${Boolean(price)} />
    <${Fields}>${rate("input")}${rate("output")}<//>
    <${Fields}>${rate("cacheRead", "As input")}${rate("cacheWrite", "As input")}<//>
  <//>`;
}

export function Prices({ settings: { prices }, change }) {
  const catalog = useModelCatalog();
  const spent = useLoad(() => api.get("/v1/usage?groupBy=model"));
  const used = spent.data?.usage.map((sum) => sum.key) ?? [];
  const unpriced = used.filter((model) => !prices[model]);
  const records = [...Object.keys(prices), ...unpriced].map((id) => ({ id, price: prices[id] }));
  const [editor, edit] = useEditor((spent.data ?? spent.error) && records, (record = {}, onClose) =>
    html`<${PriceEditor} ...${{ record, catalog, change, onClose }} />`);
  function title({ id }) {
    const warning = !used.includes(id) && modelWarning(id, catalog);
    return html`<${Title}>${id}<//>${warning && html`<span class="about caution">${warning}</span>`}`;
  }
  const actions = ({ id }) => html`
    <${EditButton} name=${id} onClick=${() => edit({ id })} />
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
        ${unpriced.map((model) => html`<${Button} kind="small" onClick=${() => edit({ id: model })}>${model}<//>`)}
      </div>
    <//>`}
    <${Table} label="Prices" rows=${Object.entries(prices).map(([id, price]) => ({ id, ...price }))}
      columns=${{ Model: title, ...RATE_COLUMNS }} numeric=${Object.values(RATES)} actions=${actions} empty=${empty} />
    ${editor}
  <//>`;
}
