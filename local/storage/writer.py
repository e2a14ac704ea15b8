"""The one thread that writes: it commits whatever is waiting together, so that many transactions share an fsync."""

import asyncio
import sqlite3
import threading
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Final, NamedTuple

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.table import ConditionFailed, Write

from .batches import Batches

# SQLite takes 32,766 variables in a statement, and a write needs up to 14.
BATCH_WRITES: Final = 1000


class _Request(NamedTuple):
    writes: Sequence[Write]
    done: asyncio.Future[Exception | None]


_Outcomes = list[tuple[_Request, Exception | None]]


class Writer:
    def __init__(self, batches: Batches) -> None:
        self._batches = batches
        self._waiting: deque[_Request] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="sqlite-writer", daemon=True)
        self._thread.start()

    async def commit(self, writes: Sequence[Write]) -> None:
        """If the caller is cancelled, its transaction still takes its turn."""
        loop = asyncio.get_running_loop()
        request = _Request(writes, loop.create_future())
        with self._changed:
            if self._closed:
                raise StorageUnavailable("The database is closed.")
            self._waiting.append(request)
        loop.call_soon(self._wake)  # after the other tasks that are ready, whose transactions then go with this one
        if failure := await request.done:
            raise failure

    def close(self) -> None:
        """Commits what is waiting first."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()
        self._batches.close()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify()

    def _run(self) -> None:
        while batch := self._next_batch():
            _wake_callers(self._commit(batch))

    def _next_batch(self) -> list[_Request]:
        batch: list[_Request] = []
        writes = 0
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            while self._waiting and writes < BATCH_WRITES:
                batch.append(self._waiting.popleft())
                writes += len(batch[-1].writes)
        return batch

    def _commit(self, batch: list[_Request]) -> _Outcomes:
        try:
            refusals = self._batches.commit([request.writes for request in batch])
        except Exception as error:
            if isinstance(error, sqlite3.OperationalError) or type(error) is sqlite3.DatabaseError:
                return [(request, StorageUnavailable(f"Cannot write to the database: {error}.")) for request in batch]
            if len(batch) == 1:
                return [(batch[0], error)]
            # The store is sound and one caller's write is malformed: the others must not fail with it.
            return [outcome for request in batch for outcome in self._commit([request])]
        return [
            (request, ConditionFailed(keys) if keys else None) for request, keys in zip(batch, refusals, strict=True)
        ]


def _wake_callers(outcomes: _Outcomes) -> None:
    by_loop: defaultdict[asyncio.AbstractEventLoop, _Outcomes] = defaultdict(list)
    for request, failure in outcomes:
        by_loop[request.done.get_loop()].append((request, failure))
    for loop, its_outcomes in by_loop.items():
        with suppress(RuntimeError):  # the loop has closed, so nobody is waiting
            loop.call_soon_threadsafe(_resolve, its_outcomes)


def _resolve(outcomes: _Outcomes) -> None:
    for request, failure in outcomes:
        if not request.done.cancelled():
            request.done.set_result(failure)
