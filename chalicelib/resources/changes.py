"""A short-lived log of changes to threads, runs and other records, so that open lists stay current."""

import asyncio
import time
from collections.abc import AsyncGenerator
from typing import Literal

from chalicelib.platform.batch import Batch
from chalicelib.platform.table import Key, Put
from chalicelib.resources.base import CamelModel, id_floor
from chalicelib.resources.scope import Scope

SHARDS = 2
KEEP_SECONDS = 300
LOOK_BACK_SECONDS = 5
"""Entries are keyed by when they were made, and may commit in another order."""
SERVER_RECORDS_LOG = "record-changes"
"""The log of the records that belong to no profile."""


class Change(CamelModel):
    type: Literal["THREAD_CHANGED", "THREAD_DELETED", "RUN_CHANGED"]
    thread_id: str
    run_id: str | None = None
    status: str | None = None


class RecordChange(CamelModel):
    """Says that the list of some kind of record, such as `triggers`, is worth reading again."""

    type: Literal["RECORDS_CHANGED"] = "RECORDS_CHANGED"
    kind: str


def change_log(scope: Scope, user_id: str | None) -> list[str]:
    """The partitions of a user's own log, or else of the profile's. The first also names the log's signal."""
    if user_id:
        return [scope.user_partition(user_id, "changes")]
    return [scope.partition(f"changes#{shard}") for shard in range(SHARDS)]


def log_change(batch: Batch, scope: Scope, change: Change, user_id: str | None) -> None:
    """A change to a user's record also goes into their own log, so that following it costs nothing for others'."""
    for reader in {None, user_id}:
        _append(batch, change_log(scope, reader), change)


def _records_log(scope: Scope) -> str:
    return scope.partition("record-changes")


def log_record_change(batch: Batch, scope: Scope, kind: str, *, in_profile: bool = True) -> None:
    """Followers in other profiles learn of a record outside every profile at their next poll."""
    _append(batch, [_records_log(scope) if in_profile else SERVER_RECORDS_LOG], RecordChange(kind=kind))
    batch.signal(change_log(scope, None)[0])


def _append(batch: Batch, log: list[str], change: Change | RecordChange) -> None:
    """A transaction's changes share one item, a line each."""
    partition = log[int(batch.nonce, 16) % len(log)]
    earlier = batch.writes.get(key := Key(partition, id_floor("chg", batch.made_at) + batch.nonce))
    lines = earlier.value + b"\n" if isinstance(earlier, Put) else b""
    batch.add(Put(key, lines + change.encode(), expires_at=batch.made_at + KEEP_SECONDS))
    batch.signal(log[0])


async def follow_changes(
    scope: Scope, *, records: bool = False, since: float | None = None
) -> AsyncGenerator[list[bytes], None]:
    """Yields the new changes as JSON after each look. Nothing after the first yield is missed.

    The first yield is empty, or else has the changes from a little before `since` on.
    """
    seen: set[str] | None = None if since is None else set()
    looked_at, log = since or time.time(), change_log(scope, scope.principal.user_id)
    if records and not scope.principal.user_id:
        log += [_records_log(scope), SERVER_RECORDS_LOG]
    with scope.platform.signals.listen(log[0], scope.platform.pace.poll_seconds) as listener:
        while True:
            after, looked_at = id_floor("chg", looked_at - LOOK_BACK_SECONDS), time.time()
            recent = {
                item.key.sort: item.value
                for partition in log
                for item in await scope.table.query(partition, after=after)
            }
            fresh = [] if seen is None else sorted(recent.keys() - seen)
            seen = set(recent)
            yield [line for position in fresh for line in recent[position].split(b"\n")]
            if fresh:
                listener.found_news()
                await asyncio.sleep(0.1)  # under load, one look serves many changes
            await listener.wait()
