import { Fields, Numeric, Select, Text } from "../forms/fields.js";
import { FormDialog, useField } from "../forms/form.js";
import { useAgentOptions } from "../forms/pickers.js";
import { useReloadOn } from "../lib/changes.js";
import { html } from "../lib/dom.js";
import { count, money, number } from "../lib/format.js";
import { Badge, Button, Empty, Loaded, Page } from "../lib/ui.js";
import { Report, Table, Title, When } from "../manage/parts.js";
import { DeleteButton, EditButton, NewButton, useDialog, useEditor, useRecords } from "../manage/records.js";

const PER = { profile: "The whole profile", group: "Group", user: "User", agent: "Agent" };
const PERIODS = { day: "Day", month: "Month" };

function whose({ per, subject }) {
  if (per === "profile") return PER.profile;
  return subject ? `${PER[per]} ${subject}` : `Each ${per}`;
}

const nameOf = (budget) => `${whose(budget)} (a ${budget.period})`;

/** Those of the two amounts that the budget limits. */
const amounts = ({ maxTokens, maxCost }, tokens, cost) =>
  [maxTokens !== undefined && count(tokens, "token"), maxCost !== undefined && `a cost of ${money(cost)}`].filter(Boolean);

function Used({ percent, children }) {
  const tone = percent >= 100 ? "error" : percent >= 80 ? "warn" : "";
  return html`<span class="used ${tone}">
      <progress max="100" value=${percent} aria-label="Used" />
      ${percent >= 100 ? html`<${Badge} tone="error">Used up<//>` : `${Math.floor(percent)}%`}
    </span>
    ${children && html`<span class="about">${children}</span>`}`;
}

function spentOf(budget) {
  const { subject, tokens, cost, percent } = budget.spent;
  const most = budget.subjects?.length ? `Most by ${subject}: ` : "";
  return html`<${Used} percent=${percent}>${most}${amounts(budget, tokens, cost).join(", ")}<//>`;
}

const COLUMNS = {
  For: (budget) => html`<${Title}>${whose(budget)}<//>`,
  Limit: (budget) => `${amounts(budget, budget.maxTokens, budget.maxCost).join(" or ")} a ${budget.period}`,
  Spent: spentOf,
  "Starts again": (budget) => html`<${When} at=${budget.resetsAt} />`,
};

function MostUsed({ opened, budgets, onClose }) {
  const budget = budgets?.find(({ id }) => id === opened.id) ?? opened;
  const columns = {
    [PER[budget.per]]: ({ subject }) => html`<${Title}>${subject}<//>`,
    Used: ({ percent }) => html`<${Used} percent=${percent} />`,
    Tokens: ({ tokens }) => number(tokens),
    Cost: ({ cost }) => money(cost || null),
  };
  return html`<${Report} title="Who has used most this ${budget.period}" wide onClose=${onClose}>
    <${Table} label="Most used" rows=${budget.subjects ?? []} columns=${columns} numeric=${["Tokens", "Cost"]} />
  <//>`;
}

function Whose() {
  const [per, subject, agents] = [useField("per"), useField("subject"), useAgentOptions()];
  const pick = (value) => (per.set(value), subject.set(undefined));
  return html`<${Fields}>
    <${Select} name="per" label="For" options=${PER} onPick=${pick} />
    ${per.value === "agent" && html`<${Select} name="subject" label="Agent" options=${agents} none="Each agent" />`}
    ${["user", "group"].includes(per.value) &&
    html`<${Text} name="subject" label="${PER[per.value]} id" hint="With none, each ${per.value} has this budget." />`}
  <//>`;
}

function Editor({ budget, budgets, onClose }) {
  const save = (draft, patch) => (budget ? budgets.change(budget, patch) : budgets.create(draft));
  return html`<${FormDialog} title=${budget ? "Edit budget" : "New budget"}
    value=${budget ?? { per: "profile", period: "month" }} onSave=${save} onClose=${onClose}>
    <${Whose} />
    <${Select} name="period" label="Period" options=${PERIODS} hint="In UTC. What is already spent in it counts." />
    <${Fields}>
      <${Numeric} name="maxTokens" label="Most tokens" hint="Input and output together." />
      <${Numeric} name="maxCost" label="Highest cost" hint="Models with no price in Settings are then refused." />
    <//>
  <//>`;
}

export default function Budgets() {
  const budgets = useRecords("/v1/budgets", "budgets");
  useReloadOn(budgets.reload, (change) => change.type === "RUN_CHANGED");
  const [dialog, open] = useDialog({ budgets: budgets.data });
  const [editor, edit] = useEditor(budgets.data, (budget, onClose) =>
    html`<${Editor} budget=${budget} budgets=${budgets} onClose=${onClose} />`);
  const actions = (budget) => html`
    ${budget.subjects?.length > 0 &&
    html`<${Button} kind="quiet" icon="chart-column" label="Who has used most: ${nameOf(budget)}"
      onClick=${() => open(MostUsed, { opened: budget })} />`}
    <${EditButton} name=${nameOf(budget)} onClick=${() => edit(budget)} />
    <${DeleteButton} name=${nameOf(budget)} consequence="This budget will no longer limit what is spent."
      onDelete=${() => budgets.remove(budget)} />
  `;
  const empty = html`<${Empty} icon="gauge" title="No budgets yet">
    Nothing limits what is spent on models. Set a budget for the profile, or for each user, group or agent.
  <//>`;
  return html`<${Page} title="Budgets" about="Limits on spending. An alert comes at 80%, and runs stop at 100%."
    actions=${html`<${NewButton} onClick=${() => edit()}>New budget<//>`}>
    <${Loaded} from=${budgets}>
      ${(all) => html`<${Table} label="Budgets" rows=${all} columns=${COLUMNS} actions=${actions} empty=${empty} />`}
    <//>
    ${editor}${dialog}
  <//>`;
}
