"""Replacing the API token and the relay secret."""

import re
from dataclasses import replace

import pytest
from pydantic import SecretStr

from chalicelib.platform.errors import Conflict
from chalicelib.platform.secrets import Secrets
from chalicelib.platform.settings import Settings
from chalicelib.resources.credentials import adopt_variables, read_secret, rotate
from tests.support.server import RELAY_SECRET, TOKEN, ok


def status(server, token):
    return server.api.get("/agents", headers={"Authorization": f"Bearer {token}"}).status_code


async def start(platform, **variables):
    """Gives the token of a server that starts with these variables."""
    await adopt_variables(started := replace(platform, settings=Settings(**variables)))
    return await read_secret(started, "api_token")


def test_a_rotation_reaches_another_process_and_outlasts_a_restart_with_the_old_variables(own_server):
    first = own_server()
    second = own_server(data_dir=first.data_dir)
    token = ok(first.app.post("/app/token/rotate"))["token"]
    ok(first.app.post("/app/relay-secret/rotate", json={"secret": "my-own-secret"}))
    assert (status(second, TOKEN), status(second, token)) == (401, 200)
    ok(second.app.get("/app/token"), 401)
    assert ok(second.app.get("/app/token", headers={"x-relay-auth": "my-own-secret"})) == {"token": token}
    assert first.cli("token").stdout.strip() == token
    first.stop()
    first.start()
    assert (status(first, TOKEN), status(first, token)) == (401, 200)
    assert "SKERRY_API_TOKEN is ignored" in first.log()
    assert [file for file in first.data_dir.glob("*.*") if token.encode() in file.read_bytes()] == []


def test_the_token_that_a_variable_replaced_does_not_come_back(own_server):
    server = own_server({"SKERRY_API_TOKEN": ""})
    old = server.cli("token").stdout.strip()
    for variable in (TOKEN, ""):
        server.stop()
        server.env["SKERRY_API_TOKEN"] = variable
        server.start()
    printed = re.findall(r'Bearer (\S+)"', server.log())[-1]
    assert [status(server, token) for token in (old, TOKEN, printed)] == [401, 401, 200]


@pytest.mark.parametrize("token", ["", "short", "with a space", "naïve-token", "line\nbreak", "x" * 513, 12345678])
def test_a_token_that_could_not_be_sent_is_refused(embedded, token):
    ok(embedded.app.post("/app/token/rotate", json={"token": token}), 400)


def test_the_token_cannot_be_made_the_relay_secret(embedded):
    ok(embedded.app.post("/app/token/rotate", json={"token": RELAY_SECRET}), 409)


def test_a_rotation_that_is_sent_again_changes_nothing(embedded):
    assert ok(embedded.app.post("/app/token/rotate", json={"token": TOKEN})) == {"token": TOKEN}
    assert status(embedded, TOKEN) == 200


async def test_an_old_token_cannot_be_chosen_again(platform):
    old = await read_secret(platform, "api_token")
    await rotate(platform, "api_token")
    with pytest.raises(Conflict):
        await rotate(platform, "api_token", old)


async def test_each_use_of_a_variable_ends_the_token_before_it(platform):
    tokens = [await start(platform, api_token=variable) for variable in (None, "one", None, "one", None)]
    assert len(set(tokens)) == 4


async def test_a_variable_that_holds_the_stored_token_replaces_nothing(platform):
    token = await rotate(platform, "api_token")
    await start(platform, api_token=token)
    assert await start(platform) == token


async def test_on_aws_a_deployed_variable_ends_a_rotated_token_and_then_stays(platform):
    await rotate(platform, "api_token")
    deployed = replace(platform, secrets=platform.secrets.model_copy(update={"api_token": SecretStr("deployed")}))
    await start(deployed, api_token="deployed")
    assert await start(deployed) == "deployed"


async def test_new_secrets_bring_a_token_that_works(platform):
    await rotate(platform, "api_token")
    renewed = replace(platform, secrets=Secrets())
    assert await start(renewed) == renewed.secrets.api_token.get_secret_value()
