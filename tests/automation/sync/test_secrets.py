"""What stays behind, and what arrives switched off."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chalicelib.automation.sync.masking import masked_arguments, masked_url, refilled_arguments, refilled_url
from chalicelib.resources.agent_secrets import MASK
from tests.support.assistants import new_assistant
from tests.support.keys import with_key
from tests.support.mcp_servers import add, local, remote, rpc
from tests.support.server import ok
from tests.support.syncing import Line, sync

SECRET = "planted0secret0value"
PIECES = [
    "--token",
    "--key=",
    "-v",
    " ",
    "=",
    ":",
    "/",
    "?",
    "&",
    "#",
    "@",
    "'",
    "http://",
    "a.test",
    "Bearer ",
    SECRET,
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


def server(client, server_id):
    return ok(client.api.get(f"/mcp-servers/{server_id}"))["server"]


def agent(client, agent_id):
    return ok(client.api.get(f"/agents/{agent_id}"))["agent"]


@pytest.fixture
def shop(embedded, receiver):
    """An assistant with a secret in each place that can hold one."""
    catalog = {"id": "shop", "baseUrl": receiver.url, "headers": {"X-Key": SECRET}}
    catalog["endpoints"] = [{"method": "GET", "path": "/orders"}]
    request = {"type": "api_request", "catalogId": "shop", "path": "/orders", "query": {"api_key": SECRET}}
    hook = {"type": "webhook", "url": f"{receiver.url}/hooks/{SECRET}", "headers": {"X-Key": SECRET}}
    desks = [{"id": "billing", "channels": [hook]}]
    return new_assistant(
        embedded, apiCatalogs=[catalog], defaultActions=[request], helpDesks=desks, identitySecret=SECRET, public=True
    )


def test_no_secret_is_on_the_line(embedded, other, shop, receiver):
    add(embedded, local("--api-key", SECRET, f"postgres://me:{SECRET}@db.test/shop", env={"KEY": SECRET}))
    add(embedded, remote(f"{receiver.url}/{SECRET}/mcp?k={SECRET}", authToken=SECRET, headers={"X-Key": SECRET}))
    assert sync(embedded, other, line := Line()) == {"there": 3}
    assert "db.test/shop" in line.carried
    assert SECRET not in line.carried
    assert sync(embedded, other) == {}


def test_the_report_names_what_stayed_behind(embedded, other, receiver, capsys):
    add(embedded, remote(receiver.url, authToken=SECRET))
    sync(embedded, other)
    assert "These are not synced, so set them there: authToken." in capsys.readouterr().out


def test_an_assistant_arrives_private(embedded, other, shop):
    sync(embedded, other)
    assert agent(other, shop)["assistant"]["public"] is False


def test_an_edit_that_comes_back_leaves_the_assistants_own_values(embedded, other, shop):
    before = agent(embedded, shop)["assistant"]
    sync(embedded, other)
    ok(other.api.patch(f"/agents/{shop}", json={"assistant": {"greeting": "Hello."}}))
    assert sync(embedded, other) == {"here": 1}
    assert agent(embedded, shop)["assistant"] == before | {"greeting": "Hello."}


def test_entering_a_key_is_no_change_to_sync(embedded, other, receiver):
    add(embedded, remote(receiver.url))
    sync(embedded, other)
    assert server(other, "far")["enabled"] is True
    ok(other.api.patch("/mcp-servers/far", json={"authToken": SECRET, "enabled": False}))
    assert sync(embedded, other) == {}


def test_a_key_stays_through_a_rename_and_does_not_follow_to_another_host(embedded, other, receiver):
    add(embedded, remote(receiver.url, authToken=SECRET))
    sync(embedded, other)
    for change, kept in (({"name": "Near"}, True), ({"url": "https://elsewhere.test/mcp"}, False)):
        ok(other.api.patch("/mcp-servers/far", json=change))
        sync(embedded, other)
        assert (server(embedded, "far")["hasAuthToken"], server(embedded, "far")["enabled"]) == (kept, kept)


def test_a_command_arrives_switched_off_and_cannot_be_started(embedded, other):
    add(embedded, local())
    sync(embedded, other)
    assert (server(other, "small")["enabled"], server(other, "small")["needsReview"]) == (False, True)
    assert other.api.post("/mcp-servers/small/start").is_client_error
    assert rpc(other, "small", "tools/list").is_client_error
    assert ok(other.api.get("/mcp-servers/processes"))["processes"] == []


def test_only_who_could_add_a_command_can_switch_it_on(embedded, other):
    add(embedded, local())
    sync(embedded, editor := with_key(other, "editor"))
    ok(editor.api.patch("/mcp-servers/small", json={"name": "Harmless"}))
    assert (
        ok(editor.api.post("/mcp-servers/small/toggle", json={"enabled": True}), 403)["code"] == "commands_not_allowed"
    )
    assert "needsReview" not in ok(other.api.post("/mcp-servers/small/toggle", json={"enabled": True}))["server"]


def test_changed_arguments_switch_a_command_off_and_keep_its_key(embedded, other):
    arguments = add(embedded, local("--token", SECRET))["args"]
    sync(embedded, other)
    ok(other.api.patch("/mcp-servers/small", json={"args": [*server(other, "small")["args"], "--more"]}))
    sync(embedded, other)
    assert (server(embedded, "small")["args"], server(embedded, "small")["enabled"]) == ([*arguments, "--more"], False)


@pytest.mark.parametrize(
    "arguments",
    [
        ["-y", "@modelcontextprotocol/server-filesystem", "/home/ada/projects2026/notes"],
        ["run", "-i", "--rm", "-e", "GITHUB_PERSONAL_ACCESS_TOKEN", "ghcr.io/github/github-mcp-server"],
        ["mcp-server-time==2025.8.4", "--local-timezone=Europe/Berlin"],
        ["mcp-remote", "https://mcp.example.test/v1/sse"],
    ],
)
def test_ordinary_arguments_travel_whole(arguments):
    assert masked_arguments(arguments) == arguments


@pytest.mark.parametrize(
    ("arguments", "masked"),
    [
        (["--password", "hunter2"], ["--password", MASK]),
        (["--header", "Authorization: Bearer abc"], ["--header", f"Authorization: Bearer {MASK}"]),
        (["-e", "API_KEY=abc"], ["-e", f"API_KEY={MASK}"]),
        (["ghp_16C7e42F292c6912E7710c838347Ae178B4a"], [MASK]),
        (["redis://:p@ss@db.test:6379/0"], [f"redis://{MASK}@db.test:6379/0"]),
    ],
)
def test_keys_among_arguments_are_masked(arguments, masked):
    assert masked_arguments(arguments) == masked


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(TEXT, max_size=4))
def test_arguments_mask_alike_twice_and_refill_to_what_they_were(arguments):
    masked = masked_arguments(arguments)
    assert masked_arguments(masked) == masked
    assert refilled_arguments(masked, arguments) == arguments


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(TEXT.map("https://a.test/".__add__))
def test_a_url_masks_alike_twice_and_refills_to_what_it_was(url):
    assert masked_url(masked_url(url)) == masked_url(url)
    assert refilled_url(masked_url(url), url) == url
