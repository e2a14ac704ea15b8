"""The stored data's format: its version, and bringing an older store up to date while it is in use.

Opening an older store stamps it with today's version at once, so that no older Skerry starts on it again. From then
until a job has been through the whole store, items are upgraded just before they are read. So all other code knows
only today's format, and a large store is never out of service.
"""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Final, NamedTuple

from pydantic import BaseModel

from chalicelib.platform import format_2, format_3
from chalicelib.platform.errors import Unavailable
from chalicelib.platform.jobs import Job
from chalicelib.platform.table import (
    ABSENT,
    ConditionFailed,
    Delete,
    Item,
    Key,
    Put,
    Table,
    Tally,
    Write,
    until_settled,
)


class Migration(NamedTuple):
    """From one format to the next. Either part may be cut short, or run in several processes at once."""

    upgrade: Callable[[Table, str, str], Awaitable[None]] | None = None
    """Upgrades what a read of this partition, under this prefix of sort keys, would meet."""
    visit: Callable[[Table, Sequence[str]], AsyncIterator[list[str]]] | None = None
    """Upgrades the store from a position on (at first an empty one), and yields each position that it has done."""


MIGRATIONS: Final = {
    1: Migration(format_2.upgrade, format_2.visit),
    2: Migration(visit=format_3.visit),
    3: Migration(),  # an item may now hold several of a run's events, which an older Skerry would misread
}
"""By the format that they start from."""
FORMAT_VERSION: Final = max(MIGRATIONS) + 1
FORMAT_KEY: Final = Key("store", "format")
MOVING: Final = b"moving"
"""Stands for the format while `skerry migrate` fills the store."""
PROGRESS_KEY: Final = Key("store", "migration")
MIGRATE_JOB: Final = "migrate"
RECHECK_SECONDS: Final = 60


class UnknownFormat(Unavailable):
    code = "unknown_format"


class MigrationProgress(BaseModel):
    """It is stored for as long as some items may be in an older format."""

    oldest: int
    position: list[str] = []
    """How far the migration from `oldest` has come."""


def require_readable(stamp: bytes) -> int:
    if stamp == MOVING:
        raise UnknownFormat("This store is only part of a copy. Run `skerry migrate` into it again.")
    if (found := stamp.decode(errors="replace")) not in map(str, [*MIGRATIONS, FORMAT_VERSION]):
        raise UnknownFormat(
            f"The stored data is in format {found}, and this Skerry reads format {FORMAT_VERSION}. "
            "Upgrade Skerry to use it. Nothing was changed."
        )
    return int(found)


async def open_format(table: Table, overlap_seconds: float = 0) -> Table:
    """Gives a table that holds only today's format, and refuses a store in a format that this version cannot read.

    `overlap_seconds` is how long an older Skerry that is already at work may go on writing. The job starts after that.
    """

    async def stamp() -> MigrationProgress | None:
        item = await table.get(FORMAT_KEY)
        found = require_readable(item.value) if item else None
        progress = await read_progress(table)
        if found != FORMAT_VERSION:
            writes = [Put(FORMAT_KEY, b"%d" % FORMAT_VERSION, item.version if item else ABSENT)]
            if found and not progress:
                progress = MigrationProgress(oldest=found)
                job = Job(kind=MIGRATE_JOB, subject="store", due_at=time.time() + overlap_seconds)
                writes += [Put(PROGRESS_KEY, progress.model_dump_json().encode()), job.put()]
            await table.transact(*writes)
        return progress

    progress = await until_settled(stamp)
    return MigratingTable(table, progress) if progress else table


async def read_progress(table: Table) -> MigrationProgress | None:
    item = await table.get(PROGRESS_KEY)
    return MigrationProgress.model_validate_json(item.value) if item else None


def holds_format(table: Table, version: int) -> bool:
    """Whether every item is known to be in this format or a later one."""
    return not isinstance(table, MigratingTable) or table.oldest >= version


class MigratingTable:
    """Upgrades items just before they are read, until the migration is over."""

    def __init__(self, table: Table, progress: MigrationProgress) -> None:
        self._table = table
        self._progress: MigrationProgress | None = progress
        self._checked_at = time.monotonic()

    @property
    def oldest(self) -> int:
        return self._progress.oldest if self._progress else FORMAT_VERSION

    async def get(self, key: Key) -> Item | None:
        await self._upgrade(key.partition, key.sort)
        return await self._table.get(key)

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
        await self._upgrade(partition, prefix)
        return await self._table.query(
            partition, prefix=prefix, after=after, before=before, descending=descending, limit=limit
        )

    async def partitions(self, prefix: str) -> set[str]:
        return await self._table.partitions(prefix)

    async def transact(self, *writes: Write) -> None:
        await self._table.transact(*writes)

    async def count(self, key: Key, amount: int, expires_at: float) -> Tally:
        return await self._table.count(key, amount, expires_at)

    async def migrate(self, seconds: float) -> bool:
        """Goes on from the stored position for about so long, and says whether the migration is over."""
        stop_at = time.monotonic() + seconds
        while (item := await self._table.get(PROGRESS_KEY)) is not None:
            progress = MigrationProgress.model_validate_json(item.value)
            progress = await self._advance(progress, stop_at)
            saved = Put(item.key, progress.model_dump_json().encode(), item.version)
            with suppress(ConditionFailed):  # another process got as far first
                await self._table.transact(saved if progress.oldest in MIGRATIONS else Delete(item.key, item.version))
            if progress.position:
                return False
        self._progress = None
        return True

    async def _advance(self, progress: MigrationProgress, stop_at: float) -> MigrationProgress:
        if visit := MIGRATIONS[progress.oldest].visit:
            async for position in visit(self._table, progress.position):
                if time.monotonic() >= stop_at:
                    return MigrationProgress(oldest=progress.oldest, position=position)
        return MigrationProgress(oldest=progress.oldest + 1)

    async def _upgrade(self, partition: str, prefix: str) -> None:
        if self._progress and time.monotonic() > self._checked_at + RECHECK_SECONDS:  # another process may end it
            self._checked_at = time.monotonic()
            self._progress = await read_progress(self._table)
        for version in range(self.oldest, FORMAT_VERSION):
            if upgrade := MIGRATIONS[version].upgrade:
                await upgrade(self._table, partition, prefix)
