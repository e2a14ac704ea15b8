import { useReloadOn } from "../lib/changes.js";
import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { Button, Empty, Loaded, Page } from "../lib/ui.js";
import { useFilters, usePages } from "../manage/paging.js";
import { Table, Title, When } from "../manage/parts.js";
import { Memories } from "./memories.js";

const COLUMNS = {
  User: (user) => html`<${Title} href=${path`#/users/${user.id}`}>${user.id}<//>`,
  Group: (user) => user.groupId && html`<a href=${path`#/users?groupId=${user.groupId}`}>${user.groupId}</a>`,
  "First seen": (user) => html`<${When} at=${user.createdAt} />`,
};

function openUser(event) {
  event.preventDefault();
  const id = new FormData(event.target).get("id").trim();
  if (id) location.hash = path`#/users/${id}`;
}

export function UserList() {
  const [{ groupId }, setFilters] = useFilters("groupId");
  const [page, pager] = usePages("/v1/users", { groupId });
  useReloadOn(page.reload, (change) => change.threadId);
  const empty = groupId
    ? html`<${Empty} icon="search" title="No user is in this group" />`
    : html`<${Empty} icon="user" title="No users yet">
        A user appears here once your product has sent a request for them, with X-User-Id or a token of their own.
      <//>`;
  return html`<${Page} title="Users" about="The people in your own product, and what is kept of each.">
    <form class="filters" onSubmit=${openUser}>
      <input name="id" type="search" aria-label="User id" placeholder="User id" autocomplete="off" />
      <${Button} type="submit">Open<//>
      ${groupId && html`<${Button} icon="x" onClick=${() => setFilters({ groupId: "" })}>Only the group ${groupId}<//>`}
    </form>
    <${Loaded} from=${page}>
      ${({ users }) => html`<${Table} label="Users" rows=${users} columns=${COLUMNS} empty=${empty} />`}
    <//>
    ${pager}
    <${Memories} base="/v1/memories" title="Your own memories"
      about="Agents that have memory are told these in runs that are for no user, such as your chats here." />
  <//>`;
}
