"""The table's contract, on SQLite and on DynamoDB."""

import time

import pytest

from chalicelib.platform.table import ABSENT, ANY, Check, ConditionFailed, Delete, Item, Key, Put, erase, walk
from tests.support.table_races import TableRaces

A, B, C = Key("p", "a"), Key("p", "b"), Key("p", "c")
PAST, FUTURE = time.time() - 60.5, time.time() + 86_400.5


async def fill(table, sorts, value=b"", **options):
    await table.transact(*(Put(Key("p", sort), value, **options) for sort in sorts))


async def sorts(table, **options):
    return [item.key.sort for item in await table.query("p", **options)]


class TestRaces(TableRaces):
    pass


@pytest.mark.parametrize("value", [b"", b"text", bytes(range(256))], ids=["empty", "text", "binary"])
async def test_a_value_reads_back_with_the_version_that_its_writer_chose(table, value):
    put = Put(A, value)
    await table.transact(put)
    assert await table.get(A) == Item(A, value, put.version)
    assert await table.get(B) is None


@pytest.mark.parametrize("write", [lambda k, e: Put(k, b"new", e), Delete, Check], ids=["put", "delete", "check"])
async def test_a_write_needs_the_item_to_be_as_expected(table, write):
    stored = Put(A, b"old")
    await table.transact(stored)
    for key, expect in [(A, ABSENT), (A, "another"), (B, stored.version)]:
        with pytest.raises(ConditionFailed) as failure:
            await table.transact(write(key, expect))
        assert list(failure.value.keys) == [key]
    assert await table.query("p") == [Item(A, b"old", stored.version)]
    for key, expect in [(A, stored.version), (B, ABSENT), (C, ANY)]:
        await table.transact(write(key, expect))
    assert [item.value for item in await table.query("p")] == {Delete: [], Check: [b"old"]}.get(write, [b"new"] * 3)


async def test_a_refused_transaction_writes_nothing_and_names_each_changed_item(table):
    await fill(table, "abcd", b"old")
    before = await table.query("p")
    with pytest.raises(ConditionFailed) as failure:
        await table.transact(
            Put(A, b"new"), Check(B, ABSENT), Delete(Key("p", "d")), Put(Key("p", "e"), b""), Delete(C, "stale")
        )
    assert list(failure.value.keys) == [B, C]
    assert await table.query("p") == before


async def test_an_empty_transaction_does_nothing(table):
    await table.transact()
    assert await sorts(table) == []


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "a b b1 b2 b3 c"),
        ({"prefix": "b"}, "b b1 b2 b3"),
        ({"prefix": "b", "after": "b1"}, "b2 b3"),
        ({"prefix": "b", "before": "b2", "descending": True}, "b1 b"),
        ({"prefix": "b", "after": "a", "before": "z", "limit": 2}, "b b1"),
        ({"after": "b", "before": "b3", "limit": 2}, "b1 b2"),
        ({"descending": True, "limit": 1}, "c"),
        ({"after": "", "limit": 10**12}, "a b b1 b2 b3 c"),
        ({"before": ""}, ""),
        ({"after": "c", "before": "a"}, ""),
        ({"after": "b", "before": "b"}, ""),
        ({"prefix": "a", "after": "b"}, ""),
        ({"prefix": "%"}, ""),
        ({"limit": 0}, ""),
    ],
    ids=str,
)
async def test_a_query_keeps_to_its_range(table, options, expected):
    await fill(table, ["b2", "a", "c", "b", "b3", "b1"])
    await table.transact(Put(Key("p2", "b"), b""))
    assert await sorts(table, **options) == expected.split()


async def test_keys_sort_by_their_utf8_bytes(table):
    keys = ["😀", "\uffff", "é", "z", "Z", "e\u0301", "a\0b", "a", "\0", "日本", "a\U0010ffff", "a\U0010ffffz", "'; --"]
    await fill(table, keys)
    assert await sorts(table) == sorted(keys, key=str.encode)
    assert await sorts(table, prefix="a") == ["a", "a\0b", "a\U0010ffff", "a\U0010ffffz"]
    assert await sorts(table, after="\uffff") == ["😀"]


async def test_a_query_reads_past_a_megabyte(table):
    await fill(table, "abcdefghi", b"x" * 300_000)
    assert await sorts(table) == list("abcdefghi")
    assert await sorts(table, descending=True, limit=8) == list("ihgfedcb")


async def test_walking_and_erasing_cover_many_batches(table):
    keys = [f"k{n:03}" for n in range(120)]
    await fill(table, keys[:60])
    await fill(table, [*keys[60:], "other"])
    assert [item.key.sort async for item in walk(table, "p", prefix="k", descending=True, batch=50)] == keys[::-1]
    await erase(table, "p", "k")
    assert await sorts(table) == ["other"]


async def test_an_expired_item_is_absent(table):
    expired, live = Put(A, b"", expires_at=PAST), Put(B, b"", expires_at=FUTURE)
    await table.transact(expired, live)
    assert await table.get(A) is None
    assert await sorts(table) == ["b"]
    with pytest.raises(ConditionFailed):
        await table.transact(Put(A, b"", expired.version))
    await table.transact(Put(A, b"again", ABSENT), Check(B, live.version))
    assert (await table.get(A)).value == b"again"


async def test_expired_items_do_not_count_towards_a_limit(table):
    await fill(table, [f"a{n}" for n in range(90)], expires_at=PAST)
    await fill(table, "bcd")
    assert await sorts(table, limit=2) == ["b", "c"]


async def test_counters_add_up_apart_from_items_and_restart_when_expired(table):
    await table.transact(Put(A, b"item"))
    tallies = [await table.count(A, n, FUTURE + n - 1) for n in (1, 5, -2, 0)]
    assert tallies == [(total, pytest.approx(FUTURE, abs=0.01)) for total in (1, 6, 4, 4)]
    assert [(await table.count(B, 3, PAST)).total, (await table.count(B, 1, FUTURE)).total] == [3, 1]
    assert [item.value for item in await table.query("p")] == [b"item"]


async def test_the_partitions_under_a_prefix_are_those_with_a_live_item(table):
    live = [Key("a#x", "1"), Key("a#x", "2"), Key("a#é", "1"), Key("ab#x", "1"), Key("a", "1")]
    await table.transact(*(Put(key, b"") for key in live), Put(Key("a#old", "1"), b"", expires_at=PAST))
    assert await table.partitions("a#") == {"a#x", "a#é"}


async def test_a_scan_gives_each_live_item_as_it_was_written_and_no_counter(table):
    later = round(time.time()) + 600
    kept = [Put(Key("é" * 1024, "s" * 1024), b"\0"), Put(Key("p", "later"), b"", expires_at=later)]
    kept += [Put(Key(f"p{n % 7}", f"{n}"), b"%d" % n) for n in range(600)]
    for start in range(0, len(kept), 100):
        await table.transact(*kept[start : start + 100])
    await table.transact(Put(Key("p", "gone"), b"", expires_at=time.time() - 1))
    await table.count(Key("p", "counter"), 1, later)
    assert sorted([put async for put in table.scan()], key=repr) == sorted(kept, key=repr)
