"""The five OAuth vendors on loopback, each with its own habits. Refresh tokens work once, except at Google."""

import base64
import hashlib
from functools import partial
from urllib.parse import urlencode

import httpx2

from tests.support.receiver import Receiver, Reply
from tests.support.server import ok, unique

VENDORS = ("google", "microsoft", "github", "notion", "slack")
CLIENT_ID, CLIENT_SECRET = "skerry-app", "client-secret-4f1c9a"


def identity(vendor, email):
    return {
        "google": {"sub": f"id-{email}", "email": email},
        "microsoft": {"id": f"id-{email}", "mail": None, "userPrincipalName": email, "displayName": "Tester"},
        "github": {"id": len(email), "login": "tester", "email": None},
        "notion": {"id": email, "bot": {"workspace_name": "Notes", "owner": {"user": {"person": {"email": email}}}}},
        "slack": {"ok": True, "team": "Team", "team_id": "T1", "user_id": email},
    }[vendor]


class OAuthVendors(Receiver):
    def __init__(self):
        super().__init__()
        self.reset()

    def reset(self):
        self.email, self.expires_in, self.hold = "user@example.test", 3600, None
        self.codes, self.access_tokens, self.refresh_tokens, self.issued = {}, {}, {}, []
        self._received.clear()
        for vendor in VENDORS:
            for name, answer in (("authorize", self._authorize), ("token", self._token), ("me", self._me)):
                self.script(f"/{vendor}/{name}", partial(answer, vendor))
        self.script("/github/me/emails", lambda _: Reply(json=[{"email": self.email, "primary": True}]))

    def environment(self):
        return {
            f"SKERRY_OAUTH_{vendor.upper()}_{name}": value
            for vendor in VENDORS
            for name, value in {
                "CLIENT_ID": CLIENT_ID,
                "CLIENT_SECRET": CLIENT_SECRET,
                "AUTHORIZE_URL": f"{self.url}/{vendor}/authorize",
                "TOKEN_URL": f"{self.url}/{vendor}/token",
                "IDENTITY_URL": f"{self.url}/{vendor}/me",
                "API_URL": self.url,
            }.items()
        }

    def consent(self, client, vendor="google", **body):
        """The URL that the vendor sends the browser back to."""
        started = ok(client.app.post(f"/auth/{vendor}/start", json=body))
        return browse(started["authorizationUrl"]).headers["location"]

    def connect(self, client, vendor="google"):
        page = browse(self.consent(client, vendor))
        assert page.status_code == 200, page.text
        return max(ok(client.api.get("/connectors"))["connectors"], key=lambda found: found["updatedAt"])

    def refreshes(self, vendor):
        return [request for request in self.requests(f"/{vendor}/token") if b"refresh_token" in request.body]

    def api(self, path, reply):
        """Scripts a path that needs a live access token."""
        self.script(path, lambda request: reply if self._owner(request) else Reply(401, json={}))

    def _owner(self, request):
        return self.access_tokens.get(request.headers["authorization"].removeprefix("Bearer "))

    def _authorize(self, vendor, request):
        asked = request.query
        assert (asked["client_id"], asked["response_type"], asked["code_challenge_method"]) == (
            CLIENT_ID,
            "code",
            "S256",
        )
        self.codes[code := unique("code")] = asked
        return Reply(
            302, headers={"Location": f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"}
        )

    def _token(self, vendor, request):
        fields = request.json() if vendor == "notion" else request.form()
        refuse = partial(self._refuse, vendor)
        basic = "Basic " + base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        in_body = (fields.get("client_id"), fields.get("client_secret")) == (CLIENT_ID, CLIENT_SECRET)
        if not (request.headers.get("authorization") == basic if vendor in ("notion", "slack") else in_body):
            return refuse("invalid_client")
        refreshing = fields["grant_type"] == "refresh_token"
        if refreshing:
            spend = self.refresh_tokens.get if vendor == "google" else self.refresh_tokens.pop
            if not (email := spend(fields["refresh_token"], None)):
                dead = {"github": "bad_refresh_token", "slack": "invalid_refresh_token"}.get(vendor, "invalid_grant")
                return refuse(dead, f"{fields['refresh_token']} is not valid")
        else:
            asked, email = self.codes.pop(fields["code"], {}), self.email
            proof = base64.urlsafe_b64encode(hashlib.sha256(fields["code_verifier"].encode()).digest()).rstrip(b"=")
            if (asked.get("code_challenge"), asked.get("redirect_uri")) != (proof.decode(), fields["redirect_uri"]):
                return refuse("invalid_grant")
        grant = {"access_token": unique("access-")}
        self.access_tokens[grant["access_token"]] = email
        if not (refreshing and vendor == "google"):
            grant["refresh_token"] = unique("refresh-")
            self.refresh_tokens[grant["refresh_token"]] = email
        self.issued += grant.values()
        if vendor != "notion":
            grant["expires_in"] = self.expires_in
        if vendor == "github" and request.headers["accept"] != "application/json":
            return Reply(body=urlencode(grant))
        return Reply(json=grant, hold=self.hold)

    def _refuse(self, vendor, error, description=None):
        return Reply(
            200 if vendor in ("github", "slack") else 400, json={"error": error, "error_description": description}
        )

    def _me(self, vendor, request):
        if vendor == "notion" and "notion-version" not in request.headers:
            return Reply(400, json={"code": "missing_version"})
        if email := self._owner(request):
            return Reply(json=identity(vendor, email))
        return Reply(json={"ok": False, "error": "invalid_auth"}) if vendor == "slack" else Reply(401, json={})


def browse(url):
    """A browser, which has no credential."""
    return httpx2.get(url, trust_env=False, verify=False, timeout=120)
