"""Connectors and users sign in at npm's oidc-provider, which shares no code or assumption with ours."""

import base64
import hashlib
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from tests.support.environment import clean_environment, free_port
from tests.support.npm import npm_install
from tests.support.server import eventually, ok
from tests.support.users import holding

PACKAGE, SECRET = "oidc-provider@8.8.1", "a-client-secret"


@pytest.fixture
def server(own_server, tmp_path):
    env, port, log = clean_environment(tmp_path), free_port(), tmp_path / "oidc.log"
    (tmp_path / "node_modules").symlink_to(npm_install(PACKAGE) / "node_modules")
    script = shutil.copy(Path(__file__).with_name("oidc_server.mjs"), tmp_path)
    issuer = f"http://127.0.0.1:{port}"
    app = {"CLIENT_ID": "skerry", "CLIENT_SECRET": SECRET, "API_URL": issuer}
    app |= {"AUTHORIZE_URL": f"{issuer}/auth", "TOKEN_URL": f"{issuer}/token", "IDENTITY_URL": f"{issuer}/me"}
    server = own_server({f"SKERRY_OAUTH_GOOGLE_{name}": value for name, value in app.items()})
    command = ["node", script, str(port), f"{server.url}/auth/google/callback", SECRET]
    with log.open("w") as output, subprocess.Popen(command, env=env, stdout=output, stderr=output) as provider:
        try:
            eventually(lambda: "listening" in log.read_text() or provider.poll() is not None)
            assert provider.poll() is None, log.read_text()
            server.issuer = issuer
            yield server
        finally:
            provider.kill()


def sign_in(server, *, consents=True):
    started = ok(server.app.post("/auth/google/start", json={"scopes": []}))
    with httpx2.Client(follow_redirects=True, trust_env=False, timeout=120) as browser:
        page = browser.get(started["authorizationUrl"])
        page = browser.post(page.url, data={"prompt": "login", "login": "user", "password": "any"})
        return browser.post(page.url, data={"prompt": "consent"}) if consents else browser.get(f"{page.url}/abort")


def test_an_account_is_connected_and_stays_so_through_parallel_refreshes_and_a_crash(server):
    refused = sign_in(server, consents=False)
    assert refused.status_code == 400 and "access_denied" in refused.text

    page = sign_in(server)
    assert page.status_code == 200 and "user@example.test is connected" in page.text
    (connector,) = ok(server.api.get("/connectors"))["connectors"]
    assert (connector["email"], connector["scopes"]) == ("user@example.test", ["openid", "email"])

    def status(_=None):
        return ok(server.api.post(f"/connectors/{connector['id']}/test"))["health"]["status"]

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(status, range(36))) == ["healthy"] * 36
    server.kill()
    server.start()
    assert status() == "healthy"
    assert ok(server.api.get(f"/connectors/{connector['id']}"))["connector"]["lastRefreshedAt"]


def id_token(server, login):
    """Signs in as the operator's own web app would, and takes the code from the last redirect."""
    verifier, back = "v" * 43, f"{server.url}/auth/google/callback"
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()
    app = {"client_id": "skerry", "redirect_uri": back}
    asked = {"response_type": "code", "scope": "openid email", "code_challenge": challenge}
    with httpx2.Client(base_url=server.issuer, follow_redirects=True, trust_env=False, timeout=120) as browser:
        page = browser.get("/auth", params=app | asked | {"code_challenge_method": "S256"})
        page = browser.post(page.url, data={"prompt": "login", "login": login, "password": "any"})
        code = browser.post(page.url, data={"prompt": "consent"}).url.params["code"]
        grant = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier, "client_secret": SECRET}
        return ok(browser.post("/token", data=app | grant))["id_token"]


def test_users_who_sign_in_at_the_provider_each_have_their_own_threads(server):
    found = ok(httpx2.get(f"{server.issuer}/.well-known/openid-configuration", trust_env=False))
    trusted = {"jwksUrl": found["jwks_uri"], "issuer": found["issuer"], "audience": "skerry", "groupClaim": "email"}
    ok(server.app.patch("/app/profiles/default", json={"jwt": trusted | {"agentIds": ["general"]}}))
    ada, bob = (holding(server, id_token(server, login)) for login in ("ada", "bob"))

    thread_id = ada.ask("hello")["threadId"]

    (thread,) = ok(ada.api.get("/threads"))["threads"]
    assert (thread["id"], thread["userId"], thread["groupId"]) == (thread_id, "ada", "ada@example.test")
    assert ok(bob.api.get("/threads"))["threads"] == []
    ok(bob.api.get(f"/threads/{thread_id}"), 404)
