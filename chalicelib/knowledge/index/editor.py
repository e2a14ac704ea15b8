"""Changes to a base's manifest, made so that a crash at any point loses nothing and leaves no blob behind."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from chalicelib.knowledge.embedder import Embedder, Vectors
from chalicelib.knowledge.index.cache import SegmentCache
from chalicelib.knowledge.index.segment import Row, Segment
from chalicelib.knowledge.index.state import MANIFEST, EmbeddingFailure, SegmentInfo, Shelf, State
from chalicelib.platform.batch import Batch
from chalicelib.platform.table import ConditionFailed, Put, until_settled
from chalicelib.providers.messages import ModelError
from chalicelib.resources.base import new_id

log = logging.getLogger(__name__)

EMBEDDING_SECONDS = 120
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 2, 300

Stage = Callable[[Batch], Awaitable[None]]


class Overtaken(Exception):
    """Someone else changed the manifest, so this work starts again from what is stored."""


@dataclass
class Editor:
    shelf: Shelf
    state: State
    cache: SegmentCache
    embedder: Embedder

    @property
    def can_embed(self) -> bool:
        return self.embedder.available and self.state.manifest.may_ask(self.embedder.model_id)

    async def embed(self, rows: Sequence[Row]) -> "Vectors | None":
        """None when there is no model or it fails. The next save stores the failure, and when to ask again."""
        if not self.can_embed:
            return None
        manifest, model = self.state.manifest, self.embedder.model_id
        try:
            vectors = await self.embedder.embed([row.to_embed for row in rows], seconds=EMBEDDING_SECONDS)
        except ModelError as error:
            count = manifest.failure.count + 1 if manifest.failure and manifest.failure.model == model else 1
            retry_at = time.time() + min(FIRST_PAUSE_SECONDS * 2 ** (count - 1), LONGEST_PAUSE_SECONDS)
            manifest.failure = EmbeddingFailure(model=model, message=str(error), count=count, retry_at=retry_at)
            log.warning("The knowledge base %s is searched by words alone for now: %s", self.shelf.base_id, error)
            return None
        manifest.failure = None
        return vectors

    async def replace(
        self, old: Sequence[SegmentInfo], new: Sequence[tuple[Segment, str | None]], also: Stage | None = None
    ) -> None:
        """Swaps segments in one transaction. Each new one comes with the model that made its vectors."""
        manifest, blobs = self.state.manifest, self.shelf.scope.platform.blobs
        added = [(_describe(segment, model), segment) for segment, model in new if segment.rows]
        added_ids = [info.id for info, _ in added]
        manifest.garbage += added_ids
        await self.save()
        for info, segment in added:
            await blobs.put(self.shelf.segment_blob(info.id), await asyncio.to_thread(segment.encode))
        manifest.segments = [info for info in manifest.segments if info not in old] + [info for info, _ in added]
        manifest.garbage = [name for name in manifest.garbage if name not in added_ids] + [info.id for info in old]
        try:
            await self.save(also)
        except Overtaken:  # the other worker may have swept these names before the blobs were written
            in_use = {info.id for info in (await self.shelf.read_state(1)).manifest.segments}
            for name in set(added_ids) - in_use:
                await blobs.delete(self.shelf.segment_blob(name))
            raise
        self.cache.keep_only(self.shelf, manifest)
        for info, segment in added:
            self.cache.add(self.shelf, info.id, segment)

    async def sweep(self) -> None:
        await self.save()  # stops an earlier worker from putting one of these to use
        for name in self.state.manifest.garbage:
            await self.shelf.scope.platform.blobs.delete(self.shelf.segment_blob(name))
        self.state.manifest.garbage = []
        await self.save()

    async def save(self, also: Stage | None = None) -> None:
        async def attempt() -> None:
            batch = self.shelf.scope.batch()
            put = Put(self.shelf.key(MANIFEST), self.state.manifest.encode(), self.state.version)
            batch.add(put)
            if also:
                await also(batch)
            try:
                await batch.commit()
            except ConditionFailed as failed:
                if put.key in failed.keys:
                    raise Overtaken from None
                raise
            self.state.version = put.version

        await until_settled(attempt)


def _describe(segment: Segment, model: str | None) -> SegmentInfo:
    revisions = [row.revision for row in segment.rows]
    dimensions = segment.vectors.shape[1]
    return SegmentInfo(
        id=new_id("seg"),
        passages=len(revisions),
        oldest=min(revisions),
        newest=max(revisions),
        model=model if dimensions else None,
        dimensions=dimensions,
    )
