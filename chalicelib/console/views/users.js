import { html } from "../lib/dom.js";
import { UserList } from "../users/list.js";
import { UserPage } from "../users/page.js";

/** `#/users/ID` is one user. */
export default function Users({ parts: [id] }) {
  return id ? html`<${UserPage} key=${id} id=${id} />` : html`<${UserList} />`;
}
