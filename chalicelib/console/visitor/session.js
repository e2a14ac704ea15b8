// A visitor's token, and the client that sends it. Nothing that this page imports knows of the relay secret.
import { client } from "../lib/http.js";
import { speak, WORDS } from "../talk/words.js";

const [, agentId] = location.pathname.match(/([^/]+)\/chat\/?$/);
const KEY = `skerry.visitor.${agentId}`;

export const base = `/v1/public/${agentId}`;
export const locale = new URLSearchParams(location.search).get("locale") || navigator.language;
export const framed = parent !== window;

const fromSite = new URLSearchParams(location.hash.slice(1));
const signed = fromSite.get("identity");

/** Some browsers give another site's frame no storage. The embed script then keeps the token in the site's. */
const siteStorage = {
  getItem: () => fromSite.get("token"),
  setItem: (_, token) => parent.postMessage({ skerryToken: token }, "*"),
  removeItem: () => parent.postMessage({ skerryToken: "" }, "*"),
};

/** A signed visitor's token is not kept, or it would outlast their signing out of the site. */
function storage() {
  try {
    return signed ? undefined : localStorage;
  } catch {
    return framed ? siteStorage : undefined;
  }
}

let token = storage()?.getItem(KEY);

/** A late refusal of an earlier token must not remove the one that replaced it. */
function forget({ Authorization }) {
  if (Authorization !== `Bearer ${token}`) return;
  token = undefined;
  storage()?.removeItem(KEY);
}

const stranger = client(() => ({}));
export const visitor = client(() => ({ Authorization: `Bearer ${token}` }), forget);

/** The server's own sentences are for developers. */
function inVisitorsWords(error) {
  const byStatus = { 0: WORDS.offline, 401: WORDS.signInExpired, 404: WORDS.gone, 429: WORDS.tooFast };
  const words = error.code === "identity_required" ? WORDS.signIn : (byStatus[error.status] ?? WORDS.failed);
  throw Object.assign(new Error(words), { status: error.status });
}

async function admit() {
  ({ token } = await stranger.post(`${base}/visitors`, signed ? { identity: JSON.parse(signed) } : {}));
  storage()?.setItem(KEY, token);
}

/** Someone who only looks at the page does not become a visitor. */
async function conversation() {
  if (signed && !token) await admit();
  if (!token) return { messages: [] };
  try {
    return { token, ...(await visitor.get(`${base}/messages`)) };
  } catch (error) {
    if (error.status === 401) return { messages: [] };
    throw error;
  }
}

async function postAsVisitor(route, body) {
  if (token) {
    try {
      return await visitor.post(base + route, body);
    } catch (error) {
      if (error.status !== 401) throw error;
    }
  }
  await admit();
  return visitor.post(base + route, body);
}

/** Loads the assistant, and gives the page its language and its colour. */
export async function describe() {
  speak([locale]);
  const described = await stranger.get(`${base}?${new URLSearchParams({ locale })}`).catch(inVisitorsWords);
  const { color, defaultLanguage } = described.assistant;
  speak([locale, defaultLanguage]);
  if (color) {
    document.documentElement.style.setProperty("--brand", color);
    document.documentElement.classList.add("branded");
  }
  return described;
}

export const loadConversation = () => conversation().catch(inVisitorsWords);
export const post = (route, body) => postAsVisitor(route, body).catch(inVisitorsWords);
