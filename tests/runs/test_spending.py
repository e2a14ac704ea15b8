"""Usage comes from sums, which agree with the ledger's entries whatever happens while they are made."""

import asyncio
import itertools
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.table import Put
from chalicelib.resources import spending
from chalicelib.resources.spending import Spend, anonymise_spending, spending_of, sum_up
from chalicelib.resources.usage import Usage
from chalicelib.resources.usage_report import UsageQuery, report
from tests.support.reads import rows_read

START = datetime(2026, 1, 30, tzinfo=UTC)
GROUPINGS = ("day", "agent", "model", "trigger", "user", "group")


def some_time(chance, days):
    step = chance.choice([timedelta(days=1), timedelta(hours=1), timedelta(minutes=10), timedelta(milliseconds=1)])
    return START + chance.randrange(timedelta(days=days) // step) * step


async def spend(scope, count, days=65, seed=0):
    chance = random.Random(seed)
    entries = [
        Spend(
            at=some_time(chance, days),
            model=chance.choice(["a/small", "a/large"]),
            usage=Usage(input_tokens=chance.randrange(1, 1000), output_tokens=7),
            **{f"{name}_id": chance.choice([None, f"{name}#1", f"{name}#2"]) for name in (*GROUPINGS[3:], "agent")},
        )
        for _ in range(count)
    ]
    await asyncio.gather(*(scope.table.transact(entry.put(scope)) for entry in entries))
    return entries


def added_up(entries, by):
    tokens = Counter()
    for entry in entries:
        key = str(entry.at.date()) if by == "day" else entry.model if by == "model" else entry.subject(by)
        tokens[key] += entry.usage.total_tokens
    return dict(tokens)


async def reported(scope, by, **period):
    return {row.key: row.total_tokens for row in (await report(scope, UsageQuery(group_by=by, **period))).usage}


async def test_any_period_and_grouping_gives_what_the_entries_add_up_to(scope):
    entries, chance = await spend(scope, 150), random.Random(1)

    for by in GROUPINGS * 8:
        since, until = sorted(chance.choice([some_time(chance, 70), chance.choice(entries).at]) for _ in range(2))
        within = [entry for entry in entries if since <= entry.at < until]
        assert await reported(scope, by, since=since, until=until) == added_up(within, by), (by, since, until)


@pytest.mark.parametrize("owner", [{"user_id": "user#1"}, {"group_id": "group#2"}])
async def test_a_report_can_be_of_one_user_or_group(scope, owner):
    entries, since = await spend(scope, 60), START + timedelta(days=3, minutes=5)
    await sum_up(scope, 600)
    entries += await spend(scope, 20, seed=1)
    theirs = [entry for entry in entries if entry.at >= since and owner.items() <= dict(entry).items()]

    for by in GROUPINGS:
        assert await reported(scope, by, since=since, **owner) == added_up(theirs, by), by


async def test_the_first_and_last_times_that_there_are_take_in_everything(scope):
    entries = await spend(scope, 5)

    assert await reported(scope, "day", since=datetime.min, until=datetime.max) == added_up(entries, "day")


@pytest.mark.parametrize("by", ["day", "user"])
async def test_a_report_reads_no_more_at_five_times_the_entries(scope, by):
    counts = []
    for count in (60, 240):
        await spend(scope, count, days=2, seed=count)
        await sum_up(scope, 600)
        counts.append(await rows_read(scope.table, reported(scope, by)))

    assert counts[0] == counts[1] < 10


async def test_an_entry_that_is_stored_late_is_counted(scope):
    entries = await spend(scope, 5)
    await sum_up(scope, 600)
    entries += await spend(scope, 5, seed=1)

    assert await reported(scope, "day") == added_up(entries, "day")


async def test_several_processes_sum_each_entry_once(scope, monkeypatch):
    monkeypatch.setattr(spending, "lock_for", lambda _: asyncio.Lock())
    entries = await spend(scope, 60)

    assert await asyncio.gather(*(reported(scope, "user") for _ in range(3))) == [added_up(entries, "user")] * 3


@pytest.mark.parametrize("lands", [False, True], ids=["lost", "stored but unanswered"])
async def test_a_report_is_right_while_writes_fail(scope, intercept, lands):
    entries, writes_made = await spend(scope, 60), itertools.count(1)

    async def failing(transact, *writes):
        fails = next(writes_made) % 3 == 0
        if lands or not fails:
            await transact(*writes)
        if fails:
            raise StorageUnavailable("The disk is full.")

    intercept("transact", failing)
    for _ in range(8):
        assert await reported(scope, "agent") == added_up(entries, "agent")


async def test_a_report_does_not_wait_for_a_long_backlog(scope, monkeypatch):
    monkeypatch.setattr(spending, "CATCH_UP_SECONDS", 0)
    entries = await spend(scope, 60)

    assert await reported(scope, "group") == added_up(entries, "group")
    assert await scope.table.query(scope.partition(spending.NEW))


async def test_a_damaged_sum_spoils_no_report(scope):
    entries = await spend(scope, 10)
    await sum_up(scope, 600)
    [first] = await scope.table.query(scope.partition(spending.SUMS), prefix="agent#month", limit=1)
    await scope.table.transact(Put(first.key, b"{garbled"))

    assert await reported(scope, "agent") == added_up(entries, "agent")


async def test_the_tick_sums_new_entries(runtime, scope):
    await spend(scope, 3)

    await asyncio.gather(*(duty(runtime, START) for duty in runtime.on_tick))

    assert await scope.table.query(scope.partition(spending.NEW)) == []


async def test_a_users_export_has_their_entries(scope):
    entries = await spend(scope, 30)

    exported = await spending_of(scope, "user#1")

    assert sorted(each.encode() for each in exported) == sorted(e.encode() for e in entries if e.user_id == "user#1")


async def test_an_erased_users_calls_become_nobodys(scope):
    entries = await spend(scope, 90)

    await anonymise_spending(scope, "user#1")

    for entry in entries:
        entry.user_id = None if entry.user_id == "user#1" else entry.user_id
    for by in GROUPINGS:
        assert await reported(scope, by) == added_up(entries, by), by
    for partition in await scope.table.partitions(""):
        assert [item for item in await scope.table.query(partition) if b"user#1" in item.value] == []
