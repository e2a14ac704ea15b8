"""Signing in to a remote MCP server that the SDK's own OAuth protects."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import httpx2
import pytest

from chalicelib.platform.egress import Refused
from chalicelib.platform.settings import Settings
from chalicelib.resources.mcp_servers import McpFields, StoredMcpServer
from chalicelib.resources.repository import Record
from chalicelib.resources.scope import Scope
from chalicelib.tools.mcp import oauth
from chalicelib.tools.mcp.sign_in import SignInOptions
from tests.support.mcp_servers import ProtectedServer, add, mcp_tools, remote, rpc, run_tool
from tests.support.receiver import Receiver, Reply
from tests.support.server import ok

HELD = "You hold [hidden]."


@pytest.fixture(scope="module")
def shared_far(tmp_path_factory):
    with ProtectedServer(tmp_path_factory.mktemp("protected")) as server:
        yield server


@pytest.fixture
def far(shared_far):
    shared_far.state(issued=[], refresh={}, refreshes=0, calls=0, lifetime=3600, is_down=False)
    return shared_far


def browse(url):
    return httpx2.get(url, trust_env=False, verify=False, timeout=120)


def start(client, **options):
    return client.api.post("/mcp-servers/far/sign-in", json=options)


def consent(client, **options):
    """Starts a sign-in and allows it. Returns the address to which the browser is sent back."""
    page = browse(ok(start(client, **options))["authorizationUrl"]).headers["location"]
    return httpx2.URL(httpx2.URL(page).params["back"])


def sign_in(client, far):
    add(client, remote(f"{far.url}/mcp"))
    page = browse(consent(client))
    assert page.status_code == 200, page.text


def whoami(client):
    return rpc(client, "far", "tools/call", name="whoami", arguments={})


def answer(client):
    return ok(whoami(client))["result"]["content"][0]["text"]


def status(client):
    return ok(client.api.get("/mcp-servers/far"))["server"].get("signInStatus")


def has_tokens(server, client):
    with closing(sqlite3.connect(f"file:{server.data_dir / 'skerry.db'}?mode=ro", uri=True)) as database:
        partition = f"{client.api.headers['x-profile-id']}#mcp-sign-ins"
        return bool(database.execute("select 1 from items where partition = ?", (partition,)).fetchall())


def test_a_protected_server_asks_for_a_sign_in(embedded, far):
    add(embedded, remote(f"{far.url}/mcp"))
    assert "asks its owner to sign in" in ok(whoami(embedded), 503)["error"]


def test_after_a_sign_in_an_agent_can_use_the_servers_tools(skerry, model, far):
    sign_in(skerry, far)
    assert HELD in run_tool(skerry, model, "far", "far__whoami")
    assert status(skerry) == "active"


def test_two_processes_share_a_sign_in_and_its_one_refresh(own_server, far):
    first = own_server()
    second = own_server(data_dir=first.data_dir)
    add(first, remote(f"{far.url}/mcp"))
    far.state(lifetime=1)
    assert browse(consent(first).copy_with(port=httpx2.URL(second.url).port)).status_code == 200
    for refreshes in (1, 2):  # the first token is about to expire, and the second is refused before its time
        with ThreadPoolExecutor() as pool:
            assert list(pool.map(answer, [first, second] * 3)) == [HELD] * 6
        seen = far.state(access={})
        assert (seen["refreshes"], seen["calls"]) == (refreshes, 6 * refreshes)
    stored = b"".join(path.read_bytes() for path in first.folder.parent.rglob("*") if path.is_file())
    assert [secret for secret in seen["issued"] if secret.encode() in stored] == []

    ok(first.api.delete("/mcp-servers/far/sign-in"), 204)
    assert "asks its owner to sign in" in ok(whoami(second), 503)["error"]


def test_a_revoked_grant_is_shown_and_mended_by_a_new_sign_in(embedded, far):
    sign_in(embedded, far)
    assert answer(embedded) == HELD
    far.state(access={}, refresh={})
    assert "must sign in again" in whoami(embedded).json()["error"]
    assert (status(embedded), far.state()["calls"]) == ("needs_reauthorization", 1)
    browse(consent(embedded))
    assert (status(embedded), answer(embedded)) == ("active", HELD)


def test_an_outage_of_the_token_endpoint_loses_no_sign_in(embedded, far):
    sign_in(embedded, far)
    far.state(access={}, is_down=True)
    assert "HTTP 500" in whoami(embedded).json()["error"]
    far.state(is_down=False)
    assert answer(embedded) == HELD


def test_missing_scopes_are_named(embedded, far):
    add(embedded, remote(f"{far.url}/mcp"))
    browse(consent(embedded, scopes=["other"]))
    assert "more scopes (notes)" in whoami(embedded).json()["error"]


def test_signing_out_revokes_the_grant_and_withdraws_the_tools(embedded, far):
    sign_in(embedded, far)
    assert list(mcp_tools(embedded)) == ["far__whoami"]
    for _ in range(2):
        ok(embedded.api.delete("/mcp-servers/far/sign-in"), 204)
    assert (status(embedded), mcp_tools(embedded), far.state()["refresh"]) == (None, {}, [])


@pytest.mark.parametrize(
    ("method", "path", "change", "kept"),
    [
        ("DELETE", "/sign-in", None, False),
        ("DELETE", "", None, False),
        ("PATCH", "", {"url": "/other"}, False),
        ("PATCH", "", {"headers": {"X-Tenant": "other"}}, False),
        ("PATCH", "", {"authToken": "{{secrets.token}}"}, False),
        ("PATCH", "", {"name": "Farther", "enabled": False}, True),
    ],
)
def test_tokens_stay_only_with_the_address_that_they_are_for(embedded, shared_servers, far, method, path, change, kept):
    sign_in(embedded, far)
    change = change and {name: far.url + value if name == "url" else value for name, value in change.items()}
    assert embedded.api.request(method, f"/mcp-servers/far{path}", json=change).is_success
    assert has_tokens(shared_servers("embedded"), embedded) == kept
    assert any("signedInAt" in server for server in ok(embedded.api.get("/mcp-servers"))["servers"]) == kept


@pytest.mark.parametrize("deleted", [False, True])
def test_a_server_that_changed_during_the_sign_in_gets_no_tokens(embedded, shared_servers, far, deleted):
    add(embedded, remote(f"{far.url}/mcp"))
    back = consent(embedded)
    if deleted:
        ok(embedded.api.delete("/mcp-servers/far"), 204)
        add(embedded, remote(f"{far.url}/mcp"))
    else:
        ok(embedded.api.patch("/mcp-servers/far", json={"url": f"{far.url}/other"}))
    assert "was changed during the sign-in" in browse(back).text
    assert not has_tokens(shared_servers("embedded"), embedded)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda back: back.copy_set_param("state", "other"), "is unknown"),
        (lambda back: back.copy_with(path=f"/auth/mcp/{'0' * 32}/callback"), "is unknown"),
        (lambda back: back.copy_set_param("iss", "other"), "iss is not"),
        (lambda back: back.copy_set_param("error", "access_denied"), "access_denied"),
        (lambda back: back.copy_set_param("code", "other"), "invalid_grant"),
    ],
)
def test_a_wrong_or_refused_callback_signs_nobody_in(embedded, far, spoil, cause):
    add(embedded, remote(f"{far.url}/mcp"))
    assert cause in browse(spoil(consent(embedded))).text
    assert status(embedded) is None


def test_a_callback_works_once(embedded, far):
    add(embedded, remote(f"{far.url}/mcp"))
    back = consent(embedded)
    assert [browse(back).status_code for _ in range(2)] == [200, 400]
    assert answer(embedded) == HELD


def test_a_service_with_no_registration_takes_an_app_of_the_owners(embedded, tmp_path):
    with ProtectedServer(tmp_path, CLOSED="1") as far:
        add(embedded, remote(f"{far.url}/mcp"))
        refusal = ok(start(embedded), 422)
        assert refusal["code"] == "client_id_needed"
        app = {"client_id": "ours", "client_secret": "hush", "token_endpoint_auth_method": "client_secret_post"}
        far.state(client=app | {"scope": "notes", "redirect_uris": re.findall(r"URI (\S+),", refusal["error"])})
        browse(consent(embedded, clientId="ours", clientSecret="hush"))
        far.state(access={})
        assert answer(embedded) == HELD


def test_a_server_with_a_token_cannot_be_signed_in_to(embedded, far):
    add(embedded, remote(f"{far.url}/mcp", authToken="{{secrets.token}}"))
    assert "no token" in ok(start(embedded), 400)["error"]


def test_a_server_with_no_oauth_says_so(embedded, receiver):
    add(embedded, remote(f"{receiver.url}/mcp"))
    assert "publishes no OAuth metadata" in ok(start(embedded), 422)["error"]


async def test_a_public_server_cannot_send_the_sign_in_to_a_private_address(platform, receiver, monkeypatch):
    monkeypatch.setattr(oauth, "reach", lambda _: "public")
    scope = Scope(replace(platform, settings=Settings(egress_allow=receiver.url.removeprefix("http://"))), "default")
    fields = McpFields.model_validate(remote(f"{receiver.url}/mcp"))
    with Receiver() as private:
        metadata = {"resource": fields.url, "authorization_servers": [private.url]}
        receiver.script("/.well-known/oauth-protected-resource/mcp", Reply(json=metadata))
        server = StoredMcpServer.sealed(Record(id="far"), fields, platform.vault)
        with pytest.raises(Refused, match="private address"):
            await oauth.start(scope, server, receiver.url, SignInOptions())
        assert (bool(receiver.requests()), private.requests()) == (True, [])
