"""The races and faults that a real server meets too rarely to test there."""

import asyncio
import json
import time
from dataclasses import replace
from functools import partial

import pytest

from chalicelib.api.run_replies import sync_reply
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.jobs import SHARDS, sweep
from chalicelib.providers.messages import Delta
from chalicelib.runs.engine.context import Finished, Waiting
from chalicelib.runs.engine.events import follow_events
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import RunInput, RunSpec
from chalicelib.runs.engine.steps import Step
from chalicelib.runs.engine.waits import wake
from chalicelib.workers.queue import deliver
from tests.support.manual_queue import drain
from tests.support.starting import submit


class Done(Step):
    kind: str = "done"


@pytest.fixture
def start(runtime, scope):
    async def start(program, **fields):
        runtime.programs["test"] = program
        return (await submit(scope, RunSpec(program="test", input=RunInput(message="go"), **fields))).run_id

    return start


async def finish(context):
    return Finished("done")


async def note(done, what):
    done.append(what)
    return Done()


async def events_of(scope, run_id):
    return [json.loads(event.json) async for look in follow_events(scope.platform, run_id, 0) for event in look]


async def kinds(scope, run_id):
    return [event["type"] for event in await events_of(scope, run_id)]


async def due_rows(scope):
    return [item for shard in range(SHARDS) for item in await scope.table.query(f"due#{shard}")]


async def test_a_message_delivered_many_times_at_once_runs_the_program_once(runtime, scope, start):
    done = []

    async def program(context):
        await note(done, "ran")
        return Finished("done")

    run_id, queue = await start(program), runtime.platform.queue
    queue.bodies *= 5
    await asyncio.gather(*(deliver(runtime, queue.take()) for _ in range(5)))
    await drain(runtime)
    assert done == ["ran"] and await kinds(scope, run_id) == ["GENERATION_STARTED", "GENERATION_COMPLETE"]


async def test_a_lost_message_is_made_good_by_the_sweep(runtime, scope, start):
    run_id = await start(finish)
    runtime.platform.queue.bodies.clear()
    await sweep(runtime.platform, time.time() + 2)
    await drain(runtime)
    assert (await get_run(scope, run_id)).status == "completed" and await due_rows(scope) == []


@pytest.mark.parametrize("lease_seconds", [600])
async def test_a_plain_run_takes_three_transactions_besides_its_deltas(runtime, start, monkeypatch):
    transact, commits = runtime.platform.table.transact, []
    monkeypatch.setattr(runtime.platform.table, "transact", lambda *writes: commits.append(writes) or transact(*writes))
    await start(finish)
    await drain(runtime)
    assert len(commits) == 3


@pytest.mark.parametrize(("synchronous", "deltas"), [(False, ["one", " two"]), (True, ["one two"])])
async def test_the_first_delta_is_stored_alone_unless_the_caller_waits_for_the_ending(
    runtime, scope, start, synchronous, deltas
):
    async def program(context):
        context.journal.stream(Delta("text", "one"))
        for _ in range(10):
            await asyncio.sleep(0.001)
        context.journal.stream(Delta("text", " two"))
        return Finished("one two")

    runtime.platform.pace = replace(runtime.platform.pace, delta_seconds=600)
    run_id = await start(program, synchronous=synchronous)
    await drain(runtime)
    assert [event["delta"] for event in await events_of(scope, run_id) if "delta" in event] == deltas


async def test_streaming_goes_on_after_deltas_are_abandoned_before_they_were_stored(runtime, scope, start):
    async def program(context):
        context.journal.stream(Delta("text", "abandoned"))
        context.journal.stream(Delta("restart"))
        await asyncio.sleep(0.05)
        context.journal.stream(Delta("text", "kept"))
        async with asyncio.timeout(20):
            async for look in follow_events(scope.platform, context.run.run_id, 1):
                if look:
                    return Finished(json.loads(look[0].json)["delta"])
        return None

    run_id = await start(program)
    await drain(runtime)
    assert (await get_run(scope, run_id)).content == "kept"


async def test_a_worker_that_lost_its_lease_can_write_nothing(runtime, scope, start):
    asleep, wake_up = asyncio.Event(), asyncio.Event()

    async def program(context):
        if context.run.epoch == 1:
            asleep.set()
            await asyncio.shield(wake_up.wait())
        return Finished(f"epoch {context.run.epoch}")

    run_id, queue = await start(program), runtime.platform.queue
    queue.bodies *= 2
    stale = asyncio.create_task(deliver(runtime, queue.take()))
    await asleep.wait()
    await runtime.leases.release(run_id, 1)
    await deliver(runtime, queue.take())
    wake_up.set()
    await stale
    assert (await get_run(scope, run_id)).content == "epoch 2"
    assert await kinds(scope, run_id) == ["GENERATION_STARTED", "GENERATION_COMPLETE"]


async def test_five_takeovers_with_no_progress_end_the_run(runtime, scope, start):
    async def crash(context):
        await runtime.leases.release(context.run.run_id, context.run.epoch)
        raise StorageUnavailable("gone")

    run_id = await start(crash)
    for attempt in range(1, 6):
        with pytest.raises(StorageUnavailable):
            await drain(runtime)
        await sweep(runtime.platform, time.time() + 1000 * attempt)
    await drain(runtime)
    assert (await get_run(scope, run_id)).error_code == "too_many_takeovers"


async def test_near_its_deadline_a_worker_hands_on_and_no_step_repeats(runtime, scope, start):
    done = []

    async def program(context):
        for number in range(8):
            await context.step(f"step/{number}", Done, partial(note, done, number), seconds=60)
        return Finished("done")

    run_id, queue = await start(program), runtime.platform.queue
    while queue.bodies:
        await deliver(runtime, queue.take(deadline=asyncio.get_running_loop().time() + 30))
    run = await get_run(scope, run_id)
    assert (done, run.status, run.epoch) == (list(range(8)), "completed", 8)


@pytest.mark.parametrize("woken", ["before parking", "after parking", "by its time"])
async def test_a_parked_run_holds_no_worker_and_misses_no_wake_up(runtime, scope, start, woken):
    async def send_wake_up(run_id):
        batch = scope.batch()
        wake(batch, run_id)
        await batch.commit()

    async def program(context):
        if context.run.epoch > 1:
            return Finished("woken")
        if woken == "before parking":
            await send_wake_up(context.run.run_id)
            await drain(runtime)
        return Waiting(until=time.time() if woken == "by its time" else None)

    run_id = await start(program)
    await drain(runtime)
    if woken == "after parking":
        assert await due_rows(scope) == [] and await runtime.leases.expiry(run_id) == 0
        await send_wake_up(run_id)
    elif woken == "by its time":
        await sweep(runtime.platform, time.time())
    await drain(runtime)
    assert (await get_run(scope, run_id)).content == "woken"


@pytest.mark.parametrize("got_through", [False, True])
@pytest.mark.parametrize("lease_seconds", [600])
async def test_a_failed_commit_is_sent_again_and_counts_once(runtime, scope, start, monkeypatch, got_through):
    run_id, transact, calls = await start(finish), runtime.platform.table.transact, []

    async def every_other_fails(*writes):
        calls.append(writes)
        if got_through or len(calls) % 2 == 0:
            await transact(*writes)
        if len(calls) % 2:
            raise StorageUnavailable("no reply")

    monkeypatch.setattr(runtime.platform.table, "transact", every_other_fails)
    await drain(runtime)
    assert await kinds(scope, run_id) == ["GENERATION_STARTED", "GENERATION_COMPLETE"]


async def test_a_fault_in_a_program_is_an_ending_that_keeps_its_details_private(runtime, scope, start):
    async def faulty(context):
        raise KeyError("private")

    run_id = await start(faulty)
    await drain(runtime)
    run = await get_run(scope, run_id)
    assert run.error_code == "internal_error" and "private" not in run.error


async def test_a_sync_wait_times_out_and_the_run_goes_on(runtime, scope, start):
    run_id = await start(finish)
    reply = await sync_reply(scope, run_id)
    assert reply.status_code == 500 and json.loads(reply.body)["code"] == "sync_timeout"
    await drain(runtime)
    assert json.loads((await sync_reply(scope, run_id)).body)["content"] == "done"
