"""Changes a base's index: swaps, merges and purges segments, and makes missing vectors.

A crash at any point loses nothing and leaves no blob behind.
"""

import asyncio
import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from chalicelib.knowledge.embedder import Embedder, Vectors
from chalicelib.knowledge.index.languages import identify
from chalicelib.knowledge.index.segment import Row, Segment
from chalicelib.knowledge.index.state import (
    ADDED,
    CLOSED,
    DELETED,
    MANIFEST,
    EmbeddingFailure,
    IndexState,
    IndexStore,
    Manifest,
    SegmentInfo,
)
from chalicelib.knowledge.service import Knowledge, SegmentCache
from chalicelib.knowledge.sites.records import erase_sources
from chalicelib.platform.batch import Batch
from chalicelib.platform.table import MAX_WRITES, ConditionFailed, Delete, Put, erase, until_settled
from chalicelib.providers.messages import ModelError
from chalicelib.resources.base import new_id
from chalicelib.resources.knowledge import AUTO, ENGLISH, documents_of
from chalicelib.resources.paging import Paging

log = logging.getLogger(__name__)

EMBEDDING_SECONDS = 120
BUILT_IN_AT_ONCE = 16
"""A built-in model has that time for so many passages, or a slow machine would never finish a round."""
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 2, 300

Stage = Callable[[Batch], Awaitable[None]]

MERGE_WIDTH = 4
FULL_PASSAGES = 4096
"""A segment this large is merged no further, which bounds what one deletion rewrites."""
PURGED_AT_ONCE = 500
EMBEDDED_AT_ONCE = 96
BACKFILL_SECONDS = 20


class ManifestChanged(Exception):
    """Someone else changed the manifest, so this work starts again from what is stored."""


class NewSegment(NamedTuple):
    segment: Segment
    model: str | None
    """The model that made its vectors."""
    recipe: str | None


@dataclass
class IndexWriter:
    store: IndexStore
    state: IndexState
    knowledge: Knowledge
    incoming: Counter[str] = field(default_factory=Counter)
    """The languages of the passages that are about to be added, which have a say in the choice of model."""

    @property
    def cache(self) -> SegmentCache:
        return self.knowledge.segments

    @property
    def embedder(self) -> Embedder:
        return self.knowledge.embedder_for(self.state, self.incoming)

    @property
    def can_embed(self) -> bool:
        return self.embedder.available and self.state.manifest.may_ask(self.embedder.model_id)

    def with_languages(self, rows: Sequence[Row]) -> list[Row]:
        """The rows are of one document."""
        if (language := self.state.language) != AUTO:
            return [row._replace(language=language) for row in rows]
        seen = self.state.manifest.languages + self.incoming
        found = identify([row.text for row in rows], max(seen, key=seen.__getitem__, default=ENGLISH))
        return [row._replace(language=language) for row, language in zip(rows, found, strict=True)]

    async def vectors_of(self, revisions: set[str]) -> dict[str, Vectors]:
        """Returns the vectors that the current model made for these revisions, by their text."""
        model, known = self.embedder.model_id, {}
        infos = [info for info in self.state.manifest.segments if info.model == model and info.may_hold(revisions)]
        for segment in await self.cache.read(self.store, infos):
            known.update(segment.vectors_by_text(revisions))
        return known

    async def embed(self, rows: Sequence[Row], known: Mapping[str, Vectors] | None = None) -> "Vectors | None":
        """Returns the rows' vectors, or None if there is no model or it fails. The next save stores the failure.

        The model is asked only for the texts that are not `known`.
        """
        texts = [row.to_embed for row in rows]
        found = {text: known[text] for text in texts if known and text in known}
        if missing := [text for text in texts if text not in found]:
            if (made := await self._ask(missing)) is None:
                return None
            if any(len(vector) != made.shape[1] for vector in found.values()):  # another model has taken the name
                return await self._ask(texts)
            found.update(zip(missing, made, strict=True))
        return np.array([found[text] for text in texts]) if texts else None

    async def _ask(self, texts: Sequence[str]) -> "Vectors | None":
        if not self.can_embed:
            return None
        manifest, model = self.state.manifest, self.embedder.model_id
        try:
            size = BUILT_IN_AT_ONCE if self.embedder.is_built_in else len(texts)
            groups = (texts[start : start + size] for start in range(0, len(texts), size))
            embed = partial(self.embedder.embed, seconds=EMBEDDING_SECONDS, anonymize=self.state.anonymization)
            vectors = np.concatenate([await embed(some) for some in groups])
        except ModelError as error:
            count = manifest.failure.count + 1 if manifest.failure and manifest.failure.model == model else 1
            retry_at = time.time() + min(FIRST_PAUSE_SECONDS * 2 ** (count - 1), LONGEST_PAUSE_SECONDS)
            manifest.failure = EmbeddingFailure(model=model, message=str(error), count=count, retry_at=retry_at)
            log.warning("The knowledge base %s is searched by words alone for now: %s", self.store.base_id, error)
            return None
        manifest.failure = None
        return vectors

    async def replace(self, old: Sequence[SegmentInfo], new: Sequence[NewSegment], also: Stage | None = None) -> None:
        """Swaps segments in one transaction."""
        manifest, blobs = self.state.manifest, self.store.scope.platform.blobs
        added = [(_describe(*one), one.segment) for one in new if one.segment.rows]
        added_ids = [info.id for info, _ in added]
        manifest.garbage += added_ids
        await self.save()
        for info, segment in added:
            await blobs.put(self.store.segment_blob(info.id), await asyncio.to_thread(segment.encode))
        manifest.segments = [info for info in manifest.segments if info not in old] + [info for info, _ in added]
        manifest.garbage = [name for name in manifest.garbage if name not in added_ids] + [info.id for info in old]
        try:
            await self.save(also)
        except ManifestChanged:  # the other worker may have swept these names before the blobs were written
            in_use = {info.id for info in (await self.store.read_state(1)).manifest.segments}
            for name in set(added_ids) - in_use:
                await blobs.delete(self.store.segment_blob(name))
            raise
        self.cache.keep_only(self.store, manifest)
        for info, segment in added:
            self.cache.add(self.store, info.id, segment)

    async def collect_garbage(self) -> None:
        await self.save()  # stops an earlier worker from putting one of these to use
        for name in self.state.manifest.garbage:
            await self.store.scope.platform.blobs.delete(self.store.segment_blob(name))
        self.state.manifest.garbage = []
        await self.save()

    async def save(self, also: Stage | None = None) -> None:
        async def attempt() -> None:
            batch = self.store.scope.batch()
            put = Put(self.store.key(MANIFEST), self.state.manifest.encode(), self.state.version)
            batch.add(put)
            if also:
                await also(batch)
            try:
                await batch.commit()
            except ConditionFailed as failed:
                if put.key in failed.keys:
                    raise ManifestChanged from None
                raise
            self.state.version = put.version

        await until_settled(attempt)


def _describe(segment: Segment, model: str | None, recipe: str | None) -> SegmentInfo:
    revisions = [row.revision for row in segment.rows]
    dimensions = segment.vectors.shape[1]
    return SegmentInfo(
        id=new_id("seg"),
        passages=len(revisions),
        oldest=min(revisions),
        newest=max(revisions),
        model=model if dimensions else None,
        dimensions=dimensions,
        recipe=recipe,
        languages=segment.languages if recipe else {},
    )


def mergeable(manifest: Manifest) -> list[SegmentInfo]:
    """Picks segments of like size that were made alike, so that a passage is rewritten only a few times."""
    tiers: dict[tuple[str | None, str | None, int, int], list[SegmentInfo]] = defaultdict(list)
    for info in manifest.segments:
        if info.passages < FULL_PASSAGES:
            tier = tiers[info.recipe, info.model, info.dimensions, int(math.log(info.passages, MERGE_WIDTH))]
            tier.append(info)
            if len(tier) == MERGE_WIDTH:
                return tier
    return []


async def merge(writer: IndexWriter, infos: list[SegmentInfo]) -> None:
    merged = await asyncio.to_thread(Segment.merged, await writer.cache.read(writer.store, infos))
    await writer.replace(infos, [NewSegment(merged, infos[0].model, infos[0].recipe)])


async def purge(writer: IndexWriter) -> None:
    store, removed = writer.store, writer.state.removed
    revisions = sorted(removed)[:PURGED_AT_ONCE]
    for info in writer.state.manifest.segments:
        if info.may_hold(revisions):
            [segment] = await writer.cache.read(store, [info])
            kept = [row.revision not in removed for row in segment.rows]
            if not all(kept):
                rest = await asyncio.to_thread(segment.only, kept)
                await writer.replace([info], [NewSegment(rest, info.model, info.recipe)])
    await writer.collect_garbage()
    for start in range(0, len(revisions), MAX_WRITES // 2):
        some = revisions[start : start + MAX_WRITES // 2]
        await _delete_blobs(store, some)
        await store.scope.table.transact(*(Delete(store.key(kind + one)) for one in some for kind in (ADDED, DELETED)))


async def embed_missing(writer: IndexWriter, info: SegmentInfo) -> None:
    """Embeds as much of a segment as there is time for. The rest becomes a segment of its own."""
    [segment] = await writer.cache.read(writer.store, [info])
    made: list[Vectors] = []
    stop_at = time.monotonic() + BACKFILL_SECONDS
    for start in range(0, len(segment.rows), EMBEDDED_AT_ONCE):
        vectors = await writer.embed(segment.rows[start : start + EMBEDDED_AT_ONCE])
        if vectors is None:
            break
        made.append(vectors)
        if time.monotonic() > stop_at:
            break
    if not made:
        await writer.save()
        return

    def halves() -> list[NewSegment]:
        vectors, places = np.concatenate(made), range(len(segment.rows))
        done = segment.only([place < len(vectors) for place in places]).with_vectors(vectors)
        rest = segment.only([place >= len(vectors) for place in places]).with_vectors(None)
        return [NewSegment(done, writer.embedder.model_id, info.recipe), NewSegment(rest, None, info.recipe)]

    await writer.replace([info], await asyncio.to_thread(halves))


async def erase_base(writer: IndexWriter) -> None:
    """Takes one step in erasing a deleted base. Each blob goes before the item that names it."""
    store, state, documents = writer.store, writer.state, documents_of(writer.store.base_id)
    scope = store.scope
    if state.manifest.segments:
        await writer.replace(state.manifest.segments, [])
    elif some := (await documents.page(scope, Paging(limit=MAX_WRITES))).items:
        await _delete_blobs(store, (revision for document in some for revision in document.revisions))
        await scope.table.transact(*(Delete(documents.key(scope, one.id), one.version) for one in some))
    elif state.removed:
        await purge(writer)
    else:
        await erase(scope.table, f"{documents.key(scope, '').partition}#tombstones")
        await erase(scope.table, store.partition("external"))
        await erase_sources(store)
        for prefix in (ADDED, MANIFEST, CLOSED):
            await erase(scope.table, store.partition("index"), prefix)


async def _delete_blobs(store: IndexStore, revisions: Iterable[str]) -> None:
    blobs = (blob for revision in revisions for blob in (store.file_blob(revision), store.text_blob(revision)))
    await asyncio.gather(*map(store.scope.platform.blobs.delete, blobs))
