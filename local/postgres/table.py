"""The table and blobs ports on PostgreSQL."""

import hashlib
import time
from collections.abc import AsyncIterator
from typing import Final

from chalicelib.platform.limits import (
    BLOB_KEY_BYTES,
    check_blob_key,
    check_key,
    check_transaction,
    fits,
    is_storable,
    sort_range,
)
from chalicelib.platform.table import ConditionFailed, Delete, Item, Key, Put, Tally, Write

from .database import Database

INDEXED_BYTES: Final = 1024
"""An entry of a B-tree holds 2,704 bytes, which is less than the longest partition and sort key together."""
PURGE_ROWS: Final = 5000
SCAN_ROWS: Final = 500

_IS_LIVE: Final = "(expires_at IS NULL OR expires_at > $1)"
_LIVE: Final = f"SELECT sort, value, version FROM skerry_items WHERE {_IS_LIVE} AND partition = $2"
_GET: Final = f"{_LIVE} AND sort = $3"
_RANGE: Final = f"{_LIVE} AND sort BETWEEN $3 AND $4 AND sort <> $5 AND sort <> $6"
_ASCENDING: Final = f"{_RANGE} ORDER BY sort LIMIT $7"
_DESCENDING: Final = f"{_RANGE} ORDER BY sort DESC LIMIT $7"
_PARTITIONS: Final = f"""
SELECT DISTINCT coalesce(long_partition, partition) FROM skerry_items
WHERE {_IS_LIVE} AND partition >= $2 AND partition < $2 || '\\xff'::bytea
"""
_SCAN: Final = f"""
SELECT partition, sort, long_partition, value, expires_at, version FROM skerry_items
WHERE {_IS_LIVE} AND (partition, sort) > ($2, $3) ORDER BY partition, sort LIMIT {SCAN_ROWS}
"""
_WRITE: Final = "SELECT skerry_write($1, $2, $3, $4, $5, $6, $7, $8, $9)"
_COUNT: Final = """
INSERT INTO skerry_counters AS old VALUES ($2, $3, $4, $5) ON CONFLICT (partition, sort) DO UPDATE SET
    total = excluded.total + CASE WHEN old.expires_at > $1 THEN old.total ELSE 0 END,
    expires_at = CASE WHEN old.expires_at > $1 THEN old.expires_at ELSE excluded.expires_at END
RETURNING total, expires_at
"""
_PURGE: Final = """
DELETE FROM {0} WHERE ctid = ANY (ARRAY(SELECT ctid FROM {0} WHERE expires_at <= $1 LIMIT $2 FOR UPDATE SKIP LOCKED))
RETURNING 1
"""


def _indexed(partition: str) -> bytes:
    whole = partition.encode()
    return whole if len(whole) <= INDEXED_BYTES else whole[:INDEXED_BYTES] + hashlib.sha256(whole).digest()


def _columns(write: Write) -> tuple[str, bytes, bytes, str, str | None, float | None, bytes | None, bytes | None]:
    partition = _indexed(write.key.partition)
    common = (partition, write.key.sort.encode(), write.expect)
    if isinstance(write, Put):
        whole = write.key.partition.encode() if len(partition) > INDEXED_BYTES else None
        return "put", *common, write.version, write.expires_at, whole, write.value
    return "delete" if isinstance(write, Delete) else "check", *common, None, None, None, None


class PostgresTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, key: Key) -> Item | None:
        items = await self._read(_GET, key.partition, key.sort.encode()) if is_storable(key) else []
        return items[0] if items else None

    async def query(
        self,
        partition: str,
        *,
        prefix: str = "",
        after: str | None = None,
        before: str | None = None,
        descending: bool = False,
        limit: int | None = None,
    ) -> list[Item]:
        bounds = sort_range(partition, prefix, after, before)
        if bounds is None:
            return []
        sorts = (sort.encode() for sort in (*bounds, after or "", before or ""))
        return await self._read(_DESCENDING if descending else _ASCENDING, partition, *sorts, limit and max(limit, 0))

    async def partitions(self, prefix: str) -> set[str]:
        rows = await self._database.fetch(_PARTITIONS, time.time(), prefix.encode()[:INDEXED_BYTES])
        return {name for row in rows if (name := row[0].decode()).startswith(prefix)}

    async def transact(self, *writes: Write) -> None:
        if not writes:
            return
        check_transaction(writes)
        [[refused]] = await self._database.fetch(_WRITE, time.time(), *zip(*map(_columns, writes), strict=True))
        if refused:
            raise ConditionFailed([writes[position].key for position in refused])

    async def count(self, key: Key, amount: int, expires_at: float) -> Tally:
        check_key(key)
        place = _indexed(key.partition), key.sort.encode()
        [row] = await self._database.fetch(_COUNT, time.time(), *place, amount, expires_at)
        return Tally(*row)

    async def scan(self) -> AsyncIterator[Put]:
        position = (b"", b"")
        while rows := await self._database.fetch(_SCAN, time.time(), *position):
            for partition, sort, whole, value, expires_at, version in rows:
                key, position = Key((whole or partition).decode(), sort.decode()), (partition, sort)
                yield Put(key, value, expires_at=expires_at, version=version)

    async def purge(self) -> None:
        """Removes the rows that have expired, which reads already pass over."""
        for name in ("skerry_items", "skerry_counters"):
            while len(await self._database.fetch(_PURGE.format(name), time.time(), PURGE_ROWS)) == PURGE_ROWS:
                pass

    async def _read(self, sql: str, partition: str, *values: bytes | int | None) -> list[Item]:
        rows = await self._database.fetch(sql, time.time(), _indexed(partition), *values)
        return [Item(Key(partition, sort.decode()), value, version) for sort, value, version in rows]


class PostgresBlobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def put(self, key: str, data: bytes) -> None:
        check_blob_key(key)
        upsert = "INSERT INTO skerry_blobs VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET data = excluded.data"
        await self._database.fetch(upsert, key.encode(), data)

    async def get(self, key: str) -> bytes | None:
        if not fits(key, BLOB_KEY_BYTES):
            return None
        rows = await self._database.fetch("SELECT data FROM skerry_blobs WHERE key = $1", key.encode())
        return rows[0][0] if rows else None

    async def delete(self, key: str) -> None:
        if fits(key, BLOB_KEY_BYTES):
            await self._database.fetch("DELETE FROM skerry_blobs WHERE key = $1", key.encode())
