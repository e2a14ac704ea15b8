"""`skerry serve --relay`, through a real sshd on loopback."""

import asyncio
import hashlib
import hmac
import io
import os
import socket
import sys
from contextlib import asynccontextmanager

import httpx2
import psutil
import pytest

from chalicelib.platform.errors import Invalid
from skerry.local.relay import Tunnel
from tests.support.environment import clean_environment
from tests.support.server import RELAY_SECRET, TOKEN, Server, eventually, ok
from tests.support.sshd import Sshd, is_listening

PUBLIC_URL = "https://relay.example.com"


@pytest.fixture
def sshd():
    with Sshd() as started:
        yield started


def connection(server):
    return ok(server.app.get("/app/address"))["relay"]["connection"]


@pytest.fixture(scope="module")
def relayed(model, tmp_path_factory):
    """A server, its sshd, and a client at the far end, where the proxy would be."""
    env = model.environment() | {"SKERRY_PUBLIC_URL": PUBLIC_URL}
    with Sshd() as sshd, Server(tmp_path_factory.mktemp("relayed"), env, command=sshd.command) as server:
        eventually(lambda: connection(server)["state"] == "connected")
        headers = {"Host": "relay.example.com", "Connection": "close"}
        with httpx2.Client(base_url=f"http://127.0.0.1:{sshd.remote_port}", headers=headers, trust_env=False) as far:
            yield server, sshd, far


def test_a_webhook_arrives_with_its_signature_before_and_after_a_cut(relayed):
    server, sshd, far = relayed
    trigger = {"name": "Orders", "kind": "webhook", "modeId": "general", "prompt": "{{webhook.body}}"}
    made = ok(server.api.post("/triggers", json=trigger), 201)
    assert made["webhookUrl"] == PUBLIC_URL + made["webhookPath"]

    def deliver(body):
        ok(far.post(made["webhookPath"], content=body), 401)
        signature = hmac.new(made["webhookSecret"].encode(), body, hashlib.sha256).hexdigest()
        accepted = ok(far.post(made["webhookPath"], content=body, headers={"X-Webhook-Signature": signature}), 202)
        return server.finished(accepted["runId"])["content"]

    assert deliver(b"before") == "echo: before"
    since = connection(server)["since"]
    sshd.cut()
    eventually(lambda: (now := connection(server))["state"] == "connected" and now["since"] > since)
    assert deliver(b"after") == "echo: after"
    assert "closed by remote host" in connection(server)["lastError"]


@pytest.mark.parametrize("host", ["relay.example.com", "localhost", "127.0.0.1"])
def test_a_request_through_the_relay_needs_the_same_credentials(relayed, host):
    far, claims = relayed[2], {"Host": host, "X-Forwarded-For": "127.0.0.1"}
    token = claims | {"Authorization": f"Bearer {TOKEN}"}
    ok(far.get("/v1/agents", headers=claims), 401)
    ok(far.get("/v1/agents", headers=token))
    ok(far.get("/app/token", headers=token), 401)
    ok(far.get("/app/token", headers=claims | {"x-relay-auth": RELAY_SECRET}))


@pytest.mark.parametrize(("trusted", "statuses"), [("127.0.0.0/8", {401, 429}), ("192.0.0.8", {401})])
def test_the_relay_has_neither_loopbacks_trust_nor_its_rate_limit(sshd, own_server, trusted, statuses):
    server = own_server({"SKERRY_TRUSTED_PROXIES": trusted, "SKERRY_WRITES_PER_MINUTE": "1"}, command=sshd.command)
    eventually(lambda: connection(server)["state"] == "connected")

    def status(port, **headers):
        return httpx2.post(f"http://127.0.0.1:{port}/v1/runs", headers=headers, trust_env=False).status_code

    assert {status(sshd.remote_port, **{"X-Forwarded-For": f"192.0.2.{n}"}) for n in range(4)} == statuses
    assert status(server.port) == 401


def test_the_banner_shows_the_address_and_the_state(relayed):
    server, sshd, _ = relayed
    assert f"Its public address is {PUBLIC_URL}\n" in server.log()
    assert f"of {sshd.destination} is connected." in server.log()


def test_a_relay_alone_gives_a_public_address_and_makes_the_server_exposed(sshd, own_server):
    server = own_server(command=sshd.command)
    assert ok(server.app.get("/app/address"))["baseUrl"] == "https://127.0.0.1"
    command = {"id": "local", "name": "Local", "serverType": "local", "command": "true"}
    ok(server.api.post("/mcp-servers", json=command), 403)


@pytest.mark.parametrize("end", [Server.stop, Server.kill])
def test_no_ssh_outlives_the_server_whatever_its_config_says(sshd, own_server, end):
    lingering = ["ControlMaster auto", f"ControlPath {sshd.folder}/shared", "ControlPersist yes"]
    sshd.configure_client(*lingering, "ForkAfterAuthentication yes")
    server = own_server(command=sshd.command)
    eventually(lambda: connection(server)["state"] == "connected")
    [ssh] = [child for child in psutil.Process(server.process.pid).children() if child.name() == "ssh"]
    end(server)
    eventually(lambda: not is_listening(sshd.remote_port))
    eventually(lambda: not ssh.is_running() or ssh.status() == psutil.STATUS_ZOMBIE)


@asynccontextmanager
async def link_to(sshd):
    tunnel = Tunnel(sshd.destination, sshd.remote_port, sshd.folder / "ssh_config", clean_environment(sshd.folder))
    async with tunnel.kept_up():
        yield tunnel.relay.link


async def becomes(link, state):
    await asyncio.to_thread(eventually, lambda: link.state == state)


async def test_a_port_that_is_still_held_is_taken_once_it_is_free(sshd):
    with socket.create_server(("127.0.0.1", sshd.remote_port)) as holder:
        async with link_to(sshd) as link:
            await becomes(link, "failed")
            assert "holds that port" in link.last_error
            holder.close()
            await becomes(link, "connected")


async def test_it_connects_again_when_nothing_can_be_printed(sshd, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with io.TextIOWrapper(io.FileIO(writer, "w"), write_through=True) as broken, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", broken)
        patch.setattr(sys, "stderr", broken)
        async with link_to(sshd) as link:
            await becomes(link, "connected")
            sshd.cut()
            await asyncio.to_thread(eventually, lambda: link.last_error and link.state == "connected")
            assert is_listening(sshd.remote_port)


@pytest.mark.parametrize(("known", "advice"), [(None, "Connect once with ssh"), ("client", "Find out why")])
async def test_a_host_key_is_checked_even_if_the_config_says_not_to(sshd, known, advice):
    sshd.trust(known)
    sshd.configure_client("StrictHostKeyChecking no")
    async with link_to(sshd) as link:
        await becomes(link, "failed")
    assert "Host key verification failed" in link.last_error
    assert advice in link.last_error


async def test_a_key_that_the_server_does_not_know_is_reported(sshd):
    (sshd.folder / "client.pub").unlink()  # it is the server's list of keys
    async with link_to(sshd) as link:
        await becomes(link, "failed")
    assert "authorized_keys holds your key" in link.last_error


async def test_a_key_with_a_passphrase_is_reported_and_nobody_is_asked(sshd):
    sshd.make_key("client", "a passphrase")
    async with link_to(sshd) as link:
        await becomes(link, "failed")
    assert "to ssh-agent" in link.last_error


@pytest.mark.parametrize("destination", ["", "-V", "me@-V", "ssh://-V", "me@relay -V", "me@relay:22", "me@$(relay)"])
def test_what_is_no_destination_never_reaches_ssh(destination, tmp_path):
    with pytest.raises(Invalid, match="--relay takes user@host"):
        Tunnel(destination, 3847, tmp_path / "absent", {})


def test_a_missing_ssh_is_named_at_the_start(tmp_path):
    with pytest.raises(Invalid, match="there is none on PATH"):
        Tunnel("me@127.0.0.1", 3847, None, {"PATH": str(tmp_path)})


def test_a_mistake_in_the_ssh_config_is_named_at_the_start(tmp_path):
    (tmp_path / "config").write_text("Prot 22\n")
    with pytest.raises(Invalid, match="Bad configuration option: prot"):
        Tunnel("me@127.0.0.1", 3847, tmp_path / "config", clean_environment(tmp_path))
