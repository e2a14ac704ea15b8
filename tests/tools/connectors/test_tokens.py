import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from chalicelib.resources.connections import CONNECTIONS
from chalicelib.resources.scope import Scope
from chalicelib.tools.connectors import flow
from chalicelib.tools.connectors.tokens import access_token
from tests.support.oauth import VENDORS, browse
from tests.support.receiver import Reply
from tests.support.server import Client, ok


def health(client, connector):
    return ok(client.api.post(f"/connectors/{connector['id']}/test"))["health"]


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_rejected_token_is_refreshed_again_and_again(client, vendors, vendor):
    connector = vendors.connect(client, vendor)
    for _ in range(2):
        vendors.access_tokens.clear()
        assert health(client, connector)["status"] == "healthy"
    assert len(vendors.refreshes(vendor)) == 2


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_revoked_connection_says_so_until_it_is_connected_again(client, vendors, vendor):
    connector = vendors.connect(client, vendor)
    vendors.access_tokens.clear()
    vendors.refresh_tokens.clear()
    for _ in range(2):
        found = health(client, connector)
        assert (found["status"], found["isTokenExpired"], found["canRefresh"]) == ("needs_reauthorization", True, False)
    assert len(vendors.refreshes(vendor)) == 1
    vendors.connect(client, vendor)
    assert health(client, connector)["status"] == "healthy"


def test_a_vendors_outage_revokes_nothing(client, vendors):
    vendors.expires_in = 55
    connector = vendors.connect(client)
    vendors.script("/google/token", Reply(503, "Down"))
    vendors.access_tokens.clear()
    found = health(client, connector)
    assert (found["status"], found["canRefresh"]) == ("error", True) and "503" in found["error"]
    assert ok(client.api.get(f"/connectors/{connector['id']}"))["connector"]["status"] == "active"


def test_two_processes_spend_a_refresh_token_once(connected_server, client, vendors, own_server):
    second = own_server(vendors.environment(), data_dir=connected_server[0].data_dir)
    other = Client().connect(second.url, **{"X-Profile-Id": client.api.headers["X-Profile-Id"]})
    connector = vendors.connect(client, "github")
    vendors.access_tokens.clear()
    vendors.hold = threading.Event()
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda caller: health(caller, connector)["status"], [client, other] * 4)
        vendors.wait_for("/github/me", 1 + 8)
        vendors.hold.set()
        assert list(results) == ["healthy"] * 8
    assert len(vendors.refreshes("github")) == 1


@pytest.fixture
async def due(platform, vendors):
    """A scope, and its connection whose token is about to expire."""
    platform.settings.environ, vendors.expires_in = vendors.environment(), 55
    scope = Scope(platform, "default")
    started = await flow.start(scope, "github", vendors.url, None)
    back = httpx2.URL(browse(started.authorization_url).headers["location"])
    connection = await flow.finish(platform, "github", flow.Outcome(**back.params))
    vendors.expires_in = 3600
    return scope, connection.id


async def test_a_cancelled_caller_does_not_lose_the_new_refresh_token(due, vendors):
    vendors.hold = threading.Event()
    caller = asyncio.create_task(access_token(*due))
    await asyncio.to_thread(vendors.wait_for, "/github/token", 2)
    caller.cancel()
    vendors.hold.set()
    with pytest.raises(asyncio.CancelledError):
        await caller
    assert await access_token(*due) == vendors.issued[2]
    assert len(vendors.refreshes("github")) == 1


async def test_the_claim_of_a_worker_that_died_lapses(due, vendors):
    await CONNECTIONS.update(
        *due, lambda old: old.model_copy(update={"refreshing_until": old.updated_at.timestamp() + 1})
    )
    assert await access_token(*due) == vendors.issued[2]
