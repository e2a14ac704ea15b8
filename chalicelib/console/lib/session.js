// Who is signed in, which profile this tab works on, and the client that sends both.
import { client } from "./http.js";
import { caller } from "./rights.js";
import { followShared } from "./streams.js";

const KEY = "skerry.secret";
const HEADER = "x-relay-auth";
const OPEN_TO_EVERY_ROLE = "/v1/threads?limit=1";
const STALE_LINK = "That sign-in link is out of date: the server has another secret now.";
const STALE_SECRET = "You were signed out, because the server no longer accepts the secret or key that this browser kept.";

let linked, reason;
let profile = new URLSearchParams(location.search).get("profile");

/** A relay secret that its owner chose may look like a key, so a key is sent in both ways. */
const proof = (value) => ({ [HEADER]: value, ...(value.startsWith("skerry_") && { Authorization: `Bearer ${value}` }) });

export const secret = () => localStorage.getItem(KEY);
export const whySignedOut = () => reason;

const changed = () => dispatchEvent(new Event("session"));
addEventListener("storage", ({ key }) => (key === KEY || key === null) && changed());

export function signIn(value) {
  localStorage.setItem(KEY, value);
  reason = undefined;
  changed();
}

export function signOut(why) {
  localStorage.removeItem(KEY);
  reason = why;
  changed();
}

/** Signs in only if the server takes `value`. Otherwise it throws, and the stored secret stays. */
export async function checkAndSignIn(value) {
  await client(() => proof(value)).get(OPEN_TO_EVERY_ROLE);
  signIn(value);
}

/** A link replaces a stored secret only if the server takes it. */
export async function followSignInLink(value) {
  if (!secret() || secret() === value) return signIn((linked = value));
  await checkAndSignIn(value).catch((error) => {
    throw error.status === 401 ? new Error("That sign-in link is out of date, and was ignored.") : error;
  });
}

/** It never changes while a sign-in lasts, so no request of an action under way can reach another profile. */
export const profileId = () => profile;

/** The address of `hash` in a profile. */
export const inProfile = (id, hash) => `${location.pathname}?${new URLSearchParams({ profile: id })}${hash}`;

/** Options for a request that is about the server, and not this tab's profile. */
export const NO_PROFILE = { headers: { "X-Profile-Id": "" } };

/**
 * Learns what the caller may do, and gives { keyId, profile }. The tab's profile is a bound key's own, or else the one in the address,
 * or else the server's active one. The address names it from then on.
 */
export async function settleSession() {
  const info = await api.get("/v1/auth/info");
  if (!info.role) await api.get(OPEN_TO_EVERY_ROLE); // its refusal gives the reason, and signs out
  Object.assign(caller, { keyId: undefined }, info);
  profile = info.profileId;
  history.replaceState(history.state, "", inProfile(profile, location.hash));
  return { profile, keyId: caller.keyId };
}

const credentials = () => ({ ...proof(secret() ?? ""), "X-Profile-Id": profile ?? "" });

// A late refusal of an earlier secret must not remove the one that replaced it.
const refused = (sent) => sent[HEADER] === secret() && signOut(secret() === linked ? STALE_LINK : STALE_SECRET);

export const api = {
  ...client(credentials, refused),
  follow: (target, options) => followShared(target, credentials(), options),
};
