"""The table port on SQLite."""

import sqlite3
import sys
import time
from collections import deque
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, Final

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.limits import check_key, check_transaction, is_storable, sort_range
from chalicelib.platform.table import Item, Key, Put, Tally, Write

from .batches import Batches
from .counters import Counters
from .database import LOCK_SECONDS, connect, prepare
from .writer import Writer

_LIVE: Final = "SELECT sort, value, version FROM items WHERE partition = ? AND (expires_at IS NULL OR expires_at > ?)"
_GET: Final = f"{_LIVE} AND sort = ?"
_RANGE: Final = f"{_LIVE} AND sort BETWEEN ? AND ? AND sort IS NOT ? AND sort IS NOT ?"
_ASCENDING: Final = f"{_RANGE} ORDER BY sort LIMIT ?"
_DESCENDING: Final = f"{_RANGE} ORDER BY sort DESC LIMIT ?"
_PARTITIONS: Final = (
    "SELECT DISTINCT partition FROM items WHERE partition BETWEEN ? AND ? AND (expires_at IS NULL OR expires_at > ?)"
)
_SCAN: Final = """
SELECT partition, sort, value, expires_at, version FROM items
WHERE (partition, sort) > (?, ?) AND (expires_at IS NULL OR expires_at > ?) ORDER BY partition, sort LIMIT 500
"""


class SqliteTable:
    """Reads take microseconds and wait for no writer, so they run on the caller's thread."""

    def __init__(self, path: Path, lock_seconds: float = LOCK_SECONDS) -> None:
        prepare(path, lock_seconds)
        self._path = path
        self._lock_seconds = lock_seconds
        self._writer = Writer(Batches(connect(path, lock_seconds)))
        # A pool, where a connection for each thread would outlive threads that come and go.
        self._idle_readers: deque[sqlite3.Connection] = deque()
        self._counters = Counters()
        self._closed = False

    async def get(self, key: Key) -> Item | None:
        items = self._read(_GET, key.partition, key.sort) if is_storable(key) else []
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
        most = -1 if limit is None else max(limit, 0)
        return self._read(_DESCENDING if descending else _ASCENDING, partition, *bounds, after, before, most)

    async def partitions(self, prefix: str) -> set[str]:
        return {row[0] for row in self._select(_PARTITIONS, prefix, prefix + chr(sys.maxunicode), time.time())}

    async def transact(self, *writes: Write) -> None:
        if writes:
            check_transaction(writes)
            await self._writer.commit(writes)

    async def count(self, key: Key, amount: int, expires_at: float) -> Tally:
        check_key(key)
        return self._counters.add(key, amount, expires_at)

    async def scan(self) -> AsyncIterator[Put]:
        position = ("", "")
        while rows := self._select(_SCAN, *position, time.time()):
            for partition, sort, value, expires_at, version in rows:
                position = Key(partition, sort)
                yield Put(position, value, expires_at=expires_at, version=version)

    def close(self) -> None:
        self._closed = True
        while self._idle_readers:
            self._idle_readers.pop().close()
        self._writer.close()

    def _read(self, sql: str, partition: str, *parameters: str | int | None) -> list[Item]:
        rows = self._select(sql, partition, time.time(), *parameters)
        return [Item(Key(partition, sort), value, version) for sort, value, version in rows]

    def _select(self, sql: str, *parameters: str | float | None) -> list[Any]:
        try:
            reader = self._take_reader()
            try:
                return reader.execute(sql, parameters).fetchall()
            finally:
                self._idle_readers.append(reader)
        except sqlite3.Error as error:
            raise StorageUnavailable(f"Cannot read the database: {error}.") from error

    def _take_reader(self) -> sqlite3.Connection:
        if self._closed:
            raise StorageUnavailable("The database is closed.")
        try:
            return self._idle_readers.pop()
        except IndexError:
            return connect(self._path, self._lock_seconds)
