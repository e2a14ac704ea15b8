"""A run's events as every chat protocol wants them: blocks that open and close, and a stream that ends at a pause."""

import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Literal

from pydantic import JsonValue

from chalicelib.api.protocols.requests import Position, awaited_from_client
from chalicelib.api.replies import Stream, event_stream
from chalicelib.api.run_replies import why_no_answer
from chalicelib.platform.errors import SkerryError
from chalicelib.platform.table import Check, ConditionFailed, Put
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine import events
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import PendingApproval, PendingClientCall, StoredRun, run_key
from chalicelib.runs.engine.waits import inbox_version, sleeps_on


@dataclass(frozen=True)
class Block:
    """An unbroken stretch of text or of thinking. Its id is the same for every reader."""

    kind: Literal["text", "thinking"]
    id: str
    first_seq: int


@dataclass(frozen=True)
class StepStarted:
    """What follows comes of a new model call."""

    id: str


@dataclass(frozen=True)
class Opened:
    block: Block


@dataclass(frozen=True)
class Piece:
    block: Block
    text: str


@dataclass(frozen=True)
class Closed:
    block: Block


@dataclass(frozen=True)
class Retracted:
    """The step starts again, and these closed blocks no longer count."""

    blocks: list[Block]


@dataclass(frozen=True)
class Called:
    """A call that the client has nothing to do for. One that it has is told in `Paused`."""

    id: str
    name: str
    input: JsonValue


@dataclass(frozen=True)
class Returned:
    call: Called
    result: JsonValue = None
    error: str | None = None
    denied: bool = False
    from_client: bool = False


@dataclass(frozen=True)
class Paused:
    """The last update, when the run can go no further without this client."""

    run: StoredRun
    client_calls: list[PendingClientCall]
    approvals: list[PendingApproval]
    told: frozenset[str]
    """The ids among those that an earlier stream has told this client of."""

    @property
    def requests(self) -> list[PendingApproval | PendingClientCall]:
        return [*self.approvals, *self.client_calls]


@dataclass(frozen=True)
class Ended:
    """The last update of a run that completed. Any other ending is raised as an error."""

    run: StoredRun


Update = StepStarted | Opened | Piece | Closed | Retracted | Called | Returned | Paused | Ended


class RunFailed(SkerryError):
    def __init__(self, run: StoredRun) -> None:
        cause = why_no_answer(run)
        super().__init__(str(cause), code=cause.code)
        self.run = run


@dataclass
class _Fold:
    """Reads a run's events from the first, whatever the client has had of them."""

    run_id: str
    calls: dict[str, Called] = field(default_factory=dict)
    told: set[str] = field(default_factory=set)
    clients: set[str] = field(default_factory=set)
    blocks: list[Block] = field(default_factory=list)
    open: Block | None = None
    needs_step: bool = True

    def take(self, event: events.RunEvent) -> Iterator[Update]:
        match event:
            case events.StreamingContent() | events.ThinkingContent():
                yield from self._write(event)
            case events.StepRestarted():
                yield from self.close()
                if gone := [block for block in self.blocks if block.first_seq >= event.discard_from_seq]:
                    self.blocks = [block for block in self.blocks if block not in gone]
                    yield Retracted(gone)
            case events.ClientToolRequested() | events.ToolApprovalRequired() | events.ToolCallStarted():
                yield from self._call(event)
            case events.ToolCallCompleted() | events.ToolCallFailed():
                yield from self._return(event)

    def close(self) -> Iterator[Update]:
        if self.open:
            yield Closed(self.open)
            self.open = None

    def _step(self, seq: int) -> Iterator[Update]:
        if self.needs_step:
            self.needs_step = False
            yield StepStarted(self._id(seq))

    def _id(self, seq: int) -> str:
        return f"msg_{self.run_id.removeprefix('run_')}_at_{seq}"

    def _write(self, event: events.DeltaEvent) -> Iterator[Update]:
        kind: Literal["text", "thinking"] = "thinking" if isinstance(event, events.ThinkingContent) else "text"
        if self.open is None or self.open.kind != kind:
            yield from self.close()
            yield from self._step(event.seq)
            self.open = Block(kind, f"{self._id(event.seq)}_{kind}", event.seq)
            self.blocks.append(self.open)
            yield Opened(self.open)
        yield Piece(self.open, event.delta)

    def _call(
        self, event: events.ClientToolRequested | events.ToolApprovalRequired | events.ToolCallStarted
    ) -> Iterator[Update]:
        yield from self.close()
        if len(self.calls) == 0:  # the first of its step
            yield from self._step(event.seq)
        call = self.calls.setdefault(event.tool_call_id, Called(event.tool_call_id, event.name, event.input))
        if isinstance(event, events.ClientToolRequested):
            self.clients.add(call.id)
        elif isinstance(event, events.ToolCallStarted) and call.id not in self.clients:
            yield from self._tell(call)

    def _tell(self, call: Called) -> Iterator[Update]:
        if call.id not in self.told:
            self.told.add(call.id)
            yield call

    def _return(self, event: events.ToolCallCompleted | events.ToolCallFailed) -> Iterator[Update]:
        call = self.calls.pop(event.tool_call_id, Called(event.tool_call_id, event.name, {}))
        had_it = call.id in self.clients and call.id in self.told
        yield from self._tell(call)
        if isinstance(event, events.ToolCallCompleted):
            yield Returned(call, result=event.result, from_client=had_it)
        else:
            yield Returned(call, error=event.error, denied=event.state == "denied", from_client=had_it)
        self.needs_step = True


async def _seq_of(scope: Scope, position: Position) -> int:
    """A client that repeats its answers stands just before the first thing that came of them."""
    if not position.answered:
        return position.after
    seq, read, clients, found = 0, 0, set[str](), False
    while page := await events.read_events(scope.table, position.run.run_id, read):
        read = page[-1].seq
        for event in (stored.parse() for stored in page):
            call_id = getattr(event, "tool_call_id", None)
            if isinstance(event, events.ClientToolRequested | events.ToolApprovalRequired):
                clients |= {event.tool_call_id} if isinstance(event, events.ClientToolRequested) else set()
                seq, found = (event.seq, False) if call_id in position.answered else (seq, found)
            elif seq and not found:
                is_echo = isinstance(event, events.ToolCallStarted) and call_id in clients
                found = (call_id in position.answered and not is_echo) or isinstance(event, events.DeltaEvent)
                seq = seq if found else event.seq
    return seq


FindPause = Callable[[Scope, str, int, frozenset[str]], Awaitable[Paused | None]]


async def follow(
    scope: Scope, position: Position, find_pause: FindPause | None = None
) -> AsyncGenerator[list[Update], None]:
    """Yields the updates past the client's position after each look, perhaps none.

    `find_pause` stands in for `current_pause`. It may give a pause that the run has since left, by its `run.seq`.
    """
    run_id, after = position.run.run_id, await _seq_of(scope, position)
    fold, seq, told_before = _Fold(run_id), 0, frozenset[str]()
    began = heard_at = time.monotonic()
    async with aclosing(events.follow_events(scope.platform, run_id, 0)) as looks:
        async for look in looks:
            if look:
                heard_at = time.monotonic()
            updates: list[tuple[int, Update]] = []
            had_calls = bool(fold.calls)
            for stored in events.drain(look):
                seq, new = stored.seq, list(fold.take(stored.parse()))
                had_calls |= bool(fold.calls)
                if seq > after:
                    updates += [(seq, update) for update in new]
                elif seq == after:
                    fold.told |= (told_before := frozenset(fold.calls))
            if had_calls and (paused := await (find_pause or current_pause)(scope, run_id, seq, told_before)):
                yield [*(update for at, update in updates if at <= paused.run.seq), paused]
                return
            yield [update for _, update in updates]
            await _require_time_left(scope, run_id, began, heard_at)
    run = await get_run(scope, run_id)
    yield [*fold.close(), *([Ended(run)] if run.status == "completed" else [])]
    if run.status != "completed":
        raise RunFailed(run)


async def _require_time_left(scope: Scope, run_id: str, began: float, heard_at: float) -> None:
    """These clients take a stream's end for the answer's, so one that must end early ends with an error."""
    pace, now = scope.platform.pace, time.monotonic()
    is_too_long = now - began >= pace.longest_stream_seconds
    if is_too_long or now - heard_at >= pace.stream_seconds:
        run = await get_run(scope, run_id)
        if run.status == "running" and (is_too_long or run.phase == "awaiting_approval"):
            state = "is taking longer than a stream may last" if is_too_long else "waits for an approval"
            raise SkerryError(f"Run {run_id} {state}. It goes on, so ask for it later.", code="stream_timeout")


async def current_pause(scope: Scope, run_id: str, seq: int, told: frozenset[str]) -> Paused | None:
    """An approval that is the owner's to give is no pause for this client, whose stream waits for it."""
    run = await get_run(scope, run_id)
    if not (run.parked and run.seq <= seq and sleeps_on(run.parked, await inbox_version(scope.table, run_id))):
        return None
    calls, approvals = await awaited_from_client(scope, run)
    return Paused(run, calls, approvals, told) if calls or approvals else None


def translated(
    scope: Scope,
    position: Position,
    first: Iterable[bytes],
    frames_of: Callable[[Update | SkerryError], Iterable[bytes]],
    *,
    reader: str | None = None,
) -> Stream:
    """An event stream in a protocol's own frames. An error is its last update.

    With `reader`, it is noted that the whole answer went to the request of that name: see `delivered_to`.
    """

    def failure(error: SkerryError) -> bytes:
        return b"".join(frames_of(error))

    async def frames() -> AsyncGenerator[bytes, None]:
        yield b"".join(first)
        try:
            async with aclosing(follow(scope, position)) as looks:
                async for updates in looks:
                    yield b"".join(frame for update in updates for frame in frames_of(update))
        except SkerryError as error:
            yield failure(error)
        else:
            if reader is not None and isinstance(ended := updates[-1], Ended):
                await _note_delivery(scope, ended.run, reader)

    return event_stream(frames(), failure)


class _Delivery(CamelModel):
    reader: str


async def _note_delivery(scope: Scope, run: StoredRun, reader: str) -> None:
    with suppress(ConditionFailed, SkerryError):  # without the note, the answer is only sent once more
        if record := await scope.table.get(run_key(run.run_id)):
            note = Put(run_key(run.run_id, "delivered"), _Delivery(reader=reader).encode())
            await scope.table.transact(Check(record.key, record.version), note)


async def delivered_to(scope: Scope, run: StoredRun) -> str | None:
    """The request that was last sent all of this run's answer. With none, its client was cut off or has reloaded."""
    item = await scope.table.get(run_key(run.run_id, "delivered"))
    return _Delivery.model_validate_json(item.value).reader if item else None
