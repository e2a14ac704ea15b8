"""The one writer of a run. It numbers events and messages, and commits them with the run's record.

Every commit is conditional on the version of the record that this writer last saw. A claim or a cancel changes that
version, so an earlier writer can never write again.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from chalicelib.platform.batch import Batch
from chalicelib.platform.beat import beat_number, until_next_beat
from chalicelib.platform.damage import parse_if_sound
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import (
    ConditionFailed,
    Item,
    Put,
    Write,
    retry_while_storage_is_down,
    until_settled,
    version_of,
)
from chalicelib.providers.messages import Delta, Message
from chalicelib.resources.indexes import row_changes
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.events import (
    Event,
    StepRestarted,
    StoredEvent,
    StreamingContent,
    ThinkingContent,
    ToolCallCompleted,
    ToolCallFailed,
    events_topic,
)
from chalicelib.runs.engine.messages import StoredMessage, Unfinished, message_key, reply_id
from chalicelib.runs.engine.packs import Unpacked, event_key
from chalicelib.runs.engine.records import RUN_INDEXES, CallList, OpenCall, StoredRun, call_list_key, run_key
from chalicelib.runs.engine.steps import Step, ToolStep, step_key

CALLS_IN_THE_RECORD = 12
SIGNALLED_BYTES = 4096
"""A commit's events up to this size go to its readers with their signal. A reader that stalls holds them."""
AFTER_THE_READS_SECONDS = 0.003
"""Models are read as a beat begins, and what they have sent should go into that beat's commit."""

Also = Callable[[Batch], Awaitable[None]]
"""Adds writes that depend on other items. It is called again when one of those has changed."""


class Superseded(Exception):
    """This writer no longer speaks for the run."""


class Journal:
    def __init__(self, platform: Platform, item: Item) -> None:
        self.run = StoredRun.model_validate_json(item.value)
        self.scope = Scope(platform, self.run.profile_id)
        self.staged = Batch(platform)
        """The writes that go into the next commit."""
        self.hurries_first_delta = True
        self._version: str | None = item.version
        self._indexed = RUN_INDEXES.values(self.run), RUN_INDEXES.rows(self.scope, self.run.run_id, self.run)
        self._turn = asyncio.Lock()
        self._deltas: dict[type[StreamingContent | ThinkingContent], list[str]] = {}
        self._events: list[StoredEvent] = []
        self._unpacked = Unpacked()
        self._kept: list[Put] = []
        self._last_beat = 0
        self._flush_timer: asyncio.TimerHandle | None = None
        self._flushing: asyncio.Task[None] | None = None
        self._insisting = False

    @classmethod
    async def open(cls, platform: Platform, run_id: str) -> "Journal | None":
        item = await platform.table.get(run_key(run_id))
        return cls(platform, item) if item else None

    def emit(self, event: Event) -> None:
        self._seal_deltas()
        self.run.seq += 1
        event.seq, event.run_id = self.run.seq, self.run.run_id
        self._events.append(StoredEvent(event.seq, event.encode()))

    def append(self, message: StoredMessage) -> None:
        self.staged.add(Put(message_key(self.run.thread_id, self.run.turn, self.run.messages), message.encode()))
        self.run.messages += 1

    def append_reply(self, message: Message, unfinished: Unfinished | None = None) -> None:
        """Appends the message that the deltas since the last one were pieces of."""
        self._seal_deltas()
        run_id, place = self.run.run_id, self.run.messages
        self.append(StoredMessage(id=reply_id(run_id, place), run_id=run_id, message=message, unfinished=unfinished))

    def record(self, step: str, result: Step) -> None:
        self._seal_deltas()
        self.staged.add(Put(step_key(self.run.run_id, step), result.encode()))
        self.run.stalls, self.run.first_open_delta = 0, None

    def keep(self, step: str, value: Step) -> None:
        """Stores a step that is no progress by itself: it goes with the next commit, and causes none."""
        self._kept.append(Put(step_key(self.run.run_id, step), value.encode()))

    def open_calls(self, calls: list[OpenCall]) -> None:
        """Notes the calls of one reply. Their steps differ only in a last part, which is their index."""
        if len(calls) <= CALLS_IN_THE_RECORD:
            self.run.open_calls += calls
            return
        name = calls[0].step.rpartition("/")[0]
        self.staged.add(Put(call_list_key(self.run.run_id, name), CallList(calls=calls).encode()))
        self.run.open_in_lists = (self.run.open_in_lists or {}) | {name: 2 ** len(calls) - 1}

    async def gather_open_calls(self) -> None:
        """Brings the open calls of every list into the record's `open_calls`."""
        if not (lists := self.run.open_in_lists):
            return
        await self.flush()
        gathered: list[OpenCall] = []
        for name, bits in lists.items():
            item = await self.scope.table.get(call_list_key(self.run.run_id, name))
            if bits and item and (listed := parse_if_sound(item, CallList)):
                gathered += [call for index, call in enumerate(listed.calls) if bits >> index & 1]
        self.run.open_calls, self.run.open_in_lists = self.run.open_calls + gathered, None

    def close_call(self, call: OpenCall, step: ToolStep) -> None:
        """Every tool call in a thread's history is closed here, once, whatever happened to it."""
        self.record(call.step, step)
        self.append(StoredMessage(run_id=self.run.run_id, message=step.message(call.id), call_state=step.state))
        name, _, index = call.step.rpartition("/")
        if (lists := self.run.open_in_lists) and name in lists:
            lists[name] &= ~(1 << int(index))
        else:
            self.run.open_calls.remove(next(each for each in self.run.open_calls if each.step == call.step))
        if asked := self.run.pending_client_calls:
            self.run.pending_client_calls = [each for each in asked if each.tool_call_id != call.id] or None
        if step.error is None:
            self.emit(ToolCallCompleted(tool_call_id=call.id, name=call.name, result=step.result))
        else:
            self.emit(ToolCallFailed(tool_call_id=call.id, name=call.name, error=step.error, state=step.state))

    def stream(self, delta: Delta) -> None:
        """Stores deltas once in a beat to save writes, except a model's first when a reader is waiting for it."""
        if delta.kind == "restart":
            self.abandon_deltas()
        elif delta.text:
            event_type = ThinkingContent if delta.kind == "thinking" else StreamingContent
            self._deltas.setdefault(event_type, []).append(delta.text)
        if self._flush_timer is None:
            self._flush_timer = asyncio.get_running_loop().call_later(self._pause_before_flush(), self._start_flush)

    def abandon_deltas(self) -> None:
        self._deltas.clear()
        if self.run.first_open_delta:
            self.emit(StepRestarted(discard_from_seq=self.run.first_open_delta))
            self.run.first_open_delta = None

    async def flush(self) -> None:
        """Returns when all that was staged is stored."""
        async with self._turn:
            self._stop_timer()  # even with nothing to store, or no later delta would start another
            if self.staged.writes or self._events or self._deltas or self._version is None:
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
        """After this, nothing more is written."""
        self._version = None
        self._stop_timer()

    def _seal_deltas(self) -> None:
        deltas, self._deltas = self._deltas, {}
        for event_type, pieces in deltas.items():
            self.emit(event_type(delta="".join(pieces), message_index=self.run.messages))
            self.run.first_open_delta = self.run.first_open_delta or self.run.seq

    def _index_changes(self) -> list[Write]:
        old_values, old_rows = self._indexed
        if (values := RUN_INDEXES.values(self.run)) == old_values:
            return []
        self._indexed = values, (rows := RUN_INDEXES.rows(self.scope, self.run.run_id, self.run))
        return row_changes(old_rows, rows)

    def _pause_before_flush(self) -> float:
        beat = self.scope.platform.pace.delta_seconds
        if not self.run.first_open_delta:
            return 0 if self.hurries_first_delta else beat
        return until_next_beat(beat) + AFTER_THE_READS_SECONDS if beat_number(beat) == self._last_beat else 0

    def _stop_timer(self) -> None:
        if self._flush_timer:
            self._flush_timer.cancel()
            self._flush_timer = None

    def _start_flush(self) -> None:
        async def flush() -> None:
            with suppress(Superseded, StorageUnavailable):  # the worker meets the failure at its own next commit
                await self.flush()

        self._flushing = asyncio.create_task(flush())

    def _take_staged(self, version: str) -> tuple[Batch, Put, bytes]:
        """Gives a commit's writes, the record's among them, and its events as lines. What follows is staged anew."""
        self._seal_deltas()
        staged, self.staged = self.staged, self.scope.batch()
        record = Put(run_key(self.run.run_id), self.run.encode(), version)
        staged.add(record, *self._kept, *self._index_changes())
        events, self._events, self._kept = self._events, [], []
        if lines := b"\n".join([event.json for event in events]):
            staged.signal(events_topic(self.run.run_id), tuple(events) if len(lines) <= SIGNALLED_BYTES else None)
        return staged, record, lines

    async def _commit(self, also: Also | None) -> None:
        # Until the outcome is known there is no version, so after a failure nothing is written on top of a gap.
        expected, self._version = self._version, None
        if expected is None:
            raise Superseded
        self._stop_timer()
        staged, record, lines = self._take_staged(expected)
        pace, key = self.scope.platform.pace, event_key(self.run.run_id, self.run.seq)
        unpacked, is_last = self._unpacked if pace.packs_events else Unpacked(), self.run.status != "running"
        self._last_beat = beat_number(pace.delta_seconds)
        unanswered: list[Batch] = []

        async def attempt() -> None:
            batch = staged.copy()
            if also:
                await also(batch)
            if lines:
                self._unpacked = unpacked.extended(batch, key, lines, is_last=is_last)
            await self._attempt(batch, record, unanswered)

        await retry_while_storage_is_down(partial(until_settled, attempt), pace.lease_seconds, lambda: self._insisting)
        self._version = record.version

    async def _attempt(self, batch: Batch, record: Put, unanswered: list[Batch]) -> None:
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
