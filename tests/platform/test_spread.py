"""Busy partitions, spread over shards. The table below them is any backend's."""

from datetime import timedelta

import pytest

from chalicelib.platform.aws.spread import SpreadTable, shards_of
from chalicelib.platform.table import ABSENT, ConditionFailed, Delete, Key, Put, erase, walk
from chalicelib.resources.base import iso, new_id, now
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.records import RunInput, RunSpec
from tests.support.starting import submit

RUNS = "default#runs"


@pytest.fixture
def plain(platform):
    return platform.table.inner


@pytest.fixture
def spread(plain):
    return SpreadTable(plain)


def ids(count, minutes=1):
    """The same ones in each test, but for their time."""
    first = new_id("run", now() + timedelta(minutes=minutes))[:-12]
    return [f"{first}{number:012x}" for number in range(count)]


async def fill(table, sorts, partition=RUNS):
    await table.transact(*(Put(Key(partition, sort), sort.encode()) for sort in sorts))


async def sizes(plain, partition=RUNS):
    return [len(await plain.query(shard)) for shard in shards_of(partition)]


async def test_new_runs_go_to_every_shard(spread, plain):
    await fill(spread, ids(100))
    assert all(15 <= size <= 35 for size in await sizes(plain))


async def test_rows_of_the_index_by_time_go_to_every_shard(spread, plain):
    at, partition = iso(now() + timedelta(minutes=1)), "default#threads#index#updated"
    await fill(spread, [f"{at}#{name}" for name in ids(100)], partition)
    assert min(await sizes(plain, partition)) > 0


@pytest.mark.parametrize("descending", [False, True])
async def test_pages_hold_older_and_spread_items_in_one_order(spread, plain, descending):
    old, new = [*ids(5, minutes=-1), "chosen-by-a-client"], ids(20)
    await fill(plain, old)
    await fill(spread, new)
    found = [item.key async for item in walk(spread, RUNS, descending=descending, batch=7)]
    assert found == [Key(RUNS, sort) for sort in sorted(old + new, reverse=descending)]


async def test_an_item_from_before_the_spreading_is_changed_where_it_lies(spread, plain):
    await fill(plain, old := ids(8, minutes=-1))
    for sort in old:
        item = await spread.get(Key(RUNS, sort))
        await spread.transact(Put(item.key, b"new", item.version))
    assert [item.value for item in await plain.query(RUNS)] == [b"new"] * 8


async def test_nothing_is_spread_while_an_older_skerry_may_be_at_work(plain):
    await fill(SpreadTable(plain, overlap_seconds=1800), ids(20))
    assert await sizes(plain) == [20, 0, 0, 0]


async def test_a_later_process_finds_what_an_earlier_one_spread(spread, plain):
    await fill(spread, sorts := ids(8))
    later = SpreadTable(plain, overlap_seconds=1800)
    assert [(await later.get(Key(RUNS, sort))).value.decode() for sort in sorts] == sorts


async def test_a_failed_condition_names_the_callers_keys(spread):
    await fill(spread, sorts := ids(8))
    keys = [Key(RUNS, sort) for sort in sorts]
    with pytest.raises(ConditionFailed) as failure:
        await spread.transact(*(Delete(key, ABSENT) for key in keys))
    assert list(failure.value.keys) == keys


async def test_erasing_a_profiles_partitions_leaves_no_shard(spread, plain):
    await fill(spread, ids(20))
    assert await spread.partitions(RUNS) == {RUNS}
    await erase(spread, RUNS)
    assert await plain.partitions(RUNS) == set()


async def test_a_copy_of_the_store_has_no_trace_of_shards(spread, plain):
    before = {put.key async for put in plain.scan()}
    await fill(spread, sorts := ids(20))
    assert {put.key async for put in spread.scan()} - before == {Key(RUNS, sort) for sort in sorts}


async def test_accepting_a_run_adds_only_to_partitions_of_the_profile_that_are_spread(platform, plain):
    await submit(Scope(platform, "default"), RunSpec(program="test", input=RunInput(message="go")))
    partitions = await plain.partitions("default#")
    assert RUNS in partitions
    assert [name for name in partitions if len(shards_of(name)) == 1] == []
