"""Lambda never learns that a client has left, so streams end by themselves there. Here their time is up at once."""

import json
import re
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from chalicelib.api.protocols import updates
from chalicelib.api.protocols.requests import Position
from chalicelib.api.routes.visitors import _conversation_frames
from chalicelib.api.run_replies import TERMINAL, events_reply
from chalicelib.platform.errors import SkerryError
from chalicelib.platform.ports import LAMBDA
from chalicelib.platform.table import Put
from chalicelib.runs.engine.context import Finished
from chalicelib.runs.engine.records import RunInput, RunSpec, run_key
from skerry.app import app
from skerry.local.invoke import invoke
from tests.support.manual_queue import drain
from tests.support.starting import submit


@pytest.fixture
async def run(runtime, scope):
    async def finish(context):
        return Finished("done")

    runtime.programs["test"] = finish
    runtime.platform.pace = replace(runtime.platform.pace, stream_seconds=0, poll_seconds=0.01)
    return await submit(scope, RunSpec(program="test", input=RunInput(message="go")))


async def read(stream):
    return b"".join([chunk async for chunk in stream.chunks])


def test_a_stream_that_can_be_resumed_lasts_less_than_a_minute():
    assert LAMBDA.stream_seconds + 1 < 60  # a reader polls at least once a second


async def test_a_stream_of_an_unfinished_run_ends_with_no_terminal_frame(scope, run):
    assert await read(events_reply(scope, run.run_id, 0)) == b""


async def test_resuming_gives_every_event_once_and_then_the_terminal_frame(runtime, scope, run):
    await drain(runtime)
    seqs = [int(seq) for seq in re.findall(rb"id: (\d+)", await read(events_reply(scope, run.run_id, 0)))]
    assert seqs == [1, 2]
    scope.platform.pace = LAMBDA
    assert await read(events_reply(scope, run.run_id, seqs[-1])) == TERMINAL


async def test_the_stream_that_began_a_run_lasts_until_an_event_has_named_it(runtime, scope, run):
    stream = events_reply(scope, run.run_id, None)
    assert [await anext(stream.chunks) for _ in range(2)] == [b"", b""]
    await drain(runtime)
    assert run.run_id.encode() in await read(stream)


async def test_the_feed_of_changes_resumes_with_what_came_between_two_streams(runtime, scope, run, monkeypatch):
    monkeypatch.setitem(vars(app), "runtime", runtime)
    headers = {"Authorization": f"Bearer {scope.platform.secrets.api_token.get_secret_value()}"}

    async def changes(**more):
        return (await invoke(app, {"httpMethod": "GET", "path": "/v1/changes", "headers": headers | more}))["body"]

    [position] = re.fullmatch(r": listening\n\nid: (\d+)\n\n", await changes()).groups()
    await drain(runtime)
    told = map(json.loads, re.findall("data: (.*)", await changes(**{"Last-Event-ID": position})))
    assert (run.run_id, "completed") in [(change.get("runId"), change.get("status")) for change in told]


async def looks(scope, run, count):
    following = updates.follow(scope, Position(run))
    try:
        return [await anext(following) for _ in range(count)]
    finally:
        await following.aclose()


async def test_a_protocols_stream_goes_on_while_its_run_does(scope, run):
    assert await looks(scope, run, 3) == [[], [], []]


async def test_a_protocols_stream_does_not_wait_long_for_an_approval(scope, run):
    await scope.table.transact(Put(run_key(run.run_id), run.model_copy(update={"phase": "awaiting_approval"}).encode()))
    with pytest.raises(SkerryError, match=f"{run.run_id} waits for an approval"):
        await looks(scope, run, 2)


async def test_a_protocols_stream_ends_with_an_error_before_lambda_cuts_it(scope, run):
    scope.platform.pace = replace(scope.platform.pace, longest_stream_seconds=0)
    with pytest.raises(SkerryError, match=f"{run.run_id} is taking longer"):
        await looks(scope, run, 2)


async def test_a_visitors_conversation_ends_with_no_terminal_frame(scope, run):
    call = SimpleNamespace(platform=scope.platform, scope=scope)
    visitor = SimpleNamespace(id="vis_1", thread=AsyncMock(return_value=None))
    sent = b"".join([chunk async for chunk in _conversation_frames(call, visitor, None)])
    assert sent == b': listening\n\ndata: {"type":"HANDLING","handling":"bot"}\n\n'
