"""Spreads the partitions that every run adds to over several of DynamoDB's.

DynamoDB splits a busy partition by ranges of sort keys, which does nothing for keys that only grow: all their writes
go to the last range, and that takes 1,000 units a second.
"""

import asyncio
import heapq
import re
import time
import zlib
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Final

from chalicelib.platform.table import ABSENT, ConditionFailed, Item, Key, Put, Tally, WholeTable, Write, until_settled

SINCE_KEY: Final = Key("store", "spread-since")
"""Holds the time from which items are spread. Earlier ones stay where a Skerry that spread nothing put them."""

SHARDS: Final = {
    "threads#index#updated": 8,
    r"(threads|runs)(#index#\w+#(mode_id|agent_id|trigger_id|group_id|status)#\w+)?": 4,
    "spending": 4,
    r"spending#summed|changes#\d": 2,
}
"""By a partition's name within its profile: enough for 1,000 plain runs a second. Stored items lie by these numbers."""

_PATTERNS: Final = [(re.compile(rf"[^#]{{1,200}}#({names})", re.ASCII), count) for names, count in SHARDS.items()]
_TIMED_ID: Final = re.compile(r"[a-z]+_(00[0-9a-f]{13})[0-9a-f]{12}")


def shards_of(partition: str) -> list[str]:
    """The first keeps the partition's own name."""
    count = next((count for pattern, count in _PATTERNS if pattern.fullmatch(partition)), 1)
    return [partition, *(f"{partition}~{number}" for number in range(1, count))]


def _partition_of(shard: str) -> str:
    stem = shard.rpartition("~")[0]
    return stem if shard in shards_of(stem) else shard


def _time_in(sort: str) -> float | None:
    """The time in an id, or at the start of a row of an index by time."""
    if found := _TIMED_ID.fullmatch(sort):
        return int(found[1], 16) / 1e6
    with suppress(ValueError):
        return datetime.fromisoformat(sort.partition("#")[0]).timestamp() if "Z#" in sort else None
    return None


class SpreadTable:
    """An item's key says which shard holds it, and a query merges them all. Callers see no shards."""

    def __init__(self, table: WholeTable, overlap_seconds: float = 0) -> None:
        """`overlap_seconds` is how long an older Skerry that is already at work may go on using the table."""
        self._table = table
        self._overlap_seconds = overlap_seconds
        self._since: float | None = None

    async def get(self, key: Key) -> Item | None:
        item = await self._table.get(await self._place_of(key))
        return item._replace(key=key) if item else None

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
        parts = await asyncio.gather(
            *(
                self._table.query(shard, prefix=prefix, after=after, before=before, descending=descending, limit=limit)
                for shard in shards_of(partition)
            )
        )
        merged = heapq.merge(*parts, key=lambda item: item.key.sort, reverse=descending)
        return [item._replace(key=Key(partition, item.key.sort)) for item in islice(merged, limit and max(limit, 0))]

    async def partitions(self, prefix: str) -> set[str]:
        return set(map(_partition_of, await self._table.partitions(prefix)))

    async def scan(self) -> AsyncIterator[Put]:
        async for put in self._table.scan():
            if put.key != SINCE_KEY:
                yield replace(put, key=Key(_partition_of(put.key.partition), put.key.sort))

    async def transact(self, *writes: Write) -> None:
        try:
            await self._table.transact(*[replace(write, key=await self._place_of(write.key)) for write in writes])
        except ConditionFailed as failure:
            raise ConditionFailed([Key(_partition_of(shard), sort) for shard, sort in failure.keys]) from None

    async def count(self, key: Key, amount: int, expires_at: float) -> Tally:
        return await self._table.count(key, amount, expires_at)

    async def _place_of(self, key: Key) -> Key:
        """It goes by the id at the key's end, so a row that moves within its index stays in its shard."""
        shards = shards_of(key.partition)
        if len(shards) == 1 or (made_at := _time_in(key.sort)) is None:
            return key
        if self._since is None:
            self._since = await until_settled(self._agree_on_since)
        if made_at < self._since:
            return key
        return Key(shards[zlib.crc32(key.sort.rpartition("#")[2].encode(errors="replace")) % len(shards)], key.sort)

    async def _agree_on_since(self) -> float:
        if item := await self._table.get(SINCE_KEY):
            return float(item.value)
        since = time.time() + self._overlap_seconds
        await self._table.transact(Put(SINCE_KEY, repr(since).encode(), ABSENT))
        return since
