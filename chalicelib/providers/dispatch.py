"""The job that runs a lane of `admission.py`: it learns the limit from callers' reports, and gives out the slots."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from chalicelib.platform.batch import Batch
from chalicelib.platform.table import ABSENT, Delete, Item, Put, until_settled
from chalicelib.providers.admission import (
    DEFERRED,
    DISPATCH_JOB,
    REPORT,
    SLOT,
    STATE,
    WAITING,
    Admission,
    Caller,
    Lane,
    LaneState,
    Report,
    Slot,
)
from chalicelib.providers.retries import LONGEST_PAUSE_SECONDS
from chalicelib.resources.base import id_floor
from chalicelib.resources.scope import Scope

FORGET_SECONDS = 60
"""A lane with nobody waiting loses its limit so long after its last refusal."""
LOOK_SECONDS = 1
"""While anyone waits, the job also runs so often, for the limit to grow and for pauses and slots to run out."""
REPORTS_AT_ONCE, DEFERRED_AT_ONCE, GRANTS_AT_ONCE = 24, 12, 12
"""A round takes either the deferred or the grants, so with one, two and five writes each it fits a transaction."""

IsRunning = Callable[[Scope, str], Awaitable[bool]]
Wake = Callable[[Batch, str], None]


def learn(state: LaneState, report: Report, now: float) -> None:
    """A refusal sets the limit to the number of calls that the provider was taking at the time."""
    if report.answered:
        state.answered, state.refusing_since = state.answered + 1, None
    if not report.refused:
        return
    limit = report.beside if state.limit is None else min(report.beside, state.limit - report.had_slot)
    state.limit, state.step, state.answered = max(limit, 1), 1, 0
    state.changed_at = state.refused_at = now
    if not report.beside:
        state.refusing_since = state.refusing_since or now
        state.changed_at = state.paused_until = now + (report.retry_after or state.probe_seconds)
    if report.had_slot:
        state.probe_seconds = min(2 * state.probe_seconds, LONGEST_PAUSE_SECONDS)


def probe(state: LaneState, now: float) -> None:
    """Raises the limit of a full lane that has gone a while with no refusal."""
    if state.limit and (state.answered >= state.limit or now >= state.changed_at + state.probe_seconds):
        if state.step > 1:  # the last rise was not refused
            state.probe_seconds = 1
        state.limit, state.step = state.limit + state.step, 2 * state.step
        state.answered, state.changed_at = 0, now


class Dispatcher:
    def __init__(self, admission: Admission, is_running: IsRunning, wake: Wake) -> None:
        self._admission, self._is_running, self._wake = admission, is_running, wake
        self._next_pass: dict[str, asyncio.Task[None]] = {}
        self._one_at_a_time = asyncio.Lock()

    async def run(self, lane: Lane) -> None:
        """A burst starts this job thousands of times, so all that arrive during one pass share the next."""
        if lane.name not in self._next_pass:
            self._next_pass[lane.name] = asyncio.create_task(self._pass(lane))
        await self._next_pass[lane.name]

    async def _pass(self, lane: Lane) -> None:
        async with self._one_at_a_time:
            del self._next_pass[lane.name]
            while await until_settled(partial(self._round, lane)):
                pass

    async def _round(self, lane: Lane) -> bool:
        """Makes one transaction, and says whether there may be more to do."""
        table, batch, now = lane.platform.table, Batch(lane.platform), time.time()
        state, version = await lane.state()
        before = state.model_copy()

        reports = await table.query(lane.partition, prefix=REPORT, limit=REPORTS_AT_ONCE)
        for item in reports:
            learn(state, Report.model_validate_json(item.value), now)
            batch.add(Delete(item.key, item.version))
        due = await table.query(lane.partition, prefix=DEFERRED, before=id_floor(DEFERRED, now), limit=DEFERRED_AT_ONCE)
        for item in due:
            batch.add(Delete(item.key, item.version), lane.waiting(Caller.model_validate_json(item.value)))
        more = len(reports) == REPORTS_AT_ONCE or bool(due)

        fixed = self._admission.fixed_limit
        if anyone_waits := more or await lane.has(WAITING):
            more = more or await self._grant(lane, state, batch, now)
        if anyone_waits or await lane.has(DEFERRED):
            if not now < state.next_look_at <= now + LOOK_SECONDS:
                state.next_look_at = now + LOOK_SECONDS
                batch.schedule(DISPATCH_JOB, lane.name, state.next_look_at)
        elif now > state.refused_at + FORGET_SECONDS:
            state = LaneState()

        if batch.writes or state != before:
            is_needed = fixed or state != LaneState()
            if is_needed or version != ABSENT:
                key = lane.key(STATE)
                batch.add(Put(key, state.encode(), version) if is_needed else Delete(key, version))
            await batch.commit()
        return more

    async def _grant(self, lane: Lane, state: LaneState, batch: Batch, now: float) -> bool:
        """Gives the free slots to the profiles in turn, and says whether it stopped for lack of room in the batch."""
        held, fixed = (
            await self._slots_held(lane, batch) + self._admission.without_slot[lane.name],
            self._admission.fixed_limit,
        )
        if state.limit and state.limit <= held + state.answered and state.limit < (fixed or float("inf")):
            probe(state, now)
        for _ in range(GRANTS_AT_ONCE):
            if held >= state.capacity(now, fixed) or (item := await _next_in_turn(lane, state, batch)) is None:
                return False
            caller = Caller.model_validate_json(item.value)
            batch.add(Delete(item.key, item.version))
            if await self._still_wants(lane, caller):
                if caller.run_id:
                    self._wake(batch, caller.run_id)
                batch.add(lane.grant(caller, Slot(refusals=caller.refusals, beside=held, unused_by=caller)))
                batch.signal(SLOT + caller.id)
                held, state.last_profile_id = held + 1, caller.profile_id
        return True

    async def _slots_held(self, lane: Lane, batch: Batch) -> int:
        """Takes back the slots of runs that ended before they used them, as by a cancel or for want of budget."""
        items, taken_back = await lane.platform.table.query(lane.partition, prefix=SLOT), 0
        for item in items:
            caller = Slot.model_validate_json(item.value).unused_by
            if caller and taken_back < GRANTS_AT_ONCE and not await self._still_wants(lane, caller):
                batch.add(Delete(item.key))
                taken_back += 1
        return len(items) - taken_back

    async def _still_wants(self, lane: Lane, caller: Caller) -> bool:
        return caller.run_id is None or await self._is_running(Scope(lane.platform, caller.profile_id), caller.run_id)


async def _next_in_turn(lane: Lane, state: LaneState, batch: Batch) -> Item | None:
    """The first waiter of the profile after the one that was served last, leaving out those that the batch has."""
    for after in (f"{WAITING}{state.last_profile_id}#~", None):
        items = await lane.platform.table.query(lane.partition, prefix=WAITING, after=after, limit=GRANTS_AT_ONCE)
        if found := next((item for item in items if item.key not in batch.writes), None):
            return found
    return None
