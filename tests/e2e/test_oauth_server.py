"""The code flow against npm's oidc-provider, which shares no code or assumption with ours."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from tests.support.environment import clean_environment, download_variables, free_port
from tests.support.server import eventually, ok

PACKAGE, SECRET = "oidc-provider@8.8.1", "a-client-secret"


@pytest.fixture
def server(own_server, tmp_path):
    env, port, log = clean_environment(tmp_path, **download_variables()), free_port(), tmp_path / "oidc.log"
    install = ["npm", "install", "--prefix", tmp_path, "--no-audit", "--no-fund", "--ignore-scripts", PACKAGE]
    subprocess.run(install, env=env, check=True)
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
