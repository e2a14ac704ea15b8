"""The one writer of a run. It numbers events and messages, and commits them with the run's record.

Every commit is conditional on the version of the record that this writer last saw. A claim or a cancel changes that
version, so an earlier writer can never write again.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import ConditionFailed, Item, Put, retry_while_storage_is_down, until_settled, version_of
from chalicelib.providers.messages import Delta
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.events import EventType, encode_event, event_key, events_topic
from chalicelib.runs.engine.messages import Entry, message_key
from chalicelib.runs.engine.records import StoredRun, run_key

STEP_PREFIX = "step#"

Also = Callable[[Batch], Awaitable[None]]
"""Adds writes that depend on other items. It is called again when one of those has changed."""


class Superseded(Exception):
    """This writer no longer speaks for the run."""


class Journal:
    def __init__(self, platform: Platform, item: Item) -> None:
        self.run = StoredRun.model_validate_json(item.value)
        self.scope = Scope(platform, self.run.profile_id)
        self.staged = Batch(platform)
        """Goes into the next commit."""
        self.hurries_first_delta = True
        self._version: str | None = item.version
        self._turn = asyncio.Lock()
        self._deltas: dict[EventType, list[str]] = {}
        self._flush_timer: asyncio.TimerHandle | None = None
        self._flushing: asyncio.Task[None] | None = None
        self._insisting = False

    @classmethod
    async def open(cls, platform: Platform, run_id: str) -> "Journal | None":
        item = await platform.table.get(run_key(run_id))
        return cls(platform, item) if item else None

    def emit(self, kind: EventType, **fields: object) -> None:
        self._seal_deltas()
        self.run.seq += 1
        self.staged.add(Put(event_key(self.run.run_id, self.run.seq), encode_event(kind, self.run, **fields).json))
        self.staged.signal(events_topic(self.run.run_id))

    def append(self, entry: Entry) -> None:
        self.staged.add(Put(message_key(self.run.thread_id, self.run.turn, self.run.messages), entry.encode()))
        self.run.messages += 1

    def record(self, step: str, result: CamelModel) -> None:
        self._seal_deltas()
        self.staged.add(Put(run_key(self.run.run_id, STEP_PREFIX + step), result.encode()))
        self.run.stalls, self.run.first_open_delta = 0, None

    def stream(self, delta: Delta) -> None:
        """Joins deltas for a moment to save writes, except a model's first when a reader is waiting for it."""
        if delta.kind == "restart":
            self.abandon_deltas()
        elif delta.text:
            self._deltas.setdefault("THINKING" if delta.kind == "thinking" else "STREAMING_CONTENT", []).append(
                delta.text
            )
        if self._flush_timer is None:
            at_once = self.hurries_first_delta and not self.run.first_open_delta
            pause = 0 if at_once else self.scope.platform.pace.delta_seconds
            self._flush_timer = asyncio.get_running_loop().call_later(pause, self._start_flush)

    def abandon_deltas(self) -> None:
        self._deltas.clear()
        if self.run.first_open_delta:
            self.emit("STEP_RESTARTED", discardFromSeq=self.run.first_open_delta)
            self.run.first_open_delta = None

    async def flush(self) -> None:
        """Returns when all that was staged is stored."""
        async with self._turn:
            self._stop_timer()  # even with nothing to store, or no later delta would start another
            if self.staged.writes or self._deltas or self._version is None:
                await self._commit(None)

    async def commit(self, change: Callable[[], None] | None = None, also: Also | None = None) -> None:
        """Stores the record and all that is staged. What `change` does to them is never stored without `also`."""
        async with self._turn:
            if change:
                change()
            await self._commit(also)

    @contextmanager
    def insisting(self) -> Iterator[None]:
        """For results that cannot be had again: a commit waits for a failing store as long as this worker lasts."""
        self._insisting = True
        try:
            yield
        finally:
            self._insisting = False

    def close(self) -> None:
        """Writes nothing more."""
        self._version = None
        self._stop_timer()

    def _seal_deltas(self) -> None:
        deltas, self._deltas = self._deltas, {}
        for kind, pieces in deltas.items():
            self.emit(kind, delta="".join(pieces))
            self.run.first_open_delta = self.run.first_open_delta or self.run.seq

    def _stop_timer(self) -> None:
        if self._flush_timer:
            self._flush_timer.cancel()
            self._flush_timer = None

    def _start_flush(self) -> None:
        async def flush() -> None:
            with suppress(Superseded, StorageUnavailable):  # the worker meets the failure at its own next commit
                await self.flush()

        self._flushing = asyncio.create_task(flush())

    async def _commit(self, also: Also | None) -> None:
        # Until the outcome is known there is no version, so after a failure nothing is written on top of a gap.
        expected, self._version = self._version, None
        if expected is None:
            raise Superseded
        self._stop_timer()
        self._seal_deltas()
        staged, self.staged = self.staged, self.scope.batch()
        record = Put(run_key(self.run.run_id), self.run.encode(), expected)
        staged.add(record)
        unanswered: list[Batch] = []
        attempt = partial(until_settled, lambda: self._attempt(staged.copy(), record, also, unanswered))
        await retry_while_storage_is_down(attempt, self.scope.platform.pace.lease_seconds, lambda: self._insisting)
        self._version = record.version

    async def _attempt(self, batch: Batch, record: Put, also: Also | None, unanswered: list[Batch]) -> None:
        if also:
            await also(batch)
        try:
            await batch.commit()
        except StorageUnavailable:
            unanswered[:] = unanswered or [batch]
            raise
        except ConditionFailed:
            stored = version_of(await self.scope.table.get(record.key))
            if stored == record.expect:
                raise
            if stored != record.version:
                raise Superseded from None
            for earlier in unanswered:  # an attempt got through, and only its reply was lost
                await earlier.announce()
