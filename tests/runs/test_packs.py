"""Events that are packed stay resumable, each under its own seq."""

import asyncio
import json
import random
from dataclasses import replace

import pytest

from chalicelib.platform.damage import Damaged
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.ports import LAMBDA
from chalicelib.platform.table import MAX_WRITES, SPILLED, Put
from chalicelib.runs.engine.context import Finished
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.events import Progress, StreamingContent, follow_events, read_events
from chalicelib.runs.engine.packs import EVENT_PREFIX, PACK_EVERY
from chalicelib.runs.engine.records import RunInput, RunSpec, run_key, run_partition
from tests.support.manual_queue import drain
from tests.support.starting import submit


@pytest.fixture
def lease_seconds():
    return 600


@pytest.fixture
def carry_out(runtime, scope):
    async def carry_out(program):
        runtime.programs["test"] = program
        run_id = (await submit(scope, RunSpec(program="test", input=RunInput(message="go")))).run_id
        await drain(runtime)
        return run_id

    return carry_out


def saying(texts, between=None):
    async def program(context):
        for text in texts:
            context.journal.emit(Progress(text=text))
            if between:
                await between(context)
            else:
                await context.journal.flush()
        return Finished("done")

    return program


async def all_after(scope, run_id, after):
    events = []
    while page := await read_events(scope.table, run_id, events[-1].seq if events else after):
        events += page
    return events


async def texts_of(scope, run_id):
    return [json.loads(event.json)["text"] for event in (await all_after(scope, run_id, 1))[:-1]]


async def items_of(scope, run_id):
    return await scope.table.query(run_partition(run_id), prefix=EVENT_PREFIX)


@pytest.mark.parametrize("seed", range(3))
async def test_a_reader_gets_the_same_events_live_and_from_any_seq_afterwards(scope, carry_out, seed):
    dice, live = random.Random(seed), []
    texts = [f"{n}\n\r é" + "x" * dice.choices([5, 3000, 50_000], [95, 4, 1])[0] for n in range(300)]

    async def sometimes(context):
        if dice.random() < 0.8:
            await context.journal.flush()
        if dice.random() < 0.2:
            live.extend(await read_events(scope.table, context.run.run_id, live[-1].seq if live else 0))

    run_id = await carry_out(saying(texts, sometimes))

    events = await all_after(scope, run_id, 0)
    assert await texts_of(scope, run_id) == texts
    assert [event.seq for event in events] == [json.loads(event.json)["seq"] for event in events] == [*range(1, 303)]
    assert live == events[: len(live)] and len(live) > 200
    for after in range(0, 304, 7):
        assert await all_after(scope, run_id, after) == events[after:]
    assert len(await items_of(scope, run_id)) < 40


async def test_a_streamed_answer_ends_as_one_item_that_is_smaller_than_its_events(scope, carry_out):
    run_id = await carry_out(saying([f" word{n}" for n in range(60)]))

    [item] = await items_of(scope, run_id)
    assert len(item.value) * 5 < sum(len(event.json) for event in await all_after(scope, run_id, 0))


async def test_nothing_is_deleted_on_lambda(runtime, scope, carry_out):
    runtime.platform.pace = replace(LAMBDA, lease_seconds=600)
    run_id = await carry_out(saying(["a"] * 40))
    assert len(await items_of(scope, run_id)) == 42


async def test_no_pack_replaces_an_item_that_has_a_blob(scope, carry_out):
    run_id = await carry_out(saying(["a", "b" * 50_000, *"cdefgh"]))
    assert [item.version.endswith(SPILLED) for item in await items_of(scope, run_id)] == [False, False, True, False]


async def test_a_pack_waits_for_a_transaction_that_has_room(scope, carry_out):
    async def crowded(context):
        if context.run.seq == PACK_EVERY + 1:
            context.journal.staged.add(*(Put(run_key(context.run.run_id, f"x{n}"), b"") for n in range(MAX_WRITES - 5)))
        await context.journal.flush()

    texts = [str(n) for n in range(40)]
    assert await texts_of(scope, await carry_out(saying(texts, crowded))) == texts


async def test_commits_whose_replies_are_lost_repeat_no_event(scope, carry_out, intercept, monkeypatch):
    async def lose_the_reply(real, *writes):
        await real(*writes)
        if any(write.key.sort.startswith(EVENT_PREFIX) for write in writes):
            raise StorageUnavailable("The reply was lost.")

    monkeypatch.setattr("chalicelib.platform.table.RETRY_PAUSE_SECONDS", 0)
    intercept("transact", lose_the_reply)
    texts = [str(n) for n in range(70)]
    assert await texts_of(scope, await carry_out(saying(texts))) == texts


async def test_a_cancel_keeps_the_text_of_packed_deltas(runtime, scope, carry_out):
    words, cancels = [f" word{n}" for n in range(PACK_EVERY + 5)], []

    async def program(context):
        context.run.first_open_delta = context.run.seq + 1
        for word in words:
            context.journal.emit(StreamingContent(delta=word))
            await context.journal.flush()
        cancels.append(asyncio.create_task(cancel_run(runtime, scope, context.run.run_id)))
        await asyncio.Event().wait()

    await carry_out(program)
    run = await cancels[0]
    assert (run.status, run.content) == ("cancelled", "".join(words))


async def test_a_garbled_pack_is_named_as_damaged(scope, carry_out):
    run_id = await carry_out(saying("abcdef"))
    [item] = await items_of(scope, run_id)
    await scope.table.transact(Put(item.key, item.value[:-9] + bytes(9)))

    with pytest.raises(Damaged, match=run_id):
        await read_events(scope.table, run_id, 0)


async def test_a_reader_that_keeps_up_is_spared_its_reads_and_one_that_lags_misses_nothing(scope, carry_out, intercept):
    readers, seen, reads = [], [], []

    async def counting(real, partition, **options):
        reads.append(options.get("prefix"))
        return await real(partition, **options)

    async def keep_up_at_first(context):
        readers[:] = readers or [follow_events(scope.platform, context.run.run_id, 0)]
        await context.journal.flush()
        if context.run.seq <= 10:
            seen.extend(await anext(readers[0]))

    intercept("query", counting)
    run_id = await carry_out(saying([str(n) for n in range(20)], keep_up_at_first))
    assert (len(seen), reads.count(EVENT_PREFIX)) == (10, 1)
    assert seen + [event async for look in readers[0] for event in look] == await all_after(scope, run_id, 0)
