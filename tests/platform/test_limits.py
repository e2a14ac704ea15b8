import pytest

from chalicelib.platform.table import Check, Delete, Key, Put

A = Key("p", "a")
IMPOSSIBLE_KEYS = {
    "empty partition": Key("", "a"),
    "empty sort": Key("p", ""),
    "long partition": Key("p" * 2049, "a"),
    "long sort": Key("p", "é" * 513),
    "lone surrogate": Key("p", "\ud800"),
}
PAST_A_LIMIT = {
    "101 writes": [Put(Key("p", str(n)), b"") for n in range(101)],
    "two writes to a key": [Put(A, b""), Check(A, "v")],
    "large item": [Put(A, b"x" * 400 * 1024)],
    "large transaction": [Put(Key("p", str(n)), b"x" * 390_000) for n in range(11)],
    "endless expiry": [Put(A, b"", expires_at=float("inf"))],
    **{name: [Put(A, b""), Delete(key)] for name, key in IMPOSSIBLE_KEYS.items()},
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
async def test_a_write_past_a_limit_is_a_programming_error(table, name):
    with pytest.raises(ValueError, match=r"takes|must be"):
        await table.transact(*PAST_A_LIMIT[name])
    assert await table.query("p") == []


@pytest.mark.parametrize("name", IMPOSSIBLE_KEYS)
async def test_reading_an_impossible_key_finds_nothing(table, name):
    key = IMPOSSIBLE_KEYS[name]
    assert await table.get(key) is None
    assert await table.query(key.partition, prefix=key.sort) == []
    assert await table.query(key.partition, after=key.sort) == []


async def test_the_longest_key_works(table):
    key = Key("é" * 1024, "ab" + "\U0010ffff" * 255 + "\u07ff")
    await table.transact(Put(key, b"x" * 390_000))
    assert len((await table.get(key)).value) == 390_000
    for prefix in ("", "a", "ab", key.sort):
        assert [item.key for item in await table.query(key.partition, prefix=prefix)] == [key]
