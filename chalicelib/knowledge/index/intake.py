"""One round of indexing: the next waiting documents, or the next part of a long one, become a segment."""

import asyncio
import time
from itertools import islice
from typing import NamedTuple

from chalicelib.knowledge.extraction.files import extract
from chalicelib.knowledge.index.editor import Editor
from chalicelib.knowledge.index.passages import Span, split
from chalicelib.knowledge.index.segment import Row, Segment
from chalicelib.knowledge.index.state import ADDED, QueuedDocument, Shelf, Text
from chalicelib.platform.batch import Batch
from chalicelib.platform.table import Delete
from chalicelib.providers.models import Models
from chalicelib.resources.knowledge import documents_of

ROUND_PASSAGES = 256
ROUND_DOCUMENTS = 48
"""Each takes two writes of the round's transaction."""
ROUND_SECONDS = 10
MOST_ATTEMPTS = 5


class Part(NamedTuple):
    waiting: QueuedDocument
    rows: list[Row]
    next_offset: int | None = None
    """None when the document ends here."""
    failed: bool = False
    error: str | None = None


class Intake:
    def __init__(self, shelf: Shelf, models: Models) -> None:
        self._shelf = shelf
        self._models = models
        self._last_read: tuple[str, Text] | None = None
        """A long document takes many rounds."""

    async def take_round(self, editor: Editor) -> None:
        parts = await self._next_parts(editor)
        rows = [row for part in parts for row in part.rows]
        segment = (await asyncio.to_thread(Segment.of, rows)).with_vectors(await editor.embed(rows))

        async def record(batch: Batch) -> None:
            await asyncio.gather(*(self._record(batch, part) for part in parts))

        await editor.replace([], [(segment, editor.embedder.model_id)], record)
        done = (part.waiting.revision for part in parts if part.next_offset is None)
        await asyncio.gather(*(self._shelf.scope.platform.blobs.delete(self._shelf.file_blob(one)) for one in done))

    async def _next_parts(self, editor: Editor) -> list[Part]:
        """After a round that never ended, its first document goes alone, so that one bad file cannot block a base."""
        first = editor.state.waiting[0]
        if first.attempts >= MOST_ATTEMPTS:
            error = f"Indexing was interrupted {first.attempts} times. Upload the file again, or in smaller parts."
            return [Part(first, _rows(first, []), failed=True, error=error)]

        async def count_attempt(batch: Batch) -> None:
            batch.add(self._shelf.note(first.model_copy(update={"attempts": first.attempts + 1})))

        await editor.save(count_attempt)
        parts, room, stop_at = [], ROUND_PASSAGES, time.monotonic() + ROUND_SECONDS
        for waiting in editor.state.waiting[: 1 if first.attempts else ROUND_DOCUMENTS]:
            text = await self._text(waiting)
            spans = list(islice(split(text.text, text.page_offsets, waiting.offset), room + 1))
            next_offset = spans.pop().offset if len(spans) > room else None
            parts.append(Part(waiting, _rows(waiting, spans), next_offset, not text.text, text.error))
            room -= len(parts[-1].rows)
            if not room or time.monotonic() > stop_at:
                break
        return parts

    async def _text(self, waiting: QueuedDocument) -> Text:
        if not self._last_read or self._last_read[0] != waiting.revision:
            self._last_read = (
                waiting.revision,
                await self._shelf.read_text(waiting.revision) or await self._extract(waiting),
            )
        return self._last_read[1]

    async def _extract(self, waiting: QueuedDocument) -> Text:
        scope = self._shelf.scope
        data = await scope.platform.blobs.get(self._shelf.file_blob(waiting.revision))
        if data is None:
            return Text(text="", page_offsets=[], error="The file is missing from the blobs. Upload it again.")
        found = await extract(self._models, data, waiting.content_type, waiting.file_name, scope=scope)
        text = Text(text=found.text, page_offsets=found.page_offsets, error=found.error)
        await scope.platform.blobs.put(self._shelf.text_blob(waiting.revision), text.encode())
        return text

    async def _record(self, batch: Batch, part: Part) -> None:
        """A document that was deleted or replaced meanwhile has a note that says so, and is purged next."""
        scope, documents = self._shelf.scope, documents_of(self._shelf.base_id)
        if part.next_offset is not None:
            batch.add(self._shelf.note(part.waiting.model_copy(update={"offset": part.next_offset, "attempts": 0})))
            return
        batch.add(Delete(self._shelf.key(ADDED + part.waiting.revision)))
        document = await documents.find(scope, part.waiting.document_id)
        if document and document.revision == part.waiting.revision:
            outcome = {"status": "failed" if part.failed else "ready", "error": part.error}
            documents.stage(batch, scope, document.model_copy(update=outcome))


def _rows(waiting: QueuedDocument, spans: list[Span]) -> list[Row]:
    rows = [Row(waiting.document_id, waiting.revision, *span) for span in spans or [Span("", 0)]]
    if not waiting.offset:
        rows[0] = rows[0]._replace(file_name=waiting.file_name, description=waiting.description or "")
    return rows
