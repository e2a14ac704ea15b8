// The relay secret, and the client that sends it.
import { client } from "./http.js";

const KEY = "skerry.secret";

export const secret = () => localStorage.getItem(KEY);

export function signIn(value) {
  localStorage.setItem(KEY, value);
  dispatchEvent(new Event("session"));
}

export function signOut() {
  localStorage.removeItem(KEY);
  dispatchEvent(new Event("session"));
}

export const api = client(() => ({ "x-relay-auth": secret() ?? "" }), signOut);
