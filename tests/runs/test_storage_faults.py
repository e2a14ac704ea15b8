"""Runs on a store that fails, stalls or loses its replies."""

import asyncio
import time
from dataclasses import replace

import pytest

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.jobs import SHARDS, sweep
from chalicelib.platform.table import Put
from chalicelib.providers.messages import Delta, ToolCall
from chalicelib.runs.agent.tool_calls import run_calls
from chalicelib.runs.engine.context import Finished
from chalicelib.runs.engine.ending import cancel_run, wait_for_ending
from chalicelib.runs.engine.events import follow_events
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.leases import Leases
from chalicelib.runs.engine.records import OpenCall, RunInput, RunSpec, run_key
from chalicelib.tools.tool import Tool
from chalicelib.workers.queue import deliver
from tests.support.manual_queue import drain
from tests.support.starting import submit

SPEC = RunSpec(program="test", input=RunInput(message="go"))


async def finish(context):
    return Finished("done")


def renews(writes):
    return len(writes) == 1 and isinstance(writes[0], Put) and writes[0].key.sort == "lease"


async def test_a_tools_result_outlasts_a_store_that_is_full_for_longer_than_a_lease(runtime, scope, intercept):
    full_until = 0

    async def act(context, arguments):
        nonlocal full_until
        full_until = time.monotonic() + 2 * runtime.platform.pace.lease_seconds
        return "acted"

    async def program(context):
        context.run.open_calls = [OpenCall(step="m/call/000", id="c1", name="act")]
        tool = Tool(name="act", description="", input_schema={}, run=act)
        [result] = await run_calls(context, "m", [ToolCall(id="c1", name="act", arguments="")], {"act": tool})
        return Finished(result.parts[0].content)

    async def unless_full(transact, *writes):
        if time.monotonic() < full_until:
            raise StorageUnavailable("full")
        await transact(*writes)

    intercept("transact", unless_full)
    runtime.programs["test"] = program
    run = await submit(scope, SPEC)
    await drain(runtime)
    assert (await get_run(scope, run.run_id)).content == "acted"


async def test_a_process_does_not_take_a_run_from_itself_when_its_renewals_are_late(runtime, scope, intercept):
    async def without_renewals(transact, *writes):
        if not renews(writes):
            await transact(*writes)

    async def program(context):
        if context.run.epoch == 1:
            lapsed = replace(runtime.leases.grant(context.run.run_id, 1), value=b"1")
            await scope.table.transact(lapsed, Put(run_key(context.run.run_id, "other"), b""))
            await drain(runtime)
        return Finished(f"epoch {context.run.epoch}")

    intercept("transact", without_renewals)
    runtime.programs["test"] = program
    run = await submit(scope, SPEC)
    runtime.platform.queue.bodies *= 2
    await drain(runtime)
    assert (await get_run(scope, run.run_id)).content == "epoch 1"


async def test_a_renewal_that_stalls_delays_no_other(runtime, intercept):
    loop, renewals = asyncio.get_running_loop(), asyncio.Queue()

    async def stall_one(transact, write):
        if write.key == run_key("stalled", "lease"):
            await asyncio.Event().wait()
        loop.call_soon_threadsafe(renewals.put_nowait, write)

    intercept("transact", stall_one)
    with runtime.leases.hold("stalled", 1, print), runtime.leases.hold("sound", 1, print):
        async with asyncio.timeout(30):
            for _ in range(3):
                assert (await renewals.get()).key == run_key("sound", "lease")


@pytest.mark.parametrize("lease_seconds", [600])
async def test_an_ending_whose_reply_was_lost_still_wakes_the_threads_next_run(runtime, scope, intercept):
    runtime.programs["test"] = finish
    first = await submit(scope, SPEC)
    second = await submit(scope, SPEC, first.thread_id)

    async def lose_the_reply(transact, *writes):
        await transact(*writes)
        if any(isinstance(write, Put) and b"GENERATION_COMPLETE" in write.value for write in writes):
            raise StorageUnavailable("no reply")

    intercept("transact", lose_the_reply)
    await drain(runtime)
    assert (await get_run(scope, second.run_id)).status == "completed"


async def test_a_cancel_from_another_process_beats_a_worker_that_never_stops_writing(runtime, scope, intercept):
    committed, idle = asyncio.Event(), asyncio.Event()

    async def chatter(context):
        try:
            while True:
                context.journal.stream(Delta("text", "more"))
                await context.journal.flush()
                committed.set()
        finally:
            idle.set()

    async def cancels_come_second(transact, *writes):
        if any(isinstance(write, Put) and b"GENERATION_CANCELLED" in write.value for write in writes):
            committed.clear()
            waits = [asyncio.create_task(event.wait()) for event in (committed, idle)]
            for waiting in (await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED))[1]:
                waiting.cancel()
        await transact(*writes)

    intercept("transact", cancels_come_second)
    runtime.programs["test"] = chatter
    run = await submit(scope, SPEC)
    worker = asyncio.create_task(deliver(runtime, runtime.platform.queue.take()))
    await committed.wait()
    elsewhere = replace(runtime, leases=Leases(runtime.platform))
    assert (await asyncio.wait_for(cancel_run(elsewhere, scope, run.run_id), 30)).status == "cancelled"
    await worker


@pytest.mark.parametrize("lease_seconds", [600])
async def test_a_failed_read_ends_neither_a_wait_nor_a_stream(runtime, scope, intercept):
    runtime.programs["test"], reads = finish, []
    run = await submit(scope, SPEC)
    await drain(runtime)

    async def every_other_fails(read, *arguments, **options):
        reads.append(arguments)
        if len(reads) % 2:
            raise StorageUnavailable("no reply")
        return await read(*arguments, **options)

    intercept("get", every_other_fails)
    intercept("query", every_other_fails)
    assert (await wait_for_ending(scope, run.run_id, 1)).content == "done"
    assert [event.seq async for look in follow_events(scope.platform, run.run_id, 0) for event in look] == [1, 2]


async def test_a_shard_that_fails_holds_up_no_other(runtime, scope, intercept):
    batch = scope.batch()
    jobs = [batch.schedule("run", f"run_{number}", 1) for number in range(4 * SHARDS)]
    await batch.commit()

    async def first_shard_fails(query, partition, **options):
        if partition == "due#0":
            raise StorageUnavailable("throttled")
        return await query(partition, **options)

    intercept("query", first_shard_fails)
    with pytest.raises(StorageUnavailable):
        await sweep(runtime.platform, 2)
    assert len(runtime.platform.queue.bodies) == sum(job.key.partition != "due#0" for job in jobs) > 0
