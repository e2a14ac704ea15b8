"""The segments that this process has read. They never change, so the manifest says which are still good."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from chalicelib.knowledge.index.state import Manifest, SegmentInfo, Shelf
from chalicelib.platform.errors import StorageUnavailable

if TYPE_CHECKING:
    from chalicelib.knowledge.index.segment import Segment

MEMORY_BYTES = 512 * 2**20


class SegmentGone(StorageUnavailable):
    """Usually it was merged away after the manifest was read."""


class SegmentCache:
    def __init__(self) -> None:
        self._bases: dict[str, dict[str, Segment]] = {}
        """The base that was used longest ago comes first."""
        self._reading = asyncio.Lock()

    async def read(self, shelf: Shelf, wanted: Sequence[SegmentInfo]) -> list["Segment"]:
        return [self._held(shelf).get(info.id) or await self._fetch(shelf, info.id) for info in wanted]

    def add(self, shelf: Shelf, segment_id: str, segment: "Segment") -> None:
        self._held(shelf)[segment_id] = segment
        while len(self._bases) > 1 and self._size() > MEMORY_BYTES:
            del self._bases[next(iter(self._bases))]

    def keep_only(self, shelf: Shelf, manifest: Manifest) -> None:
        held = self._bases.pop(shelf.subject, {})
        if kept := {info.id: held[info.id] for info in manifest.segments if info.id in held}:
            self._bases[shelf.subject] = kept

    def _held(self, shelf: Shelf) -> dict[str, "Segment"]:
        return self._bases.setdefault(shelf.subject, self._bases.pop(shelf.subject, {}))

    def _size(self) -> int:
        return sum(segment.memory_bytes for held in self._bases.values() for segment in held.values())

    async def _fetch(self, shelf: Shelf, segment_id: str) -> "Segment":
        from chalicelib.knowledge.index.segment import Segment

        async with self._reading:  # or each of many searches of a cold base would hold a copy of it
            if segment := self._held(shelf).get(segment_id):
                return segment
            data = await shelf.scope.platform.blobs.get(blob := shelf.segment_blob(segment_id))
            if data is None:
                raise SegmentGone(f"The blob {blob} is missing. Restore the blobs together with the table.")
            segment = await asyncio.to_thread(Segment.decode, data)
            self.add(shelf, segment_id, segment)
            return segment
