import socket

import httpx2
import pytest

from tests.support.server import RELAY_SECRET, TOKEN, ok


def bare(client, path, method="GET", **options):
    return httpx2.request(method, client.url + path, trust_env=False, **options)


def raw_reply(client, head):
    """Sends a request's head and no body."""
    with socket.create_connection(("127.0.0.1", httpx2.URL(client.url).port), timeout=30) as connection:
        connection.sendall(head.encode() + b"\r\n\r\n")
        return connection.recv(4096).decode()


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Authorization": "Bearer wrong"},
        {"Authorization": "Bearer"},
        {"Authorization": f"Basic {TOKEN}"},
        {"Authorization": f"Bearer {RELAY_SECRET}"},
        {"Authorization": "Bearer é".encode("latin-1")},
        {"x-relay-auth": TOKEN},
        {"Cookie": f"token={TOKEN}"},
    ],
)
def test_a_missing_or_wrong_credential_is_401(skerry, headers):
    assert ok(bare(skerry, "/v1/agents", headers=headers), 401)["code"] == "unauthorized"


def test_the_token_does_not_open_the_apps_routes(skerry):
    reply = bare(skerry, "/app/settings", headers={"Authorization": f"Bearer {TOKEN}"})
    assert "relay secret" in ok(reply, 401)["error"]


def test_auth_info_needs_no_credential_and_tells_none(skerry):
    info = ok(bare(skerry, "/v1/auth/info"))
    assert info["publicApiEnabled"] is info["tokenConfigured"] is True
    assert TOKEN not in info["instructions"] and RELAY_SECRET not in info["instructions"]


def test_the_switch_stops_the_token_and_not_the_relay_secret(own_server):
    server = own_server()
    ok(server.app.patch("/app/settings", json={"publicApiEnabled": False}))
    assert ok(server.api.get("/agents"), 403)["code"] == "public_api_disabled"
    assert ok(bare(server, "/v1/agents", headers={"X-ReLaY-aUtH": RELAY_SECRET}))["agents"]
    assert ok(bare(server, "/v1/auth/info"))["publicApiEnabled"] is False
    ok(server.app.patch("/app/settings", json={"publicApiEnabled": True}))
    ok(server.api.get("/agents"))


def test_credentials_and_size_are_checked_before_the_body_is_read(embedded):
    head = "POST /v1/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}"
    assert raw_reply(embedded, head.format(1000)).startswith("HTTP/1.1 401")
    too_long = head.format(50 * 2**20 + 1) + f"\r\nAuthorization: Bearer {TOKEN}"
    assert raw_reply(embedded, too_long).startswith("HTTP/1.1 413")


def test_only_known_host_names_are_answered_and_no_other_origin_may_read(own_server):
    server = own_server({"SKERRY_PUBLIC_URL": "https://agents.example.com"})
    for host in ("localhost:1", "[::1]:3847", "agents.example.com"):
        reply = server.api.get("/agents", headers={"Host": host, "Origin": "https://other.example.com"})
        assert reply.status_code == 200 and "access-control-allow-origin" not in reply.headers
    for host in ("rebound.example.com", "localhost.example.com", "["):
        assert "SKERRY_PUBLIC_URL" in ok(server.api.get("/agents", headers={"Host": host}), 403)["error"]


@pytest.mark.parametrize("backend", ["embedded", "moto"])
def test_reads_and_writes_have_separate_limits_for_each_address(own_server, backend):
    server = own_server({"SKERRY_READS_PER_MINUTE": "", "SKERRY_WRITES_PER_MINUTE": ""}, backend=backend)
    writes = [server.api.post("/threads", headers={"X-Forwarded-For": f"192.0.2.{n}"}) for n in range(31)]
    assert [reply.status_code for reply in writes] == [201] * 30 + [429]
    assert 1 <= int(writes[-1].headers["retry-after"]) <= 60 and "30 writes" in writes[-1].json()["error"]
    assert server.api.delete("/threads/any").status_code == 429
    assert [server.api.get("/threads/active").status_code for _ in range(101)] == [200] * 100 + [429]
    assert len(ok(server.app.get("/v1/threads"))["threads"]) == 30
