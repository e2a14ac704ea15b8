"""Admission: calls wait their turn at a provider that is refusing some, instead of failing.

A *lane* is what a limit applies to: one model, or a whole provider when SKERRY_MODEL_CONCURRENCY is set. It is a
partition of the table, so all processes share it. While a lane has no limit, a call reads one item and goes ahead.
Otherwise it needs a *slot*. Callers only add items of their own (a waiter, or a report of how their call went), and
the job in `dispatch.py` turns those into the next limit and the next slots.
"""

import asyncio
import re
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial

from pydantic import Field

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import (
    ABSENT,
    ConditionFailed,
    Delete,
    Key,
    Put,
    Write,
    retry_while_storage_is_down,
    version_of,
)
from chalicelib.providers.errors import RATE_LIMITED, UNAVAILABLE, CallFailed
from chalicelib.providers.retries import LONGEST_PAUSE_SECONDS, RetryPolicy, pause_before_retry
from chalicelib.resources.base import CamelModel, id_floor, new_id

DISPATCH_JOB = "admit-calls"
STATE, SLOT, WAITING, DEFERRED, REPORT = "state", "slot#", "waiting#", "deferred#", "report#"
GIVE_UP_SECONDS = 120
"""When a lane has refused every call for so long, waiting is no use. It outlasts a limit that is counted by minutes."""
MOST_REFUSALS = 20
"""A call that is refused so often, while others pass, is refused for what it is."""

_SLOT_VERSION = "sloti"
_FULL = re.compile(r"overloaded|server (is )?busy|pending requests|too many", re.IGNORECASE)


class Caller(CamelModel):
    """Who wants a call made, which decides their place in the queue."""

    profile_id: str
    run_id: str | None = None
    """A run is parked while it waits. Any other caller waits in its own process."""
    id: str = Field(default_factory=partial(new_id, "call"))
    since: float = Field(default_factory=time.time)
    interactive: bool = False
    refusals: int = 0


class Slot(CamelModel):
    refusals: int = 0
    """How often its caller has been refused."""
    beside: int = 0
    """How many other calls the lane had when it was given."""
    unused_by: Caller | None = None
    """Set from when the job gives it until its caller begins."""


class Report(CamelModel):
    """How a call went."""

    answered: bool = False
    refused: bool = False
    had_slot: bool = False
    beside: int = 0
    retry_after: float | None = None


class LaneState(CamelModel):
    limit: int | None = None
    """The most calls at once, as learned from refusals."""
    step: int = 1
    """What the limit grows by next. It doubles for as long as no call is refused."""
    answered: int = 0
    probe_seconds: float = 1
    """The limit grows after so long, or sooner when `answered` reaches it."""
    changed_at: float = 0
    refused_at: float = 0
    refusing_since: float | None = None
    """Since when not even one call at a time has passed."""
    paused_until: float = 0
    last_profile_id: str = ""
    next_look_at: float = 0

    def has_given_up(self, now: float) -> bool:
        return self.refusing_since is not None and now - self.refusing_since > GIVE_UP_SECONDS

    def capacity(self, now: float, fixed: int | None) -> float:
        learned = None if self.has_given_up(now) else 0 if now < self.paused_until else self.limit
        return min((each for each in (learned, fixed) if each is not None), default=float("inf"))


@dataclass(frozen=True)
class Lane:
    platform: Platform
    name: str

    @property
    def partition(self) -> str:
        return f"admission#{self.name}"

    def key(self, sort: str) -> Key:
        return Key(self.partition, sort)

    async def state(self) -> tuple[LaneState, str]:
        """The state and its version, which is `ABSENT` while nothing limits the lane."""
        item = await self.platform.table.get(self.key(STATE))
        return LaneState.model_validate_json(item.value) if item else LaneState(), version_of(item)

    async def has(self, prefix: str) -> bool:
        return bool(await self.platform.table.query(self.partition, prefix=prefix, limit=1))

    async def slots(self) -> list[Key]:
        return [item.key for item in await self.platform.table.query(self.partition, prefix=SLOT)]

    def grant(self, caller: Caller, slot: Slot) -> Put:
        """A slot lapses unless its holder renews it, so one that a crash leaves behind comes back by itself."""
        expires_at = time.time() + 3 * self.platform.pace.lease_seconds
        return Put(self.key(SLOT + caller.id), slot.encode(), expires_at=expires_at, version=_SLOT_VERSION)

    def waiting(self, caller: Caller) -> Put:
        """Within a profile, those for whom someone waits come first, and then the oldest."""
        place = f"{caller.profile_id}#{id_floor('0' if caller.interactive else '1', caller.since)}#{caller.id}"
        return Put(self.key(WAITING + place), caller.encode())

    async def give_back(self, batch: Batch, caller_id: str) -> None:
        """Frees a slot that its caller will never use. The job would otherwise find it only at its next look."""
        item = await self.platform.table.get(self.key(SLOT + caller_id))
        if item and Slot.model_validate_json(item.value).unused_by:
            batch.add(Delete(item.key))
            batch.start(DISPATCH_JOB, self.name)

    async def tell_dispatcher(self, *writes: Write) -> None:
        batch = Batch(self.platform)
        batch.add(*writes)
        batch.start(DISPATCH_JOB, self.name)
        await batch.commit()


class NoCapacity(Exception):
    """The call must wait its turn. It is no `SkerryError`, because nothing has failed."""

    def __init__(self, lane: Lane, caller: Caller, not_before: float | None = None) -> None:
        self.lane, self._caller = lane, caller
        self._entry = lane.waiting(caller)
        if not_before:
            self._entry = Put(lane.key(f"{id_floor(DEFERRED, not_before)}#{caller.id}"), caller.encode())

    async def join_queue(self) -> None:
        join = partial(self.lane.tell_dispatcher, self._entry)
        await retry_while_storage_is_down(join, self.lane.platform.pace.lease_seconds)

    async def wait_here(self) -> None:
        """Returns when the caller has a slot."""
        platform, slot = self.lane.platform, self.lane.key(SLOT + self._caller.id)
        try:
            with platform.signals.listen(slot.sort, platform.pace.poll_seconds) as listener:
                await self.join_queue()
                while not await platform.table.get(slot):
                    await listener.wait()
        except asyncio.CancelledError:
            with suppress(StorageUnavailable):
                keys = (self._entry.key, self.lane.waiting(self._caller).key, slot)
                await self.lane.tell_dispatcher(*map(Delete, keys))
            raise


class Admission:
    """One process's part in admission."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self.without_slot: Counter[str] = Counter()
        """This process's calls that began before their lane had a limit."""
        self.limited: set[str] = set()
        """The lanes that had a limit when this process last looked."""

    @cached_property
    def fixed_limit(self) -> int | None:
        return RetryPolicy.read(self._platform.settings.environ).concurrency

    @asynccontextmanager
    async def admit(self, caller: Caller | None, model: str) -> AsyncIterator["AdmittedCall | None"]:
        """Raises `NoCapacity` unless the call may begin now. Without a caller, it is neither held nor counted."""
        if caller is None:
            yield None
            return
        # Vendors count each model apart, so one model's refusals should not hold up another's calls.
        lane = Lane(self._platform, model.partition("/")[0] if self.fixed_limit else model[:400])
        timeout = self._platform.pace.lease_seconds
        call = AdmittedCall(
            self, lane, caller, await retry_while_storage_is_down(partial(self._slot, lane, caller), timeout)
        )
        try:
            yield call
            call.report.answered = True
        finally:
            await call.end()

    async def _slot(self, lane: Lane, caller: Caller) -> Slot | None:
        state, version = await lane.state()
        if version == ABSENT and not self.fixed_limit:
            self.limited.discard(lane.name)
            return None
        self.limited.add(lane.name)
        table = self._platform.table
        if granted := await table.get(lane.key(SLOT + caller.id)):
            slot = Slot.model_validate_json(granted.value).model_copy(update={"unused_by": None})
            await table.transact(lane.grant(caller, slot))
            return slot
        if not await lane.has(WAITING):
            slot = Slot(beside=len(await lane.slots()) + self.without_slot[lane.name])
            if slot.beside < state.capacity(time.time(), self.fixed_limit):
                with suppress(ConditionFailed):  # the state's version keeps two callers from taking the last slot
                    await table.transact(Put(lane.key(STATE), state.encode(), version), lane.grant(caller, slot))
                    return slot
        raise NoCapacity(lane, caller)


class AdmittedCall:
    """A call that is under way, with all its retries."""

    def __init__(self, admission: Admission, lane: Lane, caller: Caller, slot: Slot | None) -> None:
        self._admission, self._lane, self._caller, self._slot = admission, lane, caller, slot or Slot()
        self.report = Report(had_slot=slot is not None, beside=self._slot.beside)
        self._renewing = asyncio.create_task(self._renew()) if slot else None
        if not slot:
            admission.without_slot[lane.name] += 1

    async def wait_if_full(self, failure: CallFailed) -> None:
        """Raises `NoCapacity` for a refusal that waiting can cure. Any other failure is left to the usual retries."""
        is_full = failure.code == RATE_LIMITED or (failure.code == UNAVAILABLE and _FULL.search(failure.vendor_message))
        asked, lane, now = failure.retry_after, self._lane, time.time()
        if not is_full or self._slot.refusals >= MOST_REFUSALS or (asked or 0) > GIVE_UP_SECONDS:
            return
        if (await lane.state())[0].has_given_up(now):
            return
        others = sum(key.sort != SLOT + self._caller.id for key in await lane.slots())
        others += self._admission.without_slot[lane.name] - (self._renewing is None)
        if not (others or (asked or 0) > LONGEST_PAUSE_SECONDS or await lane.has(WAITING) or await lane.has(DEFERRED)):
            await self._show_self()
            return
        self.report.refused, self.report.retry_after = True, asked
        if not self.report.had_slot:
            self.report.beside = others
        self._admission.limited.add(lane.name)
        caller = self._caller.model_copy(update={"refusals": self._slot.refusals + 1})
        raise NoCapacity(lane, caller, now + pause_before_retry(failure, self._slot.refusals))

    async def _show_self(self) -> None:
        """A call that is refused alone takes a slot, so that the next to be refused, in any process, finds it."""
        if self._renewing is None:
            await self._lane.platform.table.transact(self._lane.grant(self._caller, self._slot))
            self._admission.without_slot[self._lane.name] -= 1
            self._renewing = asyncio.create_task(self._renew())

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(self._lane.platform.pace.lease_seconds)
            renewal = self._lane.grant(self._caller, self._slot)
            renewal.expect = _SLOT_VERSION
            with suppress(ConditionFailed, StorageUnavailable):
                await self._lane.platform.table.transact(renewal)

    async def end(self) -> None:
        lane, without_slot = self._lane, self._admission.without_slot
        if self._renewing:
            self._renewing.cancel()
        else:
            without_slot[lane.name] -= 1
        if not without_slot[lane.name]:
            del without_slot[lane.name]
        if self._renewing or lane.name in self._admission.limited:
            report = Put(lane.key(new_id(REPORT)), self.report.encode())
            with suppress(StorageUnavailable):  # a reply must not be lost for this, and the slot lapses by itself
                await lane.tell_dispatcher(Delete(lane.key(SLOT + self._caller.id)), report)
