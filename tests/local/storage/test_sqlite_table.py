import asyncio
import sqlite3
import time
from contextlib import closing

import pytest

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.table import ABSENT, MAX_WRITES, ConditionFailed, Delete, Key, Put
from skerry.local.storage import batches
from skerry.local.storage.table import SqliteTable
from tests.support.scripts import output_of, race, script

A, B = Key("p", "a"), Key("p", "b")
IMPORTS = """
        import asyncio, itertools, resource
        from pathlib import Path
        from chalicelib.platform.errors import StorageUnavailable
        from chalicelib.platform.table import Key, Put
        from skerry.local.storage.blobs import FileBlobs
        from skerry.local.storage.table import SqliteTable
        from tests.support.table_races import increment
"""


@pytest.fixture
def table(tmp_path):
    with closing(SqliteTable(tmp_path / "db", lock_seconds=120)) as table:
        yield table


@pytest.fixture
def outsider(table, tmp_path):
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as connection:
        yield connection


async def queued_behind_a_lock(table, outsider, *transactions):
    outsider.execute("BEGIN IMMEDIATE")
    tasks = [asyncio.create_task(table.transact(*writes)) for writes in transactions]
    await asyncio.sleep(0)
    return tasks


async def test_transactions_that_wait_together_take_effect_in_order_and_fail_alone(table, outsider):
    first = Put(A, b"1", ABSENT)
    loser, follower = [Put(B, b"lost"), Put(A, b"2", ABSENT)], [Put(A, b"3", first.version)]
    malformed = [Put(Key("p", "c"), [1])]
    tasks = await queued_behind_a_lock(table, outsider, [Delete(B)], [first], loser, malformed, follower)
    outsider.rollback()
    results = await asyncio.gather(*tasks, return_exceptions=True)
    assert [result and type(result) for result in results[1:]] == [
        None,
        ConditionFailed,
        sqlite3.ProgrammingError,
        None,
    ]
    assert [item.value for item in await table.query("p")] == [b"3"]


async def test_more_writes_than_fit_in_one_statement_all_commit(table, outsider):
    transactions = [[Put(Key("p", f"{n}.{m}"), b"", ABSENT) for m in range(MAX_WRITES)] for n in range(40)]
    tasks = await queued_behind_a_lock(table, outsider, *transactions)
    outsider.rollback()
    await asyncio.gather(*tasks)
    assert len(await table.query("p")) == 40 * MAX_WRITES


async def test_a_caller_that_is_cancelled_or_whose_loop_closes_harms_nobody(table, outsider):
    async def give_up():
        task = asyncio.create_task(table.transact(Put(Key("p", "c"), b"")))
        await asyncio.sleep(0)
        task.cancel()

    cancelled, patient = await queued_behind_a_lock(table, outsider, [Put(A, b"")], [Put(B, b"")])
    cancelled.cancel()
    await asyncio.to_thread(asyncio.run, give_up())
    outsider.rollback()
    await patient
    await table.transact(Put(Key("p", "d"), b""))
    assert [item.key.sort for item in await table.query("p")] == list("abcd")


async def test_a_long_lock_fails_writes_but_not_reads_and_passes(outsider, tmp_path):
    with closing(SqliteTable(tmp_path / "db", lock_seconds=0.05)) as table:
        outsider.execute("BEGIN IMMEDIATE")
        with pytest.raises(StorageUnavailable, match="locked"):
            await table.transact(Put(A, b""))
        assert await table.get(A) is None
        outsider.rollback()
        await table.transact(Put(A, b"", ABSENT))


async def test_writing_purges_expired_items(table, outsider, monkeypatch):
    monkeypatch.setattr(batches, "PURGE_SECONDS", 0)
    await table.transact(Put(A, b"", expires_at=time.time() - 1), Put(B, b"", expires_at=time.time() + 3600))
    await table.transact(Put(Key("p", "c"), b""))
    assert outsider.execute("SELECT sort FROM items ORDER BY sort").fetchall() == [("b",), ("c",)]


async def test_deleted_and_replaced_values_leave_the_files(table, tmp_path):
    await table.transact(Put(A, b"confidential" * 2000), Put(B, b"confidential"))
    await table.transact(Delete(A), Put(B, b"public"))
    table.close()
    contents = b"".join(file.read_bytes() for file in tmp_path.glob("db*"))
    assert b"public" in contents
    assert b"confidential" not in contents


async def test_a_closed_table_refuses_rather_than_hangs(table):
    table.close()
    for call in (table.get(A), table.transact(Put(A, b""))):
        with pytest.raises(StorageUnavailable, match="closed"):
            await call


async def test_processes_that_create_and_share_a_database_lose_no_update(tmp_path):
    source = """
        async def main(table):
            for _ in range(50):
                await increment(table, Key("p", "a"), Key("p", "b"))
        input("ready\\n")
        asyncio.run(main(SqliteTable(Path("db"), lock_seconds=120)))
    """
    race(IMPORTS + source, tmp_path, 4)
    with closing(SqliteTable(tmp_path / "db")) as table:
        assert [item.value for item in await table.query("p")] == [b"200", b"200"]


async def test_a_killed_process_loses_nothing_acknowledged_and_leaves_no_half_transaction(tmp_path):
    source = """
        async def main(table):
            for n in itertools.count(1):
                await increment(table, Key("p", "a"), Key("p", "b"))
                print(n, flush=True)
        asyncio.run(main(SqliteTable(Path("db"))))
    """
    with script(IMPORTS + source, tmp_path) as process:
        lines = [process.stdout.readline() for _ in range(30)]
        process.kill()
        acknowledged = int([*lines, *process.stdout][-1])
    with closing(SqliteTable(tmp_path / "db")) as table:
        a, b = (int(item.value) for item in await table.query("p"))
    assert a == b >= acknowledged


def test_a_full_disk_refuses_writes_keeps_what_was_stored_and_recovers(tmp_path):
    source = """
        async def succeeds(call):
            try:
                await call
            except StorageUnavailable:
                return False
            return True

        async def main(table, blobs):
            await blobs.put("k", b"old")
            room = resource.getrlimit(resource.RLIMIT_FSIZE)
            resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, room[1]))
            stored = [await succeeds(table.transact(Put(Key("p", str(n)), b"x" * 30_000))) for n in range(20)]
            print(stored[0], stored[-1], len(await table.query("p")) == sum(stored))
            print(await succeeds(blobs.put("k", b"x" * 400_000)), await blobs.get("k"), len([*Path("blobs").iterdir()]))
            resource.setrlimit(resource.RLIMIT_FSIZE, room)
            await table.transact(Put(Key("p", "later"), b"x" * 30_000))
            print(len(await table.query("p")) - sum(stored))
        asyncio.run(main(SqliteTable(Path("db")), FileBlobs(Path("blobs"))))
    """
    assert output_of(IMPORTS + source, tmp_path).splitlines() == ["True False True", "False b'old' 1", "1"]
