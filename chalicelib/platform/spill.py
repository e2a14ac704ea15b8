"""Keeps values that are too large for an item in blobs."""

import asyncio
import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace

from chalicelib.platform.damage import LostItem
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.limits import check_transaction
from chalicelib.platform.ports import Blobs
from chalicelib.platform.table import SPILLED, Check, ConditionFailed, Item, Key, Put, Table, Tally, Write, version_of

logger = logging.getLogger(__name__)


def blob_key(key: Key, version: str) -> str:
    digest = hashlib.sha256(f"{key.partition}\0{key.sort}".encode()).hexdigest()
    return f"spill/{digest[:32]}-{version}"


class SpillingTable:
    """A table for values of any size. Each version of a large value is a blob, written before its item.

    A large value must be replaced or deleted with `expect` set to its version, and must not expire:
    only the version names the blob, which is otherwise left behind.
    """

    def __init__(self, table: Table, blobs: Blobs) -> None:
        self.inner = table
        self._blobs = blobs

    async def get(self, key: Key) -> Item | None:
        item = await self.inner.get(key)
        while item and item.version.endswith(SPILLED):
            if filled := await self._fill(item):
                return filled
            item = await self.inner.get(key)
        return item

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
        while True:
            items = await self.inner.query(
                partition, prefix=prefix, after=after, before=before, descending=descending, limit=limit
            )
            spilled = [item for item in items if item.version.endswith(SPILLED)]
            if not spilled:
                return items
            filled = {item.key: item for item in await asyncio.gather(*map(self._fill, spilled)) if item}
            if len(filled) == len(spilled):
                return [filled.get(item.key, item) for item in items]

    async def partitions(self, prefix: str) -> set[str]:
        return await self.inner.partitions(prefix)

    async def transact(self, *writes: Write) -> None:
        large = [write for write in writes if isinstance(write, Put) and write.version.endswith(SPILLED)]
        if large:
            await self._transact_large(writes, large)
        else:
            await self.inner.transact(*writes)
        for write in writes:
            if write.expect.endswith(SPILLED) and not isinstance(write, Check):
                await self._discard(write.key, write.expect)

    async def count(self, key: Key, amount: int, expires_at: float) -> Tally:
        return await self.inner.count(key, amount, expires_at)

    async def _transact_large(self, writes: Sequence[Write], large: Sequence[Put]) -> None:
        stubs: dict[Key, Write] = {put.key: replace(put, value=b"") for put in large}
        slim = [stubs.get(write.key, write) for write in writes]
        check_transaction(slim)
        await asyncio.gather(*(self._blobs.put(blob_key(put.key, put.version), put.value) for put in large))
        try:
            await self.inner.transact(*slim)
        except ConditionFailed:  # after any other failure the items may exist, so their blobs must stay
            for put in large:
                # A caller that repeats a write whose outcome it never learned fails on its own first try.
                if version_of(await self.inner.get(put.key)) != put.version:
                    await self._discard(put.key, put.version)
            raise

    async def _fill(self, item: Item) -> Item | None:
        """Returns the item with its value, or None if a writer replaced it and took the blob away meanwhile."""
        value = await self._blobs.get(blob_key(item.key, item.version))
        if value is not None:
            return item._replace(value=value)
        if version_of(await self.inner.get(item.key)) == item.version:
            return LostItem(*item)
        return None

    async def _discard(self, key: Key, version: str) -> None:
        """The transaction's outcome is settled by now, and a failure to tidy up must not hide it."""
        try:
            await self._blobs.delete(blob_key(key, version))
        except StorageUnavailable as error:
            logger.warning("The unused blob %s was left behind: %s", blob_key(key, version), error)
