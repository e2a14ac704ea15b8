// The relay secret, and the client that sends it.
import { client } from "./http.js";

const KEY = "skerry.secret";
const HEADER = "x-relay-auth";

export const secret = () => localStorage.getItem(KEY);

export function signIn(value) {
  localStorage.setItem(KEY, value);
  dispatchEvent(new Event("session"));
}

export function signOut() {
  localStorage.removeItem(KEY);
  dispatchEvent(new Event("session"));
}

/** Signs in only if the server takes `value`. Otherwise it throws, and the stored secret stays. */
export async function checkAndSignIn(value) {
  await client(() => ({ [HEADER]: value })).get("/app/settings");
  signIn(value);
}

// A late refusal of an earlier secret must not remove the one that replaced it.
export const api = client(
  () => ({ [HEADER]: secret() ?? "" }),
  (sent) => sent[HEADER] === secret() && signOut(),
);
