// A visitor's token, and the client that sends it. Nothing that this page imports knows of the relay secret.
import { client } from "../lib/http.js";

const [, agentId] = location.pathname.match(/([^/]+)\/chat\/?$/);
const KEY = `skerry.visitor.${agentId}`;

export const base = `/v1/public/${agentId}`;
export const stranger = client(() => ({}));

const signed = new URLSearchParams(location.hash.slice(1)).get("identity");

/** A signed visitor's token is not kept, or it would outlast their signing out of the site. */
function storage() {
  try {
    return signed ? undefined : localStorage;
  } catch {
    return undefined; // some browsers give another site's frame none
  }
}

let token = storage()?.getItem(KEY);

function forget() {
  token = undefined;
  storage()?.removeItem(KEY);
}

export const visitor = client(() => ({ Authorization: `Bearer ${token}` }), forget);

async function admit() {
  ({ token } = await stranger.post(`${base}/visitors`, signed ? { identity: JSON.parse(signed) } : {}));
  storage()?.setItem(KEY, token);
}

/** Someone who only looks at the page does not become a visitor. */
export async function loadMessages() {
  if (signed && !token) await admit();
  if (!token) return [];
  try {
    return (await visitor.get(`${base}/messages`)).messages;
  } catch (error) {
    if (error.status === 401) return [];
    throw error;
  }
}

export async function post(route, body) {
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
