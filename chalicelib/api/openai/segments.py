"""One reply of either protocol is a segment of a run: from its start or a pause, up to the next pause or its end.

A pause is stored before any client is told of it, so a segment reads the same however far its run has gone since.
Every id that a client is given names its segment, so a history that comes back says which run it continues.
"""

import asyncio
import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

from pydantic import Field, JsonValue

from chalicelib.api.call import Call
from chalicelib.api.protocols import updates
from chalicelib.api.protocols.requests import Position
from chalicelib.api.run_replies import why_no_answer
from chalicelib.platform.damage import parse
from chalicelib.platform.errors import NotFound, SkerryError
from chalicelib.platform.table import ABSENT, Check, ConditionFailed, Key, Put, until_settled, version_of
from chalicelib.resources.base import CamelModel, Time, now
from chalicelib.resources.scope import Scope
from chalicelib.resources.usage import Usage
from chalicelib.runs.engine.ending import wait_for_ending
from chalicelib.runs.engine.index import find_run, get_run
from chalicelib.runs.engine.records import PendingApproval, PendingClientCall, RunSpec, StoredRun, find_spec, run_key

_ID = re.compile(r"[a-z]+_([0-9a-f]{27})_([0-9]{1,6})(?:_[0-9]+)?")


class SegmentId(NamedTuple):
    run_id: str
    number: int = 0

    @classmethod
    def within(cls, given: str | None) -> Self | None:
        found = _ID.fullmatch(given or "")
        return cls(f"run_{found[1]}", int(found[2])) if found else None

    def name(self, prefix: str, *place: int) -> str:
        return "_".join(map(str, (prefix, self.run_id.removeprefix("run_"), self.number, *place)))

    @property
    def next(self) -> "SegmentId":
        return SegmentId(self.run_id, self.number + 1)

    def key(self, kind: str) -> Key:
        return run_key(self.run_id, f"openai#{self.number}#{kind}")


class Options(CamelModel):
    """What a request says about its own reply. A segment exists once these are stored."""

    created_at: Time = Field(default_factory=now)
    takes_approvals: bool = False
    parallel_tool_calls: bool = True
    tool_choice: JsonValue = None
    background: bool = False
    previous_response_id: str | None = None

    def put(self, segment_id: SegmentId) -> Put:
        return Put(segment_id.key("options"), self.encode(), ABSENT)


class Pause(CamelModel):
    """Where a segment ends, with what its client is asked, under the ids that the client knows."""

    seq: int
    usage: Usage
    calls: dict[str, PendingClientCall]
    approvals: dict[str, PendingApproval]


async def read_pause(scope: Scope, segment_id: SegmentId) -> Pause | None:
    item = await scope.table.get(segment_id.key("pause"))
    return parse(item, Pause) if item else None


def final_text(run: StoredRun) -> str:
    return run.content or "" if run.output is None else json.dumps(run.output, ensure_ascii=False)


@dataclass
class Segment:
    scope: Scope
    id: SegmentId
    run: StoredRun
    """As it was last read."""
    spec: RunSpec
    options: Options
    start: Pause | None = None
    pause: Pause | None = None

    @classmethod
    async def find(cls, scope: Scope, segment_id: SegmentId | None) -> Self | None:
        if not (segment_id and (run := await find_run(scope, segment_id.run_id))):
            return None
        item, spec = await scope.table.get(segment_id.key("options")), await find_spec(scope.table, run.run_id)
        if not (item and spec):
            return None
        start = await read_pause(scope, SegmentId(run.run_id, segment_id.number - 1)) if segment_id.number else None
        return cls(scope, segment_id, run, spec, parse(item, Options), start, await read_pause(scope, segment_id))

    @classmethod
    async def get(cls, scope: Scope, given_id: str) -> Self:
        if segment := await cls.find(scope, SegmentId.within(given_id)):
            return segment
        raise NotFound(f"There is no response or item with the id {given_id[:200]!r}.")

    @property
    def usage(self) -> Usage:
        return (self.pause or self.run).usage - (self.start.usage if self.start else Usage())

    @property
    def is_live(self) -> bool:
        """A structured answer comes in one piece at the end, because a repair may replace its first draft."""
        agents_own = self.spec.agent.default_settings.output_schema if self.spec.agent else None
        return self.spec.output_schema is None and agents_own is None

    async def follow(self) -> AsyncGenerator[list[updates.Update], None]:
        """Yields the segment's updates. Afterwards `pause` is set, or else `run` has ended, perhaps in failure."""
        position = Position(self.run, self.start.seq if self.start else 0)
        try:
            async with aclosing(updates.follow(self.scope, position, self._pause_by)) as looks:
                async for look in looks:
                    if look and isinstance(look[-1], updates.Ended):
                        self.run = look[-1].run
                    yield look
        except updates.RunFailed as failure:
            self.run = failure.run

    async def open_next(self, options: Options) -> "Segment":
        following = self.id.next

        async def attempt() -> Segment:
            version = version_of(await self.scope.table.get(record := run_key(self.id.run_id)))
            run = await get_run(self.scope, self.id.run_id)
            if found := await Segment.find(self.scope, following):
                return found
            await self.scope.table.transact(Check(record, version), options.put(following))
            return Segment(self.scope, following, run, self.spec, options, self.pause)

        return await until_settled(attempt)

    async def is_over(self) -> bool:
        self.run = await get_run(self.scope, self.id.run_id)
        return await self._has_paused(self.run) or self.run.status != "running"

    async def wait(self, call: Call) -> None:
        """Returns once the segment is over, and raises if the client leaves or the time is up."""
        seconds = call.platform.pace.sync_seconds
        waiting = asyncio.create_task(wait_for_ending(self.scope, self.id.run_id, seconds, self._has_paused))
        tasks = [waiting, *([asyncio.create_task(call.exchange.disconnected())] if call.exchange else [])]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        if done != {waiting}:
            raise SkerryError("The client left before the answer.")
        self.run = waiting.result()
        if not await self._has_paused(self.run) and self.run.status == "running":
            raise why_no_answer(self.run)

    async def _has_paused(self, run: StoredRun) -> bool:
        return await self._pause_by(self.scope, run.run_id, run.seq, frozenset()) is not None

    async def _pause_by(self, scope: Scope, run_id: str, seq: int, told: frozenset[str]) -> updates.Paused | None:
        """The segment's pause, if it is at this seq or before."""
        if not (self.options.takes_approvals or self.spec.client_tools):
            return None
        pause = self.pause or await read_pause(scope, self.id) or await self._store_pause(seq)
        if pause is None or pause.seq > seq:
            return None
        self.pause, then = pause, self.run.model_copy(update={"seq": pause.seq})
        return updates.Paused(then, [*pause.calls.values()], [*pause.approvals.values()], told)

    async def _store_pause(self, seq: int) -> Pause | None:
        """It is stored only while the run stands there, so no other reader can have gone past it."""
        table, record = self.scope.table, run_key(self.id.run_id)
        version = version_of(await table.get(record))
        found = await updates.current_pause(self.scope, self.id.run_id, seq, frozenset())
        approvals = found.approvals if found and self.options.takes_approvals else []
        if not (found and (found.client_calls or approvals)):
            return None
        calls = found.client_calls if self.options.parallel_tool_calls else found.client_calls[:1]
        pause = Pause(
            seq=found.run.seq,
            usage=found.run.usage,
            calls={self.id.name("call", place): call for place, call in enumerate(calls)},
            approvals={self.id.name("mcpr", place): asked for place, asked in enumerate(approvals)},
        )
        with suppress(ConditionFailed):
            await table.transact(Check(record, version), Put(self.id.key("pause"), pause.encode(), ABSENT))
        return await read_pause(self.scope, self.id)
