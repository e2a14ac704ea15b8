"""Lets one worker at a time index a base. The manifest's version, not this, is what fences a late writer."""

import asyncio
import time
from contextlib import suppress

from chalicelib.knowledge.index.state import Shelf
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.table import ABSENT, ConditionFailed, Delete, Key, Put


class Lease:
    def __init__(self, shelf: Shelf) -> None:
        self._table = shelf.scope.table
        self._key = Key(shelf.partition("lease"), "indexer")
        self.seconds = shelf.scope.platform.pace.lease_seconds
        self._version = ABSENT
        self._released = asyncio.Event()
        self.lost = False

    async def take(self, batch: Batch) -> bool:
        """Commits the batch too, unless another worker holds the lease."""
        held = await self._table.get(self._key)
        if held and float(held.value) > time.time():
            return False
        batch.add(put := self._put(held.version if held else ABSENT))
        try:
            await batch.commit()
        except ConditionFailed:
            return False
        self._version = put.version
        return True

    async def hold(self) -> None:
        """Renews the lease until `release`, and then gives it up."""
        try:
            while not await self._is_released_within(self.seconds / 3):
                await self._table.transact(put := self._put(self._version))
                self._version = put.version
            await self._table.transact(Delete(self._key, self._version))
        except (ConditionFailed, StorageUnavailable):
            self.lost = True

    def release(self) -> None:
        self._released.set()

    async def _is_released_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._released.wait(), seconds)
        return self._released.is_set()

    def _put(self, expect: str) -> Put:
        return Put(self._key, str(time.time() + self.seconds).encode(), expect)
