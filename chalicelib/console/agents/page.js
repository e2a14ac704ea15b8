import { isWithin } from "../forms/draft.js";
import { Form, saveButtons, useForm } from "../forms/form.js";
import { useModelCatalog } from "../forms/model.js";
import { agentName } from "../forms/pickers.js";
import { replaceAddress } from "../lib/address.js";
import { html, Icon, useLayoutEffect, useRef, useState } from "../lib/dom.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { can } from "../lib/rights.js";
import { api } from "../lib/session.js";
import { Button, Loaded, Notice, Page, toast } from "../lib/ui.js";
import { usedBy } from "../manage/dependents.js";
import { Tabs } from "../manage/parts.js";
import { DeleteButton, useDialog } from "../manage/records.js";
import { saveEdit } from "../manage/saving.js";
import { Catalogs } from "./catalogs.js";
import { contentsOf, secretsOf, skillName } from "./contents.js";
import { startCopy } from "./create.js";
import { Desks } from "./desks.js";
import { General } from "./general.js";
import { refuseMovedHeaders } from "./headers.js";
import { Insights } from "./insights.js";
import { startExport } from "./packages.js";
import { Preflight } from "./preflight.js";
import { PublicAccess } from "./public.js";
import { Revisions } from "./revisions.js";
import { Routing } from "./routing.js";
import { Tools } from "./tools.js";
import { Faqs, Flows } from "./topics.js";

const BACK = { href: "#/agents", title: "Agents" };
const ofAssistant = (title, View, ...names) => [title, View, names.map((name) => `assistant.${name}`), true];

/** Each is [title, view, the fields that it holds, whether only an assistant has it]. */
const TABS = {
  general: ["General", General, []],
  tools: ["Tools and knowledge", Tools, ["defaultSettings.enabledTools", "defaultSettings.knowledgeBaseIds"]],
  flows: ofAssistant("Flows", Flows, "flows", "defaultActions"),
  faqs: ofAssistant("FAQs", Faqs, "faqs"),
  desks: ofAssistant("Help desks", Desks, "helpDesks"),
  apis: ["APIs", Catalogs, ["defaultSettings.apiCatalogs", "assistant.apiCatalogs"]],
  routing: ofAssistant("Routing", Routing, "classifierModel", "preflight", "thresholds", "noAnswerText",
    "routeByMeaning"),
  public: ofAssistant("Public access", PublicAccess, "allowedOrigins", "greeting", "identitySecret",
    "defaultLanguage", "color", "dailyTokenBudget", "messagesPerMinute", "visitorsPerMinute"),
  insights: ofAssistant("Insights", Insights),
  preflight: ofAssistant("Pre-flight", Preflight),
  revisions: ["Revisions", Revisions, []],
};

const tabOf = (problem) =>
  Object.keys(TABS).find((key) => TABS[key][2].some((field) => isWithin(problem, field))) ?? "general";

function Editor({ tab, setTab, ...props }) {
  const { draft, problems, failure } = useForm();
  const shown = Object.entries(TABS).filter(([, [, , , assistantOnly]]) => draft.assistant || !assistantOnly);
  const titles = Object.fromEntries(shown.map(([key, [title]]) => [key, title]));
  const current = Object.hasOwn(titles, tab) ? tab : "general";
  const marked = problems.map(tabOf);
  useLayoutEffect(() => void (marked.length && !marked.includes(current) && setTab(marked[0])), [failure]);
  return html`<${Tabs} tabs=${titles} current=${current} onSelect=${setTab} marked=${marked}>
    <${TABS[current][1]} ...${props} />
  <//>`;
}

async function lostWith(agent) {
  const [users, { skills }] = await Promise.all([usedBy("agent", agent.id), contentsOf(agent.id)]);
  const packaged = skills.filter(({ origin }) => origin === "packaged").map((skill) => `The skill ${skillName(skill)}`);
  const page = agent.assistant?.public ? ["Its public chat, on every site that embeds it"] : [];
  return { ...users, "Goes with it": [...page, ...packaged, ...secretsOf(agent)] };
}

/** The Save button stays in sight on a long form, so these are scrolled to. */
function SaveWarnings({ warnings }) {
  const box = useRef();
  useLayoutEffect(() => void box.current?.scrollIntoView({ block: "nearest" }), [warnings]);
  const withoutPath = (warning) => warning.replace(/^assistant[\w.]+: (.)/, (_, first) => first.toUpperCase());
  return warnings.length > 0 && html`<section class="stack" aria-label="Warnings" ref=${box}>
    ${warnings.map((warning) => html`<${Notice} tone="warn">${withoutPath(warning)}<//>`)}
  </section>`;
}

export function AgentPage({ id, tab }) {
  const target = path`/v1/agents/${id}`;
  const loaded = useLoad(async () => (await api.get(target)).agent, [id]);
  const models = useModelCatalog();
  const home = path`#/agents/${id}`;
  const setTab = (key) => replaceAddress(`${home}/${key}`);
  const [dialog, open] = useDialog();
  const [imports, setImports] = useState(0);
  const [warnings, setWarnings] = useState([]);
  const agent = loaded.data;
  if (!agent) return html`<${Page} title="Agent" back=${BACK}><${Loaded} from=${loaded} /><//>`;

  async function save(draft, patch, before) {
    refuseMovedHeaders(before, draft);
    const { agent: saved, warnings } = await saveEdit(target, before, patch, draft);
    await loaded.reload();
    setWarnings(warnings);
    toast("Saved.");
    return saved;
  }
  async function restart() {
    await loaded.reload();
    setImports(imports + 1);
  }

  const custom = agent.source === "custom";
  const actions = html`
    ${custom && html`<${DeleteButton} name=${agentName(agent)} onDelete=${() => api.remove(target)} next=${BACK.href}
      within=${home} consequence="Its threads stay. A trigger that runs it will fail." lists=${() => lostWith(agent)} />`}
    <${Button} needs="config:write" icon="copy" onClick=${() => startCopy(agent, open)}>Copy<//>
    <${Button} icon="download" onClick=${() => startExport(agent, open)}>Export<//>
    <a class="button" href=${path`#/runs/agent/${id}`}><${Icon} name="activity" />Runs</a>
    ${can("threads:write") && html`<a class="button primary" href=${path`#/chat/new/${id}`}><${Icon} name="play" />Try it</a>`}
  `;
  return html`<${Page} title=${agentName(agent)} about=${html`<code>${id}</code>`} back=${BACK} actions=${actions}>
    ${!custom && html`<${Notice} tone="accent">This agent is built in and read-only. Copy it to make your own.<//>`}
    <${SaveWarnings} warnings=${warnings} />
    <${Form} key=${imports} bar within=${home} value=${agent} onSave=${save} footer=${saveButtons}
      readOnly=${!custom || !can("config:write")}>
      <${Editor} tab=${tab} setTab=${setTab} agent=${agent} models=${models} open=${open} restart=${restart} />
    <//>
    ${dialog}
  <//>`;
}
