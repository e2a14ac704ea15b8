import asyncio
import time

import pytest

from chalicelib.platform.format import FORMAT_KEY, MIGRATE_JOB, UnknownFormat, open_format
from chalicelib.platform.jobs import SHARDS, Job
from chalicelib.platform.table import Key, Put
from chalicelib.wiring import assemble


async def test_an_empty_store_is_stamped_once_however_many_start(table):
    await asyncio.gather(*(open_format(table) for _ in range(4)))
    stamp = await table.get(FORMAT_KEY)
    await open_format(table)
    assert stamp.value == b"4"
    assert await table.get(FORMAT_KEY) == stamp


async def test_a_newer_format_is_refused_and_left_alone(table):
    await table.transact(Put(FORMAT_KEY, b"5"))
    with pytest.raises(UnknownFormat, match=r"format 5.*Upgrade Skerry"):
        await open_format(table)
    assert (await table.get(FORMAT_KEY)).value == b"5"


@pytest.mark.parametrize("stamp", [b"0", b"two", b""])
async def test_a_stamp_that_no_skerry_wrote_is_refused(table, stamp):
    await table.transact(Put(FORMAT_KEY, stamp))

    with pytest.raises(UnknownFormat):
        await open_format(table)


async def test_a_store_in_todays_format_is_read_directly(table):
    assert await open_format(table) is table


async def test_an_older_store_is_stamped_and_gets_one_job_however_many_start(table):
    await table.transact(Put(FORMAT_KEY, b"1"))
    began = time.time()

    await asyncio.gather(*(open_format(table, overlap_seconds=1000) for _ in range(4)))

    [row] = [item for shard in range(SHARDS) for item in await table.query(f"due#{shard}")]
    job = Job.model_validate_json(row.value)
    assert (await table.get(FORMAT_KEY)).value == b"4"
    assert job.kind == MIGRATE_JOB
    assert job.due_at >= began + 1000


async def test_a_process_stops_upgrading_once_another_has_ended_the_migration(table, monkeypatch):
    step = Key("run#run_1", "step#route")
    await table.transact(Put(FORMAT_KEY, b"1"))
    one, other = await open_format(table), await open_format(table)
    assert await other.migrate(seconds=60)
    await table.transact(Put(step, b"{}"))
    monkeypatch.setattr("chalicelib.platform.format.RECHECK_SECONDS", -1)

    assert (await one.get(step)).value == b"{}"


async def test_what_an_older_skerry_writes_during_the_migration_is_upgraded_when_it_is_read(table):
    await table.transact(Put(FORMAT_KEY, b"1"))
    opened = await open_format(table)
    await opened.query("run#run_1", prefix="answer#approval#")

    await table.transact(Put(Key("run#run_1", "decision#abc"), b'{"decision":"deny"}'))

    assert (await opened.get(Key("run#run_1", "answer#approval#abc"))).value == b'{"decision":"deny"}'


async def test_a_second_job_rests_while_the_first_migrates(platform, monkeypatch):
    await platform.table.transact(Put(FORMAT_KEY, b"2"))
    platform.table = await open_format(platform.table)
    runtime, working = assemble(platform), asyncio.Event()
    monkeypatch.setattr(platform.table, "migrate", lambda seconds: working.wait())
    first = asyncio.create_task(runtime.jobs[MIGRATE_JOB](runtime, None))
    await asyncio.sleep(0)
    assert await runtime.jobs[MIGRATE_JOB](runtime, None) > time.time() + platform.pace.lease_seconds
    working.set()
    assert await first is None
