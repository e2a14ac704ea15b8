// The console's frame: signing in, the navigation, and the view that the address names.
import { html, Icon, render, root, useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "./lib/dom.js";
import { useLoad, useWindowEvent } from "./lib/hooks.js";
import { api, checkAndSignIn, secret, signIn, signOut } from "./lib/session.js";
import { Button, Loaded, Notice, toast } from "./lib/ui.js";
import { SignIn } from "./views/sign-in.js";

/** `#/agents/helpdesk` shows the default export of views/agents.js, with `parts` = ["helpdesk"]. */
const VIEWS = {
  chat: ["Chat", "message-square"],
  agents: ["Agents", "bot"],
  knowledge: ["Knowledge", "book-open"],
  skills: ["Skills", "sparkles"],
  triggers: ["Triggers", "clock"],
  mcp: ["MCP servers", "plug"],
  functions: ["Functions", "code"],
  connectors: ["Connectors", "link"],
  runs: ["Runs", "activity"],
  usage: ["Usage", "chart-column"],
  alerts: ["Alerts", "bell"],
  settings: ["Settings", "settings"],
};
const THEMES = { system: ["light", "monitor"], light: ["dark", "sun"], dark: ["system", "moon"] };

/** Text with a malformed escape stands for itself. */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function followSignInLink(linked) {
  if (!secret() || secret() === linked) return signIn(linked);
  checkAndSignIn(linked).catch((error) =>
    toast(error.status === 401 ? "That sign-in link is out of date, and was ignored." : error.message, "error"),
  );
}

function readAddress() {
  const [, linked] = location.hash.match(/^#secret=(.+)/) ?? [];
  if (linked) {
    history.replaceState(null, "", "#/chat");
    followSignInLink(decoded(linked));
  }
  const [name, ...parts] = location.hash.slice(2).split("/").filter(Boolean).map(decoded);
  return Object.hasOwn(VIEWS, name) ? { name, parts } : { name: "chat", parts: [] };
}

function ThemeButton() {
  const [theme, setTheme] = useState(document.documentElement.dataset.theme);
  const [next, icon] = THEMES[theme];
  const change = () => setTheme((localStorage["skerry.theme"] = document.documentElement.dataset.theme = next));
  return html`<${Button} kind="quiet" icon=${icon} label="Theme: ${theme}. Switch to ${next}" onClick=${change} />`;
}

function Navigation({ current }) {
  const [open, setOpen] = useState(false);
  const { data, reload } = useLoad(() => api.get("/v1/alerts?limit=99"), [current]);
  const alerts = data?.alerts.length;
  useWindowEvent("alerts", reload);
  return html`<aside class="navigation ${open ? "open" : ""}">
    <div class="brand">
      <img src="${root}/console/icon.svg" alt="" />Skerry
      <${Button} kind="quiet" icon="menu" label="Menu" aria-expanded=${open} onClick=${() => setOpen(!open)} />
    </div>
    <nav aria-label="Console" onClick=${() => setOpen(false)}>
      ${Object.entries(VIEWS).map(
        ([name, [title, icon]]) => html`<a href="#/${name}" aria-current=${name === current ? "page" : undefined}>
          <${Icon} name=${icon} />${title}
          ${name === "alerts" && alerts > 0 && html`<span class="badge error">${alerts}</span>`}
        </a>`,
      )}
    </nav>
    <footer>
      <a href="${root}/reference" target="_blank">API reference</a>
      <${ThemeButton} />
      <${Button} kind="quiet" icon="log-out" label="Sign out" onClick=${signOut} />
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

function Console() {
  const [address, setAddress] = useState(readAddress);
  const refresh = () => setAddress(readAddress());
  useWindowEvent("hashchange", refresh);
  useWindowEvent("session", refresh);
  const [main, first] = [useRef(), useRef(address)];
  useLayoutEffect(() => {
    // A new address may have removed what had the focus.
    if (address !== first.current && document.activeElement === document.body) main.current?.focus();
  }, [address]);
  if (!secret()) return html`<${SignIn} />`;
  return html`<div class="console" key=${secret()}>
    <button class="button skip" onClick=${() => main.current.focus()}>Skip to content</button>
    <${Navigation} current=${address.name} />
    <main ref=${main} tabindex="-1"><${View} key=${address.name} ...${address} /></main>
  </div>`;
}

document.documentElement.dataset.theme = localStorage["skerry.theme"] ?? "system";
render(html`<${Console} />`, document.getElementById("root"));
