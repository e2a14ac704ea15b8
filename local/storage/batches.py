"""Commits many transactions in one SQL statement.

Each call into SQLite gives up the GIL, and getting it back from a busy event loop takes milliseconds, during which
an open transaction would also lock out other processes. So a batch is a single INSERT of steps into a view, whose
triggers check a transaction's conditions and then make or skip its writes.
"""

import itertools
import sqlite3
import time
from collections.abc import Iterator, Sequence
from typing import Final, Literal, NamedTuple

from chalicelib.platform.table import ABSENT, ANY, Delete, Key, Put, Write

PURGE_SECONDS: Final = 1.0
PURGE_BACKLOG_ITEMS: Final = 500

_TRIGGERS: Final = f"""
CREATE TEMP VIEW steps (kind, number, partition, sort, version, time, value) AS SELECT 0, 0, 0, 0, 0, 0, 0;
CREATE TEMP TABLE last_refused AS SELECT -1 AS number;

CREATE TEMP TRIGGER on_expect INSTEAD OF INSERT ON steps
WHEN NEW.kind = 'expect' AND NEW.version != coalesce((
    SELECT version FROM items
    WHERE partition = NEW.partition AND sort = NEW.sort AND (expires_at IS NULL OR expires_at > NEW.time)
), '{ABSENT}')
BEGIN
    UPDATE last_refused SET number = refuse(NEW.number, NEW.partition, NEW.sort);
END;

CREATE TEMP TRIGGER on_put INSTEAD OF INSERT ON steps
WHEN NEW.kind = 'put' AND NEW.number NOT IN last_refused
BEGIN
    INSERT INTO items VALUES (NEW.partition, NEW.sort, NEW.version, NEW.time, NEW.value)
    ON CONFLICT (partition, sort) DO UPDATE
    SET version = excluded.version, expires_at = excluded.expires_at, value = excluded.value;
END;

CREATE TEMP TRIGGER on_delete INSTEAD OF INSERT ON steps
WHEN NEW.kind = 'delete' AND NEW.number NOT IN last_refused
BEGIN
    DELETE FROM items WHERE partition = NEW.partition AND sort = NEW.sort;
END;

CREATE TEMP TRIGGER on_purge INSTEAD OF INSERT ON steps
WHEN NEW.kind = 'purge'
BEGIN
    DELETE FROM items WHERE rowid IN (SELECT rowid FROM items WHERE expires_at <= NEW.time LIMIT NEW.number);
END;
"""


class _Step(NamedTuple):
    kind: Literal["expect", "put", "delete", "purge", "pad"]
    number: int
    """Of the transaction; for a purge, of the items that it may remove."""
    partition: str = ""
    sort: str = ""
    version: str = ""
    time: float | None = None
    """A put's expiry; otherwise the present."""
    value: bytes | None = None


def _steps(number: int, writes: Sequence[Write], now: float) -> Iterator[_Step]:
    for write in writes:
        if write.expect != ANY:
            yield _Step("expect", number, *write.key, write.expect, now)
    for write in writes:
        if isinstance(write, Put):
            yield _Step("put", number, *write.key, write.version, write.expires_at, write.value)
        elif isinstance(write, Delete):
            yield _Step("delete", number, *write.key)


def _padding(count: int) -> list[_Step]:
    """Each number of steps is a statement that is compiled and then kept, so only four in every doubling are used."""
    unit = 2 ** max(count.bit_length() - 3, 0)
    return [_Step("pad", 0)] * (-count % unit)


class Batches:
    """Owns a connection, for one thread at a time."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._numbers = itertools.count()
        self._refused: dict[int, list[Key]] = {}
        self._next_purge = 0.0
        self._steps_since_purge = 0
        connection.create_function("refuse", 3, self._refuse)
        connection.executescript(_TRIGGERS)

    def commit(self, transactions: Sequence[Sequence[Write]]) -> list[list[Key]]:
        """Makes the transactions in order. For each, returns the keys that were not as expected."""
        now = time.time()
        self._refused = {next(self._numbers): [] for _ in transactions}
        numbered = zip(self._refused, transactions, strict=True)
        steps = [step for number, writes in numbered for step in _steps(number, writes, now)]
        self._steps_since_purge += len(steps)
        if time.monotonic() >= self._next_purge:
            # Riding on a commit costs an idle server nothing, and removing more than was written keeps up at any rate.
            steps.append(_Step("purge", self._steps_since_purge + PURGE_BACKLOG_ITEMS, time=now))
            self._next_purge, self._steps_since_purge = time.monotonic() + PURGE_SECONDS, 0
        if steps:
            steps += _padding(len(steps))
            rows = ",".join(["(?,?,?,?,?,?,?)"] * len(steps))
            self._connection.execute(f"INSERT INTO steps VALUES {rows}", list(itertools.chain.from_iterable(steps)))
        return list(self._refused.values())

    def close(self) -> None:
        self._connection.close()

    def _refuse(self, number: int, partition: str, sort: str) -> int:
        self._refused[number].append(Key(partition, sort))
        return number
