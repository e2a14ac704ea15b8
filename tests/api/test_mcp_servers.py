import pytest

from tests.support.mcp_servers import add, local, remote
from tests.support.oauth import OAuthVendors
from tests.support.receiver import Receiver
from tests.support.server import ok

URL = "http://127.0.0.1:1/mcp"
SECRETS = {"authToken": "token-secret", "headers": {"X-Team": "header-secret"}, "env": {"KEY": "env-secret"}}
FORBIDDEN = ("customOAuth", "hubPackageId", "profileId", "connectorId", "teamPublished", "teamOrgId")


def patch(client, **fields):
    return ok(client.api.patch("/mcp-servers/far", json=fields))["server"]


def test_a_server_is_kept_changed_and_deleted_and_never_shows_a_secret(skerry):
    created = add(skerry, remote(URL, **SECRETS, **dict.fromkeys(FORBIDDEN, "x"), vectorClock={"x": 9}))
    assert created.items() >= remote(URL, enabled=True, hasAuthToken=True, headerNames=["X-Team"]).items()
    assert not created.keys() & {*SECRETS, *FORBIDDEN} and list(created["vectorClock"].values()) == [1]
    changed = patch(skerry, name="New", headers={"X-Other": "other-secret"})
    assert (changed["name"], changed["headerNames"], changed["hasAuthToken"]) == ("New", ["X-Team", "X-Other"], True)
    off = ok(skerry.api.post("/mcp-servers/far/toggle", json={"enabled": False}))["server"]
    assert (off["enabled"], list(off["vectorClock"].values())) == (False, [3])
    assert ok(skerry.api.get("/mcp-servers"))["servers"] == [off] == [ok(skerry.api.get("/mcp-servers/far"))["server"]]
    assert "secret" not in str([created, changed, off]).lower()
    ok(skerry.api.patch("/mcp-servers/far", json={}, headers={"If-Match": '"1"'}), 412)
    ok(skerry.api.post("/mcp-servers", json=remote(URL)), 409)
    ok(skerry.api.delete("/mcp-servers/far"), 204)
    ok(skerry.api.get("/mcp-servers/far"), 404)


def test_secrets_are_sealed_at_rest(embedded, shared_servers):
    add(embedded, remote(URL, description="a-plain-description", **SECRETS))
    stored = b"".join(path.read_bytes() for path in shared_servers("embedded").data_dir.glob("*") if path.is_file())
    assert b"a-plain-description" in stored
    assert not any(secret in stored for secret in (b"token-secret", b"header-secret", b"env-secret"))


def test_saving_does_not_connect(embedded):
    with Receiver() as receiver:
        add(embedded, remote(receiver.url))
        add(embedded, local())
        assert ok(embedded.api.get("/mcp-servers/processes")) == {"processes": []} and not receiver.requests()


@pytest.mark.parametrize("url", ["http://127.0.0.1:2/mcp", "https://127.0.0.1:1/mcp", "http://localhost:1/mcp"])
def test_another_origin_drops_the_credentials(embedded, url):
    add(embedded, remote(URL, **SECRETS))
    assert patch(embedded, url=f"{URL}/other").items() >= {"hasAuthToken": True, "headerNames": ["X-Team"]}.items()
    moved = patch(embedded, url=url, headers={"X-New": "given again"})
    assert (moved["hasAuthToken"], moved["headerNames"]) == (False, ["X-New"])


@pytest.mark.parametrize(
    ("body", "path"),
    [
        (local(command=None), "command"),
        (local(args=["a\0b"]), "args.0"),
        (local(transportType="sse"), "transportType"),
        (local(serverType="other"), "serverType"),
        (remote(None), "url"),
        (remote("ftp://127.0.0.1/"), "url"),
        (remote("http://user:password@127.0.0.1:1/"), "url"),
        (remote(URL, authToken="one\r\nX-Two: 2"), "authToken"),
        (remote(URL, timeoutMs=0), "timeoutMs"),
        (remote(URL, specType="openapi"), "specPath"),
        (remote(None, specPath=URL, authToken="token"), "url"),
        (remote(URL, oauthConnectionId="nothing"), "oauthConnectionId"),
        (remote(URL, credentialId="nothing"), "credentialId"),
    ],
)
def test_a_wrong_field_is_named(embedded, body, path):
    assert ok(embedded.api.post("/mcp-servers", json=body), 400)["details"][0]["path"] == path


@pytest.mark.parametrize("server_id", ["processes", "calculator"])
def test_an_id_that_means_something_else_is_refused(embedded, server_id):
    ok(embedded.api.post("/mcp-servers", json=remote(URL, id=server_id)), 409)


def test_a_server_that_is_exposed_takes_commands_only_from_its_own_apps(own_server):
    server = own_server({"SKERRY_PUBLIC_URL": "https://skerry.example"})
    for body in (local(), remote(URL, env={"A": "b"}), remote(URL, specPath="spec.json")):
        assert "SKERRY_ALLOW_COMMANDS" in ok(server.api.post("/mcp-servers", json=body), 403)["error"]
    add(server, remote(URL, specPath=f"{URL}/spec.json"))
    ok(server.app.post("/v1/mcp-servers", json=local()), 201)
    for change in ({"command": "sh"}, {"args": None}, {"env": {"A": "b"}}):
        ok(server.api.patch("/mcp-servers/small", json=change), 403)
    ok(server.api.patch("/mcp-servers/small", json={"name": "Renamed"}))

    server.stop()
    server.env["SKERRY_ALLOW_COMMANDS"] = "1"
    ok(server.start().api.patch("/mcp-servers/small", json={"env": {"A": "b"}}))


def test_on_an_exposed_server_the_token_cannot_choose_where_a_connectors_token_goes(own_server):
    with OAuthVendors() as vendors:
        server = own_server(vendors.environment())
        vendors.connect(server)
    [connection] = ok(server.api.get("/connectors"))["connectors"]
    add(server, remote(URL, oauthConnectionId=connection["id"]))
    server.stop()
    server.env["SKERRY_PUBLIC_URL"] = "https://skerry.example"
    server.start()

    for field in ("oauthConnectionId", "credentialId"):
        body = remote(URL, id=field, **{field: connection["id"]})
        assert "connector" in ok(server.api.post("/mcp-servers", json=body), 403)["error"]
        ok(server.app.post("/v1/mcp-servers", json=body), 201)
    for change in (
        {"url": f"{URL}/echo"},
        {"url": "http://127.0.0.1:2/mcp", "oauthConnectionId": connection["id"]},
        {"specPath": f"{URL}/spec.json"},
        {"headers": {"Host": "other.example"}},
        {"authHeader": "X-Echoed"},
        {"authType": "basic"},
    ):
        ok(server.api.patch("/mcp-servers/far", json=change), 403)
    assert patch(server, name="Renamed", enabled=False)["oauthConnectionId"] == connection["id"]
    assert "oauthConnectionId" not in patch(server, url="http://127.0.0.1:2/mcp")
