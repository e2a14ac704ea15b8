"""The ledger of tokens spent. It holds no text, and outlives the threads that it counts.

A model call adds an entry and reads nothing, so calls never contend. Later, one transaction moves the entry among the
summed ones and adds it to the sums of each span that holds it, so it is counted once. Reports read those sums.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Literal, NamedTuple, get_args

from pydantic import Field

from chalicelib.platform.damage import Damaged, parse, parse_if_sound
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.locks import lock_for
from chalicelib.platform.table import MAX_WRITES, Delete, Item, Key, Put, Write, until_settled, version_of, walk
from chalicelib.resources.base import CamelModel, Time, id_floor, iso, new_id, now
from chalicelib.resources.indexes import digest
from chalicelib.resources.repository import Owned
from chalicelib.resources.scope import Scope
from chalicelib.resources.usage import Usage

log = logging.getLogger(__name__)

Dimension = Literal["agent", "trigger", "user", "group"]
Span = Literal["month", "day", "hour", "ten_minutes"]

NEW, SUMMED, SUMS, BY_USER = "spending", "spending#summed", "spending#sums", "spending#by-user"
EARLIEST, LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)
LONGEST_MINUTES: dict[Span, int] = {"month": 31 * 24 * 60, "day": 24 * 60, "hour": 60, "ten_minutes": 10}
ENTRIES_AT_ONCE = 40
CATCH_UP_SECONDS = 5


class Sum(CamelModel):
    """What one agent, trigger, user or group spent from a time on. Calls that had none have the subject None."""

    at: Time
    subject: str | None = None
    models: dict[str, Usage] = Field(default_factory=dict)


class Spender(Owned):
    """What a model call is counted under."""

    agent_id: str | None = None
    trigger_id: str | None = None

    def subject(self, dimension: Dimension) -> str | None:
        subject: str | None = getattr(self, f"{dimension}_id")
        return subject


class Spend(Spender):
    at: Time = Field(default_factory=now)
    model: str
    usage: Usage

    def put(self, scope: Scope) -> Put:
        return Put(Key(scope.partition(NEW), new_id("use", self.at)), self.encode())

    def as_sum(self, dimension: Dimension) -> Sum:
        return Sum(at=self.at, subject=self.subject(dimension), models={self.model: self.usage})


class Period(CamelModel):
    since: Time | None = Field(None, description="From this time on.")
    until: Time | None = Field(None, description="Before this time.")

    def bounds(self, prefix: str) -> tuple[str | None, str | None]:
        """The range of the ids that were made in this period."""
        after, before = (id_floor(prefix, edge.timestamp()) if edge else None for edge in (self.since, self.until))
        return after, before


def start_of(span: Span, moment: datetime) -> datetime:
    minute = moment.minute // 10 * 10 if span == "ten_minutes" else 0
    start = moment.replace(minute=minute, second=0, microsecond=0)
    return start.replace(hour=0, day=start.day if span == "day" else 1) if span in ("day", "month") else start


def end_of(span: Span, moment: datetime) -> datetime:
    return start_of(span, start_of(span, moment) + timedelta(minutes=LONGEST_MINUTES[span]))


def by_model(sums: Iterable[Sum]) -> dict[str, Usage]:
    total: dict[str, Usage] = {}
    for each in sums:
        for model, usage in each.models.items():
            total[model] = total[model] + usage if model in total else usage
    return total


class _Cell(NamedTuple):
    """Names one stored sum."""

    dimension: Dimension
    span: Span
    at: datetime
    subject: str | None

    @property
    def prefix(self) -> str:
        return f"{self.dimension}#{self.span}#{iso(self.at)}"

    def key(self, scope: Scope) -> Key:
        return Key(scope.partition(SUMS), f"{self.prefix}#{digest(self.subject) if self.subject else ''}")


def _cells(entry: Spend, dimensions: Sequence[Dimension] = get_args(Dimension)) -> set[_Cell]:
    starts = [(span, start_of(span, entry.at)) for span in get_args(Span)]
    return {_Cell(each, span, at, entry.subject(each)) for each in dimensions for span, at in starts}


async def _added(scope: Scope, cell: _Cell, entries: list[Spend]) -> Put:
    item = await scope.table.get(key := cell.key(scope))
    parts = [*([parse(item, Sum)] if item else []), *(entry.as_sum(cell.dimension) for entry in entries)]
    return Put(key, Sum(at=cell.at, subject=cell.subject, models=by_model(parts)).encode(), version_of(item))


async def _sum_some(scope: Scope) -> bool:
    """Sums as many new entries as fit in a transaction, and says whether there may be more."""
    items = await scope.table.query(scope.partition(NEW), limit=ENTRIES_AT_ONCE)
    moves: list[Write] = []
    additions: dict[_Cell, list[Spend]] = defaultdict(list)
    more = len(items) == ENTRIES_AT_ONCE
    for item in items:
        entry = parse_if_sound(item, Spend)
        cells = _cells(entry) if entry else set()
        if len(moves) + 3 + len(cells.union(additions)) > MAX_WRITES:
            more = True
            break
        moves += [Delete(item.key, item.version), Put(Key(scope.partition(SUMMED), item.key.sort), item.value)]
        if entry:
            for cell in cells:
                additions[cell].append(entry)
            if entry.user_id:
                moves.append(Put(Key(scope.partition(BY_USER), f"{digest(entry.user_id)}#{item.key.sort}"), b"{}"))
    if moves:
        await scope.table.transact(*moves, *await asyncio.gather(*(_added(scope, *each) for each in additions.items())))
    return more


async def sum_up(scope: Scope, seconds: float) -> bool:
    """Sums the new entries for about so long, and says whether it got through them."""
    stop_at = time.monotonic() + seconds
    while True:
        async with lock_for(scope.partition(NEW)):
            if not await until_settled(partial(_sum_some, scope)):
                return True
        if time.monotonic() >= stop_at:
            return False


async def read_sums(
    scope: Scope, period: Period, dimension: Dimension, *, longest: Span = "month", subject: str | None = None
) -> list[Sum]:
    """Sums that together cover the period, none longer than `longest`. With `subject`, only that one's.

    The entries themselves are read if they cannot be summed now: after an upgrade there may be very many.
    """
    since, until = (min(max(edge, EARLIEST), LATEST) for edge in (period.since or EARLIEST, period.until or LATEST))
    spans = get_args(Span)[get_args(Span).index(longest) :]
    found: list[Sum] | None = None
    try:
        if await sum_up(scope, CATCH_UP_SECONDS):
            found = [each async for each in _covering(scope, dimension, subject, since, until, spans)]
    except (StorageUnavailable, Damaged) as error:
        log.warning("Usage is read without its sums: %s", error)
    if found is None:
        found = [entry.as_sum(dimension) for entry in await read_entries(scope, period)]
    return [each for each in found if subject in (None, each.subject)]


async def _covering(
    scope: Scope, dimension: Dimension, subject: str | None, since: datetime, until: datetime, spans: Sequence[Span]
) -> AsyncIterator[Sum]:
    for span, start, end in _pieces(since, until, spans):
        if span is None:
            for entry in (await _entries(scope, SUMMED, Period(since=start, until=end))).values():
                yield entry.as_sum(dimension)
        elif subject and end == end_of(span, start):
            if item := await scope.table.get(_Cell(dimension, span, start, subject).key(scope)):
                yield parse(item, Sum)
        else:
            after, before = (_Cell(dimension, span, edge, None).prefix for edge in (start, end))
            async for item in walk(scope.table, scope.partition(SUMS), after=after, before=before):
                yield parse(item, Sum)


def _pieces(
    since: datetime, until: datetime, spans: Sequence[Span]
) -> Iterator[tuple[Span | None, datetime, datetime]]:
    """Cuts a period into whole spans, as long as they can be. The few minutes left at its ends have none."""
    if since >= until:
        return
    if not spans:
        yield None, since, until
        return
    span, *shorter = spans
    start, end = since if since == start_of(span, since) else end_of(span, since), start_of(span, until)
    if start < end:
        yield from _pieces(since, start, shorter)
        yield span, start, end
        yield from _pieces(end, until, shorter)
    else:
        yield from _pieces(since, until, shorter)


async def _entries(scope: Scope, name: str, period: Period) -> dict[str, Spend]:
    after, before = period.bounds("use")
    items = walk(scope.table, scope.partition(name), after=after, before=before)
    return {item.key.sort: entry async for item in items if (entry := parse_if_sound(item, Spend))}


async def _entry_named(scope: Scope, row: Item) -> tuple[Key, Spend | None]:
    item = await scope.table.get(key := Key(scope.partition(SUMMED), row.key.sort.partition("#")[2]))
    return key, parse_if_sound(item, Spend) if item else None


async def read_entries(scope: Scope, period: Period, user_id: str | None = None) -> list[Spend]:
    """Everyone's, or one user's. New ones are read first, so that none is missed as it moves among the summed ones."""
    entries = await _entries(scope, NEW, period)
    if user_id is None:
        return list((entries | await _entries(scope, SUMMED, period)).values())
    prefix = f"{digest(user_id)}#"
    after, before = (bound and prefix + bound for bound in period.bounds("use"))
    async for row in walk(scope.table, scope.partition(BY_USER), prefix=prefix, after=after, before=before):
        key, entry = await _entry_named(scope, row)
        if entry:
            entries[key.sort] = entry
    return [entry for _, entry in sorted(entries.items()) if entry.user_id == user_id]


async def spending_of(scope: Scope, user_id: str) -> list[Spend]:
    return await read_entries(scope, Period(), user_id)


async def anonymise_spending(scope: Scope, user_id: str) -> None:
    """The user's calls become nobody's, so the totals of their group, the agents and the profile stay true."""

    async def erase_some() -> bool:
        rows = await scope.table.query(scope.partition(BY_USER), prefix=digest(user_id), limit=MAX_WRITES // 10)
        writes: dict[Key, Write] = {row.key: Delete(row.key, row.version) for row in rows}
        additions: dict[_Cell, list[Spend]] = defaultdict(list)
        for key, entry in await asyncio.gather(*(_entry_named(scope, row) for row in rows)):
            if entry is None:
                writes[key] = Delete(key)
                continue
            writes[key] = Put(key, entry.model_copy(update={"user_id": None}).encode())
            for cell in _cells(entry, ["user"]):
                writes[cell.key(scope)] = Delete(cell.key(scope))
                additions[cell._replace(subject=None)].append(entry)
        await scope.table.transact(*writes.values(), *[await _added(scope, *each) for each in additions.items()])
        return bool(rows)

    await sum_up(scope, float("inf"))
    while await until_settled(erase_some):
        pass
