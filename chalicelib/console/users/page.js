// One user: what they spent, their threads and their memories.
import { useAgentOptions } from "../forms/pickers.js";
import { onward, withQuery } from "../lib/address.js";
import { useReloadOn } from "../lib/changes.js";
import { html } from "../lib/dom.js";
import { saveAs } from "../lib/files.js";
import { money, number } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Button, confirmed, Loaded, Page, toast } from "../lib/ui.js";
import { usePages } from "../manage/paging.js";
import { Facts, Section, Table, Title, When } from "../manage/parts.js";
import { Memories } from "./memories.js";

const BACK = { href: "#/users", title: "Users" };
const ERASED = ["Their threads, with all runs, files and documents", "Their memories", "Their tokens, which stop working"];

/** Budgets count the same periods: the day and the month in UTC. */
async function spending(userId) {
  const since = `${new Date().toISOString().slice(0, 7)}-01T00:00:00Z`;
  const { usage, total } = await api.get(withQuery("/v1/usage", { userId, since }));
  const today = usage.find(({ key }) => key === new Date().toISOString().slice(0, 10)) ?? { totalTokens: 0, cost: 0 };
  return {
    "Tokens today": number(today.totalTokens),
    "Cost today": money(today.cost),
    "Tokens this month": number(total.totalTokens),
    "Cost this month": money(total.cost),
  };
}

function Threads({ userId }) {
  const [page, pager] = usePages("/v1/threads", { userId });
  useReloadOn(page.reload, (change) => change.threadId);
  const agents = new Map(useAgentOptions());
  const columns = {
    Thread: (thread) => html`<${Title} href=${path`#/chat/${thread.id}`}>${thread.title}<//>`,
    Agent: (thread) => agents.get(thread.modeId) ?? thread.modeId,
    Changed: (thread) => html`<${When} at=${thread.updatedAt} />`,
    Tokens: (thread) => number(thread.usage.totalTokens),
  };
  return html`<${Section} title="Threads">
    <${Loaded} from=${page}>
      ${({ threads }) => html`<${Table} label="Threads" rows=${threads} columns=${columns} numeric=${["Tokens"]}
        empty=${html`<p class="muted">They have no threads.</p>`} />`}
    <//>
    ${pager}
  <//>`;
}

export function UserPage({ id }) {
  const target = path`/v1/users/${id}`;
  const spent = useLoad(() => spending(id));
  useReloadOn(spent.reload, (change) => change.type === "RUN_CHANGED");
  const download = async () => saveAs(`${id}.user.json`, await (await api.send("GET", `${target}/export`)).blob());
  async function erase() {
    const consequence = "Their runs are stopped, and all that is kept of them is erased. This cannot be undone.";
    if (!(await confirmed(`Erase ${id}?`, consequence, "Erase", { lists: { "What goes": ERASED } }))) return;
    const go = onward();
    await api.remove(target);
    go(BACK.href);
    toast(`${id} is erased.`);
  }
  const actions = html`
    <${Button} icon="download" onClick=${download}>Export<//>
    <${Button} needs="users:write" kind="danger" icon="trash-2" onClick=${erase}>Erase<//>
  `;
  return html`<${Page} title=${id} back=${BACK} actions=${actions}>
    <${Section} title="Spending" about="Days and months are in UTC. A cost needs a price for each model.">
      <${Loaded} from=${spent}>${(facts) => html`<${Facts} large facts=${facts} />`}<//>
    <//>
    <${Threads} userId=${id} />
    <${Memories} base="${target}/memories" title="Memories" about="Agents that have memory are told these." />
  <//>`;
}
