// The console's frame: signing in, the navigation, and the view that the address names.
import { useWaitingCount } from "./inbox/queue.js";
import { address, decoded, replaceAddress, useAddress } from "./lib/address.js";
import { useChangeFeed, useCurrent } from "./lib/changes.js";
import { html, Icon, render, root, useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "./lib/dom.js";
import { keepFocus } from "./lib/focus.js";
import { count } from "./lib/format.js";
import { useLoad, useWindowEvent } from "./lib/hooks.js";
import { caller, can } from "./lib/rights.js";
import { api, followSignInLink, secret, settleSession, signOut } from "./lib/session.js";
import { Button, Loaded, Notice, toast } from "./lib/ui.js";
import { mayLeave } from "./lib/unsaved.js";
import { ProfilePicker, useProfiles } from "./settings/profile-picker.js";
import { SignIn } from "./views/sign-in.js";

/**
 * `#/agents/helpdesk` shows the default export of views/agents.js, with `parts` = ["helpdesk"].
 * Each is [title, icon, the permission that it needs], which is `config:read` unless it is given.
 */
const VIEWS = {
  chat: ["Chat", "message-square", "threads:read"],
  inbox: ["Inbox", "life-buoy", "support"],
  agents: ["Agents", "bot"],
  knowledge: ["Knowledge", "book-open"],
  skills: ["Skills", "sparkles"],
  triggers: ["Triggers", "clock"],
  mcp: ["MCP servers", "plug"],
  functions: ["Functions", "code"],
  connectors: ["Connectors", "link"],
  hub: ["Hub", "download"],
  runs: ["Runs", "activity"],
  evals: ["Evals", "circle-check"],
  users: ["Users", "user", "users:read"],
  usage: ["Usage", "chart-column"],
  budgets: ["Budgets", "gauge"],
  alerts: ["Alerts", "bell"],
  settings: ["Settings", "settings", "admin"],
};
const isAllowed = (name) => can(VIEWS[name][2] ?? "config:read");
const THEMES = { system: ["light", "monitor"], light: ["dark", "sun"], dark: ["system", "moon"] };

function takeSignInLink() {
  const [, linked] = address().path.match(/^#secret=(.+)/) ?? [];
  if (!linked) return;
  replaceAddress("#/chat");
  followSignInLink(decoded(linked)).catch((error) => toast(error.message, "error"));
}

function ThemeButton() {
  const [theme, setTheme] = useState(document.documentElement.dataset.theme);
  const [next, icon] = THEMES[theme];
  const change = () => setTheme((localStorage["skerry.theme"] = document.documentElement.dataset.theme = next));
  return html`<${Button} kind="quiet" icon=${icon} label="Theme: ${theme}. Switch to ${next}" onClick=${change} />`;
}

function Navigation({ current, profiles }) {
  const [open, setOpen] = useState(false);
  const alerts = useCurrent(["alerts"], async () => isAllowed("alerts") && api.get("/v1/alerts?limit=99")).data?.alerts?.length;
  const waiting = useWaitingCount(isAllowed("inbox"));
  return html`<aside class="navigation ${open ? "open" : ""}">
    <div class="brand">
      <img src="${root}/console/icon.svg" alt="" /><span>Skerry</span>
      <${ProfilePicker} profiles=${profiles} view=${current} />
      ${alerts > 0 && html`<a class="button quiet" href="#/alerts" aria-label=${count(alerts, "alert")} onClick=${() => setOpen(false)}>
        <span class="badge error">${alerts}</span>
      </a>`}
      <${Button} kind="quiet" icon="menu" label="Menu" aria-expanded=${open} onClick=${() => setOpen(!open)} />
    </div>
    <nav aria-label="Console" onClick=${() => setOpen(false)}>
      ${Object.entries(VIEWS).filter(([name]) => isAllowed(name)).map(
        ([name, [title, icon]]) => html`<a href="#/${name}" aria-current=${name === current ? "page" : undefined}>
          <${Icon} name=${icon} />${title}
          ${name === "inbox" && waiting > 0 && html`<span class="badge warn">${waiting}</span>`}
          ${name === "alerts" && alerts > 0 && html`<span class="badge error">${alerts}</span>`}
        </a>`,
      )}
    </nav>
    ${caller.keyId && html`<p class="role muted small">Your key's role: ${caller.role}</p>`}
    <footer>
      <a href="${root}/reference" target="_blank">API reference</a>
      <${ThemeButton} />
      <${Button} kind="quiet" icon="log-out" label="Sign out" onClick=${async () => (await mayLeave()) && signOut()} />
    </footer>
  </aside>`;
}

function View({ name, parts }) {
  const module = useLoad(() => import(`./views/${name}.js`), [name]);
  const [fault] = useErrorBoundary((error) => console.error(error));
  useEffect(() => void (document.title = `${VIEWS[name][0]} · Skerry`), [name]);
  if (fault) return html`<div class="page"><${Notice}>This view failed: ${fault.message}. Reload the page.<//></div>`;
  if (module.error) {
    // A browser remembers a failed import until the page is loaded again.
    const error = new Error("This view could not be loaded. Is the server running?");
    return html`<div class="page"><${Loaded} from=${{ error, reload: () => location.reload() }} /></div>`;
  }
  return html`<${Loaded} from=${module}>${(view) => html`<${view.default} parts=${parts} />`}<//>`;
}

const LostServer = () =>
  html`<div class="lost" role="status"><${Icon} name="triangle-alert" />The server cannot be reached. Trying again…</div>`;

function Frame({ profile }) {
  const [first, ...rest] = useAddress().parts;
  const [name, parts] = Object.hasOwn(VIEWS, first) ? [first, rest] : ["chat", []];
  const [lost, profiles, main] = [useChangeFeed(), useProfiles(), useRef()];
  const erased = profiles && !profiles.some(({ id }) => id === profile);
  const obstacle = erased
    ? "This tab's profile does not exist. Choose another under Profile."
    : !isAllowed(name) && `Your key does not open ${VIEWS[name][0]}.`;
  useLayoutEffect(() => void main.current.scrollTo(0, 0), [name, parts[0]]);
  return html`<div class="console">
    <button class="button skip" onClick=${() => main.current.focus()}>Skip to content</button>
    <${Navigation} current=${name} profiles=${profiles} />
    <main ref=${main} tabindex="-1">
      ${obstacle
        ? html`<div class="page"><${Notice}>${obstacle}<//></div>`
        : html`<${View} key=${name} name=${name} parts=${parts} />`}
    </main>
    ${lost && html`<${LostServer} />`}
  </div>`;
}

function SignedIn() {
  const settled = useLoad(settleSession);
  useWindowEvent("session", () => secret() && settled.reload());
  return html`<${Loaded} from=${settled}>${({ keyId, profile }) => html`<${Frame} key=${keyId} profile=${profile} />`}<//>`;
}

function Console() {
  const [signedIn, setSignedIn] = useState(secret);
  useLayoutEffect(() => addEventListener("session", () => setSignedIn(secret())), []);
  return signedIn ? html`<${SignedIn} />` : html`<${SignIn} />`;
}

document.documentElement.dataset.theme = localStorage["skerry.theme"] ?? "system";
takeSignInLink();
addEventListener("address", takeSignInLink);
keepFocus();
render(html`<${Console} />`, document.getElementById("root"));
