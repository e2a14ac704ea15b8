import pytest

from chalicelib.platform.damage import Damaged
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.spill import SpillingTable
from chalicelib.platform.table import ABSENT, INLINE_BYTES, MAX_WRITES, Check, ConditionFailed, Delete, Key, Put, erase

A, B = Key("p", "a"), Key("p", "b")
LARGE = b"x" * (INLINE_BYTES + 1)


class WatchedBlobs:
    def __init__(self, blobs):
        self.blobs, self.keys, self.before_next_get = blobs, set(), None

    async def put(self, key, data):
        await self.blobs.put(key, data)
        self.keys.add(key)

    async def get(self, key):
        interruption, self.before_next_get = self.before_next_get, None
        if interruption:
            await interruption
        return await self.blobs.get(key)

    async def delete(self, key):
        await self.blobs.delete(key)
        self.keys.discard(key)


@pytest.fixture
def blobs(stores):
    return WatchedBlobs(stores.blobs)


@pytest.fixture
def table(stores, blobs):
    return SpillingTable(stores.table, blobs)


async def test_a_value_larger_than_a_transaction_reads_back(table, blobs):
    huge = bytes(range(256)) * 20_000
    await table.transact(Put(A, huge), Put(B, b"small"))
    assert (await table.get(A)).value == huge
    assert [item.value for item in await table.query("p")] == [huge, b"small"]
    assert len(blobs.keys) == 1


async def test_the_fullest_inline_transaction_fits_with_no_blob(table, blobs):
    await table.transact(*(Put(Key("p" * 2048, f"{n:1024}"), b"x" * INLINE_BYTES) for n in range(MAX_WRITES)))
    assert len(await table.query("p" * 2048)) == MAX_WRITES
    assert not blobs.keys


async def test_a_blob_lasts_as_long_as_its_version(table, blobs):
    first = Put(A, LARGE)
    second = Put(A, LARGE + b"2", first.version)
    for write in (first, Check(A, first.version), second):
        await table.transact(write)
        assert len(blobs.keys) == 1
    await table.transact(Put(A, b"small", second.version))
    assert not blobs.keys
    await table.transact(Put(B, LARGE))
    await erase(table, "p")
    assert not blobs.keys


async def test_a_refused_write_removes_its_own_blob_only_and_can_be_tried_again(table, blobs):
    first = Put(A, LARGE)
    second = Put(A, LARGE + b"2", first.version)
    await table.transact(first)
    with pytest.raises(ConditionFailed):
        await table.transact(second, Check(B, "stale"))
    with pytest.raises(ValueError, match="one write to a key"):
        await table.transact(second, Delete(A))
    assert len(blobs.keys) == 1
    assert (await table.get(A)).value == LARGE
    await table.transact(second)
    assert (await table.get(A)).value == second.value


async def test_repeating_a_write_whose_reply_was_lost_keeps_its_value(stores, table, monkeypatch):
    transact, put = stores.table.transact, Put(A, LARGE, ABSENT)

    async def lose_the_reply(*writes):
        await transact(*writes)
        raise StorageUnavailable("no reply")

    monkeypatch.setattr(stores.table, "transact", lose_the_reply)
    for failure in (StorageUnavailable, ConditionFailed):
        with pytest.raises(failure):
            await table.transact(put)
        assert (await table.get(A)).value == LARGE


async def test_a_reader_that_loses_the_race_for_a_blob_reads_again(table, blobs):
    first = Put(A, LARGE)
    second = Put(A, LARGE + b"2", first.version)
    await table.transact(first, Put(B, b"next"))
    blobs.before_next_get = table.transact(second)
    assert (await table.get(A)).value == second.value
    blobs.before_next_get = table.transact(Delete(A, second.version))
    assert [item.value for item in await table.query("p", limit=1)] == [b"next"]


async def test_a_lost_blob_is_an_error_and_not_an_empty_value(table, blobs):
    await table.transact(Put(A, LARGE))
    await blobs.delete(*blobs.keys)
    for item in (await table.get(A), *await table.query("p")):
        with pytest.raises(Damaged, match="is missing"):
            _ = item.value


async def test_a_write_succeeds_though_the_old_blob_cannot_be_removed(table, blobs, monkeypatch):
    async def fail(key):
        raise StorageUnavailable("down")

    put = Put(A, LARGE)
    await table.transact(put)
    monkeypatch.setattr(blobs, "delete", fail)
    await table.transact(Delete(A, put.version))
    assert await table.get(A) is None
