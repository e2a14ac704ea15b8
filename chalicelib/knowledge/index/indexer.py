"""Brings a base's index up to date, in short steps that are each stored."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

from chalicelib.knowledge.extraction.files import extract
from chalicelib.knowledge.formats.media_types import is_source_code
from chalicelib.knowledge.index.passages import Outline, Span
from chalicelib.knowledge.index.rebuilding import rebuild, rebuildable
from chalicelib.knowledge.index.segment import Row, Segment
from chalicelib.knowledge.index.state import ADDED, DELETED, ExtractedText, IndexStore, Lease, QueuedDocument
from chalicelib.knowledge.index.writer import (
    IndexWriter,
    ManifestChanged,
    NewSegment,
    embed_missing,
    erase_base,
    merge,
    mergeable,
    purge,
)
from chalicelib.knowledge.service import Knowledge
from chalicelib.platform.batch import Batch
from chalicelib.platform.table import Delete, Put
from chalicelib.providers.gate import ModelGate
from chalicelib.providers.models import Models
from chalicelib.resources.anonymization import Anonymization
from chalicelib.resources.knowledge import documents_of

STEP_SECONDS = 600
"""What a step may need: reading a scanned document is the slowest."""

Step = Callable[[], Awaitable[None]]

ROUND_PASSAGES = 256
ROUND_DOCUMENTS = 32
"""Each takes up to three writes of the round's transaction."""
ROUND_SECONDS = 10
MOST_ATTEMPTS = 5
EARLIER_TEXT_STAYS = "The text of the earlier version is still searched."


class Indexer:
    def __init__(self, knowledge: Knowledge, store: IndexStore) -> None:
        self._knowledge = knowledge
        self._store = store
        self._ingester = Ingester(store, knowledge.models)

    async def work(self, lease: Lease, deadline: float | None) -> bool:
        """Indexes, frees the lease, and only then says whether work is left: a job that met the lease has ended."""
        holding = asyncio.create_task(lease.hold())
        try:
            while not lease.lost and (step := await self._next_step()):
                with suppress(ManifestChanged):
                    await step()
                if deadline and deadline - asyncio.get_running_loop().time() < STEP_SECONDS:
                    break
        finally:
            lease.release()
            await holding
        return await self._next_step() is not None

    async def _next_step(self) -> Step | None:
        state = await self._store.read_state(ROUND_DOCUMENTS)
        writer = IndexWriter(self._store, state, self._knowledge)
        if state.manifest.garbage:
            return writer.collect_garbage
        if state.closed:
            return partial(erase_base, writer)
        if state.removed:
            return partial(purge, writer)
        if infos := mergeable(state.manifest):
            return partial(merge, writer, infos)
        if state.waiting:
            return partial(self._ingester.ingest_round, writer)
        if info := rebuildable(writer):
            return partial(rebuild, writer, info)
        if writer.can_embed and (infos := state.manifest.unembedded(writer.embedder.model_id)):
            return partial(embed_missing, writer, infos[0])
        return None


class DocumentPart(NamedTuple):
    waiting: QueuedDocument
    rows: list[Row]
    next_offset: int | None = None
    """None when the document ends here."""
    failed: bool = False
    error: str | None = None
    needs_model: bool = False


class Ingester:
    """Makes a segment, in each round, of the next waiting documents or the next part of a long one."""

    def __init__(self, store: IndexStore, models: Models) -> None:
        self._store = store
        self._models = models
        self._last_read: tuple[str, ExtractedText, Outline] | None = None
        """A long document takes many rounds."""

    async def ingest_round(self, writer: IndexWriter) -> None:
        parts = await self._next_parts(writer)
        rows = [row for part in parts for row in part.rows]
        known = await writer.vectors_of({part.waiting.replaces for part in parts if part.waiting.replaces})
        segment = (await asyncio.to_thread(Segment.of, rows)).with_vectors(await writer.embed(rows, known))

        async def record(batch: Batch) -> None:
            await asyncio.gather(*(self._record(batch, part) for part in parts))

        await writer.replace([], [NewSegment(segment, writer.embedder.model_id, writer.state.recipe)], record)
        done = (part.waiting.revision for part in parts if part.next_offset is None)
        await asyncio.gather(*(self._store.scope.platform.blobs.delete(self._store.file_blob(one)) for one in done))

    async def _next_parts(self, writer: IndexWriter) -> list[DocumentPart]:
        """After a round that never ended, its first document goes alone, so that one bad file cannot block a base."""
        first = writer.state.waiting[0]
        if first.attempts >= MOST_ATTEMPTS:
            error = f"Indexing was interrupted {first.attempts} times. Upload the file again, or in smaller parts."
            return [DocumentPart(first, [], failed=True, error=error)]

        async def count_attempt(batch: Batch) -> None:
            batch.add(self._store.put_queued(first.model_copy(update={"attempts": first.attempts + 1})))

        await writer.save(count_attempt)
        parts, room, stop_at = [], ROUND_PASSAGES, time.monotonic() + ROUND_SECONDS
        for waiting in writer.state.waiting[: 1 if first.attempts else ROUND_DOCUMENTS]:
            text, outline = await self._read(waiting, writer.state.anonymization)
            spans: list[Span] = await asyncio.to_thread(list, islice(outline.passages(waiting.offset), room + 1))
            next_offset = spans.pop().offset if len(spans) > room else None
            rows = await asyncio.to_thread(writer.with_languages, _rows(waiting, spans))
            writer.incoming.update(row.language for row in rows)
            parts.append(DocumentPart(waiting, rows, next_offset, not text.text, text.error, text.needs_model))
            room -= len(parts[-1].rows)
            if not room or time.monotonic() > stop_at:
                break
        return parts

    async def _read(self, waiting: QueuedDocument, anonymize: Anonymization | None) -> tuple[ExtractedText, Outline]:
        if not self._last_read or self._last_read[0] != waiting.revision:
            text = await self._store.read_text(waiting.revision) or await self._extract(waiting, anonymize)
            is_code = is_source_code(waiting.content_type, waiting.file_name)
            outline = await asyncio.to_thread(
                Outline, text.text, text.page_offsets, is_code=is_code, anonymize=anonymize
            )
            self._last_read = waiting.revision, text, outline
        return self._last_read[1:]

    async def _extract(self, waiting: QueuedDocument, anonymize: Anonymization | None) -> ExtractedText:
        scope = self._store.scope
        data = await scope.platform.blobs.get(self._store.file_blob(waiting.revision))
        if data is None:
            return ExtractedText(text="", page_offsets=[], error="The file is missing from the blobs. Upload it again.")
        gate = ModelGate(self._models, scope, anonymize=anonymize)
        found = await extract(gate, data, waiting.content_type, waiting.file_name)
        text = ExtractedText(
            text=found.text, page_offsets=found.page_offsets, error=found.error, needs_model=found.needs_model
        )
        await scope.platform.blobs.put(self._store.text_blob(waiting.revision), text.encode())
        return text

    async def _record(self, batch: Batch, part: DocumentPart) -> None:
        """A document that was deleted or replaced meanwhile has a note that says so, and is purged next."""
        scope, documents = self._store.scope, documents_of(self._store.base_id)
        if part.next_offset is not None:
            batch.add(
                self._store.put_queued(part.waiting.model_copy(update={"offset": part.next_offset, "attempts": 0}))
            )
            return
        batch.add(Delete(self._store.key(ADDED + part.waiting.revision)))
        document = await documents.find(scope, part.waiting.document_id)
        if document and document.revision == part.waiting.revision:
            kept = document.replaces if part.failed else None
            error = f"{part.error} {EARLIER_TEXT_STAYS}" if kept else part.error
            outcome = {"status": "failed" if part.failed else "ready", "error": error, "replaces": kept}
            if part.failed or part.needs_model:
                outcome["checksum"] = None
            documents.stage(batch, scope, document.model_copy(update=outcome))
            partly_indexed = document.revision if part.failed and part.waiting.offset else None
            for revision in filter(None, (None if kept else document.replaces, partly_indexed)):
                batch.add(Put(self._store.key(DELETED + revision), b""))


def _rows(waiting: QueuedDocument, spans: list[Span]) -> list[Row]:
    rows = [Row(waiting.document_id, waiting.revision, labels=waiting.labels, **span._asdict()) for span in spans]
    if rows and waiting.offset == 0:
        rows[0] = rows[0]._replace(file_name=waiting.file_name, description=waiting.description or "")
    return rows
