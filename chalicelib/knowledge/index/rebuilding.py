"""Makes a segment again that an older Skerry made, or that was made for another language setting.

Its passages are cut anew from the stored text, and it is swapped in one transaction, so the base stays searchable. No
file is read again, and a passage that comes out the same keeps its vector.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from chalicelib.knowledge.formats.media_types import is_source_code
from chalicelib.knowledge.index.passages import Outline
from chalicelib.knowledge.index.segment import Row, Segment
from chalicelib.knowledge.index.state import SegmentInfo
from chalicelib.knowledge.index.writer import EMBEDDED_AT_ONCE, IndexWriter, NewSegment
from chalicelib.resources.knowledge import documents_of

REBUILD_SECONDS = 20


def rebuildable(writer: IndexWriter) -> SegmentInfo | None:
    """While the model is failing, a segment that has its vectors waits, because it might lose them."""
    model = writer.embedder.model_id
    return next((info for info in writer.state.outdated if writer.can_embed or info.model != model), None)


async def rebuild(writer: IndexWriter, info: SegmentInfo) -> None:
    """Rebuilds as much of a segment as there is time for. The rest becomes a segment of its own."""
    [old] = await writer.cache.read(writer.store, [info])
    known, cutter = await asyncio.to_thread(old.vectors_by_text), _Cutter(writer)
    by_model: dict[str | None, list[Segment]] = defaultdict(list)
    done, stop_at = 0, time.monotonic() + REBUILD_SECONDS
    while some := old.rows[done : done + EMBEDDED_AT_ONCE]:
        if rows := await cutter.cut_again(some):
            keeps_vectors = info.model == writer.embedder.model_id or all(row.to_embed in known for row in rows)
            vectors = await writer.embed(rows, known) if keeps_vectors else None
            if keeps_vectors and vectors is None:
                break
            segment = (await asyncio.to_thread(Segment.of, rows)).with_vectors(vectors)
            by_model[info.model if keeps_vectors else None].append(segment)
        done += len(some)
        if time.monotonic() > stop_at:
            break
    if not done:
        await writer.save()
        return

    def parts() -> list[NewSegment]:
        rest = NewSegment(old.only([place >= done for place in range(len(old.rows))]), info.model, info.recipe)
        return [
            *(NewSegment(Segment.merged(made), model, writer.state.recipe) for model, made in by_model.items()),
            rest,
        ]

    await writer.replace([info], await asyncio.to_thread(parts))


class _Cutter:
    def __init__(self, writer: IndexWriter) -> None:
        self._writer = writer
        self._last_read: tuple[str, Outline | None] | None = None

    async def cut_again(self, old: Sequence[Row]) -> list[Row]:
        """A row with no text is an older index's name of a failed document, and is left out."""
        rows = []
        for stretch in _stretches([row for row in old if row.text]):
            first, last = stretch[0], stretch[-1]
            if outline := await self._outline(first.document_id, first.revision):
                spans = outline.passages(first.offset, last.offset + len(last.text))
                stretch = [first._replace(**span._asdict()) for span in spans]
                stretch[1:] = [row._replace(file_name="", description="") for row in stretch[1:]]
            rows += await asyncio.to_thread(self._writer.with_languages, stretch)
        return rows

    async def _outline(self, document_id: str, revision: str) -> Outline | None:
        if not self._last_read or self._last_read[0] != revision:
            store, outline = self._writer.store, None
            if found := await store.read_text(revision):
                document = await documents_of(store.base_id).find(store.scope, document_id)
                is_code = document is not None and is_source_code(document.content_type, document.file_name)
                outline = await asyncio.to_thread(
                    Outline, found.text, found.page_offsets, is_code=is_code, anonymize=self._writer.state.anonymization
                )
            self._last_read = revision, outline
        return self._last_read[1]


def _stretches(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Groups the rows that follow each other in one text. Another segment may hold what lies between two groups."""
    stretch: list[Row] = []
    for row in rows:
        if stretch and not _follows(stretch[-1], row):
            yield stretch
            stretch = []
        stretch.append(row)
    if stretch:
        yield stretch


def _follows(last: Row, row: Row) -> bool:
    return row.revision == last.revision and last.offset < row.offset <= last.offset + len(last.text) + len("\n\n")
