"""What every table must do under concurrent use. Subclass it where there is a `table` fixture."""

import asyncio
import time

from chalicelib.platform.table import ABSENT, ConditionFailed, Key, Put, until_settled, version_of


async def increment(table, *keys):
    async def attempt():
        items = [await table.get(key) for key in keys]
        sums = [int(item.value) + 1 if item else 1 for item in items]
        await table.transact(*(Put(k, b"%d" % n, version_of(i)) for k, n, i in zip(keys, sums, items, strict=True)))

    await until_settled(attempt)


async def wins(table, *writes):
    try:
        await table.transact(*writes)
    except ConditionFailed:
        return False
    return True


class TableRaces:
    async def test_one_of_many_claims_wins(self, table):
        key = Key("claim", "lease")
        expect = ABSENT
        for _ in range(4):
            claims = [Put(key, b"%d" % n, expect) for n in range(12)]
            won = await asyncio.gather(*(wins(table, claim) for claim in claims))
            assert sum(won) == 1
            expect = claims[won.index(True)].version
            assert (await table.get(key)).version == expect

    async def test_losing_transactions_leave_nothing_and_undo_nothing(self, table):
        claims = [
            wins(table, Put(Key("traces", f"{n:02}"), b""), Put(Key("claims", str(n % 4)), b"", ABSENT))
            for n in range(24)
        ]
        others = [table.transact(Put(Key("others", str(n)), b"")) for n in range(24)]
        won = (await asyncio.gather(*(call for pair in zip(claims, others, strict=True) for call in pair)))[::2]
        assert sum(won) == 4
        assert [int(item.key.sort) for item in await table.query("traces")] == [n for n in range(24) if won[n]]
        assert len(await table.query("others")) == 24

    async def test_loops_on_several_threads_lose_no_update(self, table):
        keys = Key("sums", "a"), Key("sums", "b")

        async def work():
            for _ in range(6):
                await increment(table, *keys)

        await asyncio.gather(*(asyncio.to_thread(asyncio.run, work()) for _ in range(4)))
        assert [item.value for item in await table.query("sums")] == [b"24", b"24"]

    async def test_racing_counts_each_see_their_own_sum_even_after_an_expiry(self, table):
        key = Key("rate", "token")
        await table.count(key, 100, time.time() - 1)
        tallies = await asyncio.gather(*(table.count(key, 1, time.time() + 3600) for _ in range(24)))
        sums = [tally.total for tally in tallies]
        assert sorted(sums) == list(range(1, 25))
