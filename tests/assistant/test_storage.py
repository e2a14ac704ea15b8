"""What assistants keep in storage, and what they do when it fails."""

import time
from dataclasses import replace

import numpy as np
import pytest

from chalicelib.assistant.embeddings import ExampleRouter
from chalicelib.assistant.saving import prepare_agent
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.jobs import sweep
from chalicelib.resources.agents import AGENTS, NewAgent, address_key
from chalicelib.resources.assistants import Assistant
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.erasure import erase_thread
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import RunInput, RunSpec
from chalicelib.tools.catalogs.kept import KEPT_SECONDS
from tests.support.assistants import catalog, message
from tests.support.manual_queue import drain
from tests.support.receiver import Reply
from tests.support.scripted import scripted_runtime
from tests.support.starting import submit
from tests.support.vendors import Call, Say


@pytest.fixture
async def runtime(platform, model):
    async with scripted_runtime(platform, model, pace=replace(platform.pace, lease_seconds=1)) as runtime:
        yield runtime


@pytest.fixture
def scope(runtime):
    return Scope(runtime.platform, "default")


@pytest.fixture
def blobs(platform, monkeypatch):
    """The keys of those that exist."""
    keys, put, delete = set(), platform.blobs.put, platform.blobs.delete
    monkeypatch.setattr(platform.blobs, "put", lambda key, *rest: keys.add(key) or put(key, *rest))
    monkeypatch.setattr(platform.blobs, "delete", lambda key: keys.discard(key) or delete(key))
    return keys


async def save(scope, **block):
    return await AGENTS.create(scope, await prepare_agent(scope, NewAgent(id="help", assistant=Assistant(**block))))


async def answer(runtime, scope, agent, text):
    run = await submit(scope, RunSpec.for_agent(agent, RunInput(message=text)))
    await drain(runtime)
    return await get_run(scope, run.run_id)


@pytest.mark.parametrize("how", ["erased", "an hour later"])
async def test_a_long_api_reply_leaves_no_blob(runtime, scope, model, marker, api, blobs, how):
    api.script("/v2/orders", Reply(body="x" * 50_000))
    asking = Say(calls=[Call("api_query", {"catalogId": "shop", "path": "/orders", "length": 100})])
    model.script(marker, asking, asking, Say("Done."))
    run = await answer(runtime, scope, await save(scope, apiCatalogs=[catalog(api, "GET /orders")]), marker)
    assert (len(api.requests()), len(blobs)) == (2, 1)

    if how == "erased":
        await erase_thread(runtime, scope, run.thread_id)
    else:
        await sweep(runtime.platform, time.time() + KEPT_SECONDS)
        await drain(runtime)
    assert not blobs


async def test_the_vectors_of_examples_go_with_an_edit_and_with_their_agent(scope, blobs):
    class Wide:
        model_id = "wide"

        async def embed(self, texts, anonymize=None):
            return np.full((len(texts), 10_000), 0.01, np.float32)

    agent = await save(scope)
    for example in ("first", "second"):
        assistant = Assistant(flows=[{"id": "f", "examples": [example], "actions": [message("x")]}])
        await ExampleRouter(Wide()).route(scope, agent.id, assistant, "hello")
        assert len(blobs) == 1
    await AGENTS.delete(scope, agent.id)
    assert not blobs


async def test_the_outcome_of_a_write_outlasts_a_store_that_is_full_for_longer_than_a_lease(runtime, scope, api):
    full_until, transact = 0, scope.table.transact

    def accept(request):
        nonlocal full_until
        full_until = time.monotonic() + 2 * runtime.platform.pace.lease_seconds
        return Reply()

    async def unless_full(*writes):
        if time.monotonic() < full_until:
            raise StorageUnavailable("full")
        await transact(*writes)

    api.script("/v2/orders", accept)
    scope.table.transact = unless_full
    actions = [{"type": "api_request", "catalogId": "shop", "method": "POST", "path": "/orders"}, message("Placed.")]
    agent = await save(scope, apiCatalogs=[catalog(api, "POST /orders")], defaultActions=actions)
    assert (await answer(runtime, scope, agent, "Order")).content == "Placed."


@pytest.mark.parametrize(("deleted_in", "left"), [("default", 0), ("other", 1)])
async def test_a_public_address_goes_with_its_own_assistant(scope, deleted_in, left):
    await save(scope, public=True)
    await save(Scope(scope.platform, "other"))
    await AGENTS.delete(Scope(scope.platform, deleted_in), "help")
    assert len(await scope.table.query(address_key("help").partition)) == left
