"""Runs wait their turn at a provider that is full."""

import asyncio
import threading

import pytest

from chalicelib.platform.table import Delete, Put
from chalicelib.providers.admission import (
    GIVE_UP_SECONDS,
    SLOT,
    STATE,
    Admission,
    Caller,
    Lane,
    LaneState,
    Report,
    Slot,
)
from chalicelib.providers.dispatch import Dispatcher, learn, probe
from chalicelib.providers.gate import ModelGate
from chalicelib.providers.messages import Message, ModelRequest, Text
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import RunInput, RunSpec
from chalicelib.workers.queue import deliver
from tests.support.manual_queue import drain
from tests.support.scripted import scripted_runtime
from tests.support.server import eventually, ok
from tests.support.starting import submit
from tests.support.vendors import Fail, Say

ONE_AT_A_TIME = {"SKERRY_MODEL_CONCURRENCY": "1"}


@pytest.fixture
def hold():
    hold = threading.Event()
    yield hold
    hold.set()


@pytest.fixture
def lane(marker):
    """A model of the test's own, so that its refusals limit no other test."""
    return f"openai-compatible/{marker}"


def occupy(client, model, marker, hold, /, **fields):
    model.script(f"{marker} first", Say("At last.", hold=hold))
    run_id = client.submit(f"{marker} first", **fields)["runId"]
    client.wait_for_event(run_id, "STREAMING_CONTENT")
    return run_id


def queued(client, message, **fields):
    run_id = client.submit(message, **fields)["runId"]
    client.wait_for_event(run_id, "GENERATION_STARTED")
    eventually(lambda: client.run(run_id).get("queuedAtProvider"))
    return run_id


def asked(model, marker):
    return [request.messages[-1].text.removeprefix(f"{marker} ") for request in model.requests(marker)]


@pytest.mark.parametrize("backend", ["embedded", "moto"])
def test_a_run_that_is_refused_beside_others_needs_no_retries(own_server, model, marker, hold, backend):
    server = own_server({"SKERRY_MODEL_RETRIES": "0"}, backend=backend)
    occupy(server, model, marker, hold)
    model.script(f"{marker} second", Fail(429), Say("Through."))

    assert server.ask(f"{marker} second")["content"] == "Through."


def test_a_run_that_is_refused_alone_fails_after_its_retries(embedded, model, marker, lane):
    model.script(marker, Fail(429, headers={"Retry-After": "0"}))

    run = embedded.finished(embedded.submit(marker, model=lane)["runId"])

    assert (run["errorCode"], len(model.requests(marker))) == ("provider_rate_limited", 4)


def test_a_run_that_is_asked_for_a_long_pause_is_parked(embedded, model, marker, lane):
    model.script(marker, Fail(429, headers={"Retry-After": "60"}))

    run_id = queued(embedded, marker, model=lane)

    assert ok(embedded.api.post(f"/runs/{run_id}/cancel"))["run"]["status"] == "cancelled"
    assert len(model.requests(marker)) == 1


def test_a_fallback_takes_what_the_first_model_has_no_room_for(embedded, model, marker, lane, hold):
    occupy(embedded, model, marker, hold, model=lane)
    model.script(f"{marker} second", Fail(429), Say("From the other."))
    agent = embedded.agent(model=lane, fallbackModels=[f"{lane}-small"])

    run = embedded.finished(embedded.submit(f"{marker} second", agentId=agent)["runId"])

    assert (run["content"], run["model"]) == ("From the other.", f"{lane}-small")


def test_a_burst_completes_at_a_vendor_that_takes_few_calls(embedded, model, marker, lane, hold):
    taken = []

    def take_three_until_released(request):
        if len(taken) >= 3 and not hold.is_set():
            return Fail(429)
        taken.append(request)
        return Say("Done.", hold=hold)

    model.script(marker, take_three_until_released)
    run_ids = [embedded.submit(marker, model=lane)["runId"] for _ in range(30)]
    eventually(lambda: embedded.run(run_ids[-1]).get("phase") == "queued" and len(model.requests(marker)) > 3)
    hold.set()

    assert {embedded.finished(run_id)["status"] for run_id in run_ids} == {"completed"}


def test_profiles_take_turns_and_someone_who_waits_goes_before_a_batch(own_server, model, marker, hold):
    server = own_server(ONE_AT_A_TIME)
    other = server.new_profile()
    occupy(server, model, marker, hold)
    batch = [queued(server, f"{marker} batch {number}") for number in range(3)]
    others = [queued(other, f"{marker} other {number}") for number in range(2)]
    console = ok(
        server.app.post("/v1/runs", json={"agentId": "general", "input": {"message": f"{marker} person"}}), 202
    )
    server.wait_for_event(console["runId"], "GENERATION_STARTED")
    eventually(lambda: server.run(console["runId"])["phase"] == "queued")

    hold.set()

    server.finished(batch[-1])
    other.finished(others[-1])
    assert asked(model, marker) == ["first", "person", "other 0", "batch 0", "other 1", "batch 1", "batch 2"]


def test_a_waiting_run_that_is_cancelled_is_passed_over_and_the_rest_survive_a_kill(own_server, model, marker, hold):
    server = own_server(ONE_AT_A_TIME)
    first = occupy(server, model, marker, hold)
    cancelled, last = (queued(server, f"{marker} {name}") for name in ("cancelled", "last"))
    ok(server.api.post(f"/runs/{cancelled}/cancel"))

    server.kill()
    hold.set()
    server.start()

    assert [server.finished(run_id)["status"] for run_id in (first, last)] == ["completed", "completed"]
    assert asked(model, marker) == ["first", "first", "last"]


async def test_a_slot_whose_run_ended_before_using_it_goes_to_the_next(platform):
    lane, running, woken = Lane(platform, "lane"), {"run_1", "run_2"}, []
    await platform.table.transact(Put(lane.key(STATE), LaneState(limit=1, changed_at=1e11).encode()))
    for name in sorted(running):
        await platform.table.transact(lane.waiting(Caller(id=name, run_id=name, profile_id="default")))

    async def is_running(scope, run_id):
        return run_id in running

    dispatcher = Dispatcher(Admission(platform), is_running, lambda batch, run_id: woken.append(run_id))
    await dispatcher.run(lane)
    await dispatcher.run(lane)
    assert woken == ["run_1"]
    running.remove("run_1")
    await dispatcher.run(lane)
    assert woken == ["run_1", "run_2"]


async def test_a_run_that_ends_with_its_slot_unused_wakes_the_next_with_no_timer(platform, model, marker):
    """Hundreds of waiting runs can end so when their budget is used up, and none may hold the provider for a second."""
    async with scripted_runtime(platform, model) as runtime:
        runtime.models.admission.fixed_limit = 1
        scope, lane = Scope(runtime.platform, "default"), Lane(runtime.platform, "openai-compatible")
        await platform.table.transact(lane.grant(Caller(id="busy", profile_id="default"), Slot()))
        spec = RunSpec.for_agent(await AGENTS.get(scope, "general"), RunInput(message=marker))
        first, second = [(await submit(scope, spec)).run_id for _ in range(2)]
        await drain(runtime)
        await lane.tell_dispatcher(Delete(lane.key(SLOT + "busy")))
        await deliver(runtime, runtime.platform.queue.take())
        assert await lane.slots() == [lane.key(SLOT + first)]

        await cancel_run(runtime, scope, first)
        await drain(runtime)

        assert (await get_run(scope, second)).status == "completed"


async def test_a_call_outside_any_run_waits_in_its_own_process(platform, model, marker, hold):
    async with scripted_runtime(platform, model) as runtime:
        runtime.models.admission.fixed_limit = 1
        model.script(marker, Say("First.", hold=hold), Say("Second."))
        gate = ModelGate(runtime.models, Scope(runtime.platform, "default"))
        request, begun = ModelRequest(messages=[Message(role="user", parts=[Text(text=marker)])]), asyncio.Event()
        first = asyncio.create_task(gate.complete(request, lambda delta: begun.set()))
        await begun.wait()
        second = asyncio.create_task(gate.complete(request))
        await asyncio.to_thread(eventually, lambda: runtime.platform.queue.bodies)
        assert len(model.requests(marker)) == 1

        hold.set()
        await first
        await drain(runtime)

        assert (await second).message.text == "Second."


def test_a_wrong_limit_is_named(own_server):
    server = own_server({"SKERRY_MODEL_CONCURRENCY": "0"})

    assert "SKERRY_MODEL_CONCURRENCY" in server.finished(server.submit("Hello.")["runId"])["error"]


def refusal(beside, **fields):
    return Report(refused=True, had_slot=True, beside=beside, **fields)


def test_refusals_past_a_vendors_cap_bring_the_limit_back_to_it():
    state = LaneState(limit=32)
    for beside in range(31, 19, -1):
        learn(state, refusal(beside), now=0)
    assert state.limit == 20


def test_the_limit_grows_faster_the_longer_nothing_is_refused():
    state, limits = LaneState(limit=1), []
    for second in range(1, 6):
        probe(state, now=second)
        limits.append(state.limit)
    assert limits == [2, 4, 8, 16, 32]


def test_a_lane_that_takes_no_call_is_paused_for_as_long_as_it_asks():
    state = LaneState(limit=1)
    learn(state, refusal(0, retry_after=20), now=100)
    assert (state.capacity(119, None), state.capacity(120, None)) == (0, 1)


def test_a_lane_that_refuses_everything_for_long_holds_nobody_back_until_it_answers():
    state, later = LaneState(limit=1), 100 + GIVE_UP_SECONDS + 1
    learn(state, refusal(0), now=100)
    assert state.capacity(later, None) == float("inf")
    learn(state, Report(answered=True), later)
    assert state.capacity(later, None) == 1
