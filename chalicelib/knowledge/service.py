"""Search over knowledge bases, and what a process keeps for it: the embedder and the segments that it has read."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from chalicelib.knowledge.embedder import Embedder, Vectors
from chalicelib.knowledge.index.cache import SegmentCache, SegmentGone
from chalicelib.knowledge.index.state import MANIFEST, Shelf, State
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import ConditionFailed, Put
from chalicelib.providers.messages import ModelError
from chalicelib.providers.models import Models
from chalicelib.resources.base import CamelModel
from chalicelib.resources.knowledge import MAX_UPLOADS, Document, documents_of
from chalicelib.resources.scope import Scope

if TYPE_CHECKING:
    from chalicelib.knowledge.index.ranking import Match

MAX_QUERY = 10_000
QUERY_EMBEDDING_SECONDS = 15
REREADS = 5

Bases = dict[Shelf, State]


class Passage(CamelModel):
    text: str
    offset: int = Field(description="Where it starts in the document's text, in characters.")
    page: int | None = None


class Hit(Document):
    score: float = Field(description="From 0 to 1, relative to the other hits of this search.")
    passages: list[Passage]


class Results(CamelModel):
    documents: list[Hit]
    retrieval: Literal["hybrid", "lexical"]
    warning: str | None = Field(None, description="Why a server with an embedding model searched by words alone.")


class Knowledge:
    def __init__(self, platform: Platform, models: Models) -> None:
        self.models = models
        self.embedder = Embedder(platform.settings.embeddings, models)
        self.segments = SegmentCache()

    async def search(self, scope: Scope, base_ids: Sequence[str], query: str, limit: int) -> Results:
        """Ranks the bases as one. A base that does not exist has no documents."""
        shelves = [Shelf(scope, base_id) for base_id in dict.fromkeys(base_ids)]
        for _ in range(REREADS):
            with suppress(SegmentGone):
                return await self._search(shelves, query[:MAX_QUERY], limit)
        return await self._search(shelves, query[:MAX_QUERY], limit)

    async def _search(self, shelves: Sequence[Shelf], query: str, limit: int) -> Results:
        from chalicelib.knowledge.index.ranking import rank
        from chalicelib.knowledge.index.segment import Row

        states = {shelf: await shelf.read_state(MAX_UPLOADS, latest=True) for shelf in shelves}
        bases = {shelf: state for shelf, state in states.items() if not state.closed}
        segments = []
        for shelf, state in bases.items():
            segments += await self.segments.read(shelf, state.manifest.segments)
            self.segments.keep_only(shelf, state.manifest)
        vector, warning = None, None
        if segments and self.embedder.available:
            try:
                vector = await self._query_vector(bases, query)
            except ModelError as error:
                warning = str(error)
        names = [
            Row(one.document_id, one.revision, file_name=one.file_name, description=one.description or "")
            for state in bases.values()
            for one in state.waiting
            if not one.offset
        ]
        removed = {revision for state in bases.values() for revision in state.removed}
        matches = await asyncio.to_thread(rank, segments, names, removed, query, vector, limit)
        hits = await asyncio.gather(*(_hit(bases, match) for match in matches))
        retrieval: Literal["hybrid", "lexical"] = "lexical" if vector is None else "hybrid"
        return Results(documents=[hit for hit in hits if hit], retrieval=retrieval, warning=warning)

    async def _query_vector(self, bases: Bases, query: str) -> Vectors:
        """Raises `ModelError` unless every passage has a vector to compare it with, and has the missing ones made."""
        model = self.embedder.model_id
        await _require_vectors(bases, model)
        vector: Vectors = (await self.embedder.embed([query], seconds=QUERY_EMBEDDING_SECONDS))[0]
        for shelf, state in bases.items():
            # A server such as llama.cpp's answers to any name with whichever model it has loaded.
            if others := [info for info in state.manifest.segments if info.dimensions != len(vector)]:
                for info in others:
                    info.model = None
                with suppress(ConditionFailed):
                    await shelf.scope.table.transact(Put(shelf.key(MANIFEST), state.manifest.encode(), state.version))
        await _require_vectors(bases, model)
        return vector


async def _require_vectors(bases: Bases, model: str) -> None:
    behind = {shelf: state.manifest for shelf, state in bases.items() if state.manifest.unembedded(model)}
    for shelf, manifest in behind.items():
        if manifest.may_ask(model):
            shelf.wake(batch := shelf.scope.batch())
            await batch.commit()
    if behind:
        count = sum(info.passages for manifest in behind.values() for info in manifest.unembedded(model))
        causes = {one.failure.message for one in behind.values() if one.failure and one.failure.model == model}
        raise ModelError(" ".join([f"Passages that wait for vectors from {model}: {count}.", *causes]))


async def _hit(bases: Bases, match: "Match") -> Hit | None:
    for shelf in bases:
        document = await documents_of(shelf.base_id).find(shelf.scope, match.document_id)
        if document and document.revision == match.revision:
            passages = [Passage(text=row.text, offset=row.offset, page=row.page) for row in match.passages]
            return Hit(**dict(document), score=round(match.score, 4), passages=passages)
    return None
