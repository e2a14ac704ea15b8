"""Keeps an index small and true: purges deleted documents, merges segments, and makes missing vectors."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from chalicelib.knowledge.embedder import Vectors
from chalicelib.knowledge.index.editor import Editor
from chalicelib.knowledge.index.segment import Segment
from chalicelib.knowledge.index.state import ADDED, CLOSED, DELETED, MANIFEST, Manifest, SegmentInfo, Shelf
from chalicelib.platform.table import MAX_WRITES, Delete, erase
from chalicelib.resources.knowledge import documents_of
from chalicelib.resources.paging import Paging

MERGE_WIDTH = 4
FULL_PASSAGES = 4096
"""A segment this large is merged no further, which bounds what one deletion rewrites."""
PURGED_AT_ONCE = 500
EMBEDDED_AT_ONCE = 96
HEALING_SECONDS = 20


def mergeable(manifest: Manifest) -> list[SegmentInfo]:
    """Segments of like size and the same kind of vectors. A passage is so rewritten only a few times in its life."""
    tiers: dict[tuple[str | None, int, int], list[SegmentInfo]] = defaultdict(list)
    for info in manifest.segments:
        if info.passages < FULL_PASSAGES:
            tier = tiers[info.model, info.dimensions, int(math.log(info.passages, MERGE_WIDTH))]
            tier.append(info)
            if len(tier) == MERGE_WIDTH:
                return tier
    return []


async def merge(editor: Editor, infos: list[SegmentInfo]) -> None:
    merged = await asyncio.to_thread(Segment.merged, await editor.cache.read(editor.shelf, infos))
    await editor.replace(infos, [(merged, infos[0].model)])


async def purge(editor: Editor) -> None:
    shelf, removed = editor.shelf, editor.state.removed
    revisions = sorted(removed)[:PURGED_AT_ONCE]
    for info in editor.state.manifest.segments:
        if any(info.oldest <= revision <= info.newest for revision in revisions):
            [segment] = await editor.cache.read(shelf, [info])
            kept = [row.revision not in removed for row in segment.rows]
            if not all(kept):
                await editor.replace([info], [(await asyncio.to_thread(segment.only, kept), info.model)])
    await editor.sweep()
    for start in range(0, len(revisions), MAX_WRITES // 2):
        some = revisions[start : start + MAX_WRITES // 2]
        await _delete_blobs(shelf, some)
        await shelf.scope.table.transact(*(Delete(shelf.key(kind + one)) for one in some for kind in (ADDED, DELETED)))


async def heal(editor: Editor, info: SegmentInfo) -> None:
    """Embeds as much of a segment as there is time for. The rest becomes a segment of its own."""
    [segment] = await editor.cache.read(editor.shelf, [info])
    made: list[Vectors] = []
    stop_at = time.monotonic() + HEALING_SECONDS
    for start in range(0, len(segment.rows), EMBEDDED_AT_ONCE):
        vectors = await editor.embed(segment.rows[start : start + EMBEDDED_AT_ONCE])
        if vectors is None:
            break
        made.append(vectors)
        if time.monotonic() > stop_at:
            break
    if not made:
        await editor.save()
        return

    def halves() -> list[tuple[Segment, str | None]]:
        vectors, places = np.concatenate(made), range(len(segment.rows))
        done = segment.only([place < len(vectors) for place in places]).with_vectors(vectors)
        rest = segment.only([place >= len(vectors) for place in places]).with_vectors(None)
        return [(done, editor.embedder.model_id), (rest, None)]

    await editor.replace([info], await asyncio.to_thread(halves))


async def demolish(editor: Editor) -> None:
    """One step in erasing a deleted base. Each blob goes before the item that names it."""
    shelf, state, documents = editor.shelf, editor.state, documents_of(editor.shelf.base_id)
    scope = shelf.scope
    if state.manifest.segments:
        await editor.replace(state.manifest.segments, [])
    elif some := (await documents.page(scope, Paging(limit=MAX_WRITES))).items:
        await _delete_blobs(shelf, (document.revision for document in some))
        await scope.table.transact(*(Delete(documents.key(scope, one.id), one.version) for one in some))
    elif state.removed:
        await purge(editor)
    else:
        await erase(scope.table, f"{documents.key(scope, '').partition}#tombstones")
        await erase(scope.table, shelf.partition("external"))
        for prefix in (ADDED, MANIFEST, CLOSED):
            await erase(scope.table, shelf.partition("index"), prefix)


async def _delete_blobs(shelf: Shelf, revisions: Iterable[str]) -> None:
    blobs = (blob for revision in revisions for blob in (shelf.file_blob(revision), shelf.text_blob(revision)))
    await asyncio.gather(*map(shelf.scope.platform.blobs.delete, blobs))
