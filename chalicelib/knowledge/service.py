"""Search over knowledge bases, and what a process keeps for it: the embedders and the segments that it has read."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from chalicelib.knowledge.embedder import MULTILINGUAL, Embedder, Vectors, server_embedder
from chalicelib.knowledge.index.labels import Selection
from chalicelib.knowledge.index.state import MANIFEST, IndexState, IndexStore, Manifest, SegmentInfo
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import ConditionFailed, Put
from chalicelib.providers.excerpts import after_value, before_value, start_of
from chalicelib.providers.messages import ModelError
from chalicelib.providers.models import Models
from chalicelib.resources.anonymization import Anonymization, combined
from chalicelib.resources.base import CamelModel
from chalicelib.resources.knowledge import AUTO, ENGLISH, MAX_UPLOADS, Document, StoredDocument, documents_of
from chalicelib.resources.scope import Scope

if TYPE_CHECKING:
    from chalicelib.knowledge.index.ranking import Match
    from chalicelib.knowledge.index.segment import Segment

MEMORY_BYTES = 512 * 2**20

MAX_QUERY = 10_000
QUERY_EMBEDDING_SECONDS = 15
REREADS = 5
OTHER_LANGUAGES = 0.1
"""The share of passages that are not in English from which a base needs the multilingual model."""

Bases = dict[IndexStore, IndexState]


class SegmentGone(StorageUnavailable):
    """A segment's blob is missing, usually because it was merged away after the manifest was read."""


class DocumentSwapped(Exception):
    """A hit's document got its new text after the manifest was read."""


class SegmentCache:
    """The segments that this process has read. They never change, so the manifest says which are still good."""

    def __init__(self) -> None:
        self._bases: dict[str, dict[str, Segment]] = {}
        """The base that was used longest ago comes first."""
        self._reading = asyncio.Lock()

    async def read(self, store: IndexStore, wanted: Sequence[SegmentInfo]) -> list["Segment"]:
        return [self._held(store).get(info.id) or await self._fetch(store, info.id) for info in wanted]

    def add(self, store: IndexStore, segment_id: str, segment: "Segment") -> None:
        self._held(store)[segment_id] = segment
        while len(self._bases) > 1 and self._size() > MEMORY_BYTES:
            del self._bases[next(iter(self._bases))]

    def keep_only(self, store: IndexStore, manifest: Manifest) -> None:
        held = self._bases.pop(store.subject, {})
        if kept := {info.id: held[info.id] for info in manifest.segments if info.id in held}:
            self._bases[store.subject] = kept

    def _held(self, store: IndexStore) -> dict[str, "Segment"]:
        return self._bases.setdefault(store.subject, self._bases.pop(store.subject, {}))

    def _size(self) -> int:
        return sum(segment.memory_bytes for held in self._bases.values() for segment in held.values())

    async def _fetch(self, store: IndexStore, segment_id: str) -> "Segment":
        from chalicelib.knowledge.index.segment import Segment

        async with self._reading:  # or each of many searches of a cold base would hold a copy of it
            if segment := self._held(store).get(segment_id):
                return segment
            data = await store.scope.platform.blobs.get(blob := store.segment_blob(segment_id))
            if data is None:
                raise SegmentGone(f"The blob {blob} is missing. Restore the blobs together with the table.")
            segment = await asyncio.to_thread(Segment.decode, data)
            self.add(store, segment_id, segment)
            return segment


class Passage(CamelModel):
    text: str
    offset: int = Field(description="Where it starts in the document's text, in characters.")
    page: int | None = None
    context_length: int | None = Field(
        None,
        description="So many characters at the start of `text` come from before `offset`: its section's headings and "
        "its table's header.",
    )


class Hit(Document):
    score: float = Field(description="From 0 to 1, relative to the other hits of this search.")
    passages: list[Passage]


class Results(CamelModel):
    documents: list[Hit]
    retrieval: Literal["hybrid", "lexical"]
    warning: str | None = Field(None, description="Why a base with an embedding model searched by words alone.")


class Knowledge:
    def __init__(self, platform: Platform, models: Models) -> None:
        self.models = models
        self.embedder = server_embedder(platform.settings.embeddings, models)
        self.multilingual = Embedder(MULTILINGUAL, models)
        self.segments = SegmentCache()

    def embedder_for(self, state: IndexState, incoming: Counter[str] | None = None) -> Embedder:
        """Returns the base's own model, or else the server's. The built-in one reads only English."""
        base = state.base
        if base and base.embeddings:
            return self.multilingual if base.embeddings == MULTILINGUAL else Embedder(base.embeddings, self.models)
        if not (base and base.language and self.embedder.is_built_in and self.multilingual.available):
            return self.embedder
        if state.language != AUTO:
            return self.embedder if state.language == ENGLISH else self.multilingual
        seen = state.manifest.languages + (incoming or Counter())
        # A base keeps the model while it has any such passage, so one near the threshold is not embedded again.
        has_it = any(info.model == self.multilingual.model_id for info in state.manifest.segments)
        needs_it = seen.total() - seen[ENGLISH] > (0 if has_it else OTHER_LANGUAGES * seen.total())
        return self.multilingual if needs_it else self.embedder

    async def search(
        self,
        scope: Scope,
        base_ids: Sequence[str],
        query: str,
        limit: int,
        metadata: Mapping[str, Sequence[str]] | None = None,
        *,
        anonymize: Anonymization | None = None,
    ) -> Results:
        """Ranks the bases as one, for the scope's principal. A base that does not exist has no documents.

        For each name in `metadata`, a hit has one of the values that are given.
        """
        stores = [IndexStore(scope, base_id) for base_id in dict.fromkeys(base_ids)]
        selection = Selection.of(scope.principal, metadata or {})
        attempt = partial(self._search, stores, start_of(query, MAX_QUERY, anonymize), limit, selection, anonymize)
        for _ in range(REREADS):
            with suppress(SegmentGone, DocumentSwapped):
                return await attempt(is_last=False)
        return await attempt(is_last=True)

    async def _search(
        self,
        stores: Sequence[IndexStore],
        query: str,
        limit: int,
        selection: Selection,
        anonymize: Anonymization | None,
        *,
        is_last: bool,
    ) -> Results:
        from chalicelib.knowledge.index.ranking import Meaning, rank
        from chalicelib.knowledge.index.segment import Row

        states = {store: await store.read_state(MAX_UPLOADS, latest=True) for store in stores}
        bases = {store: state for store, state in states.items() if not state.closed}
        segments: dict[IndexStore, list[Segment]] = {}
        by_model: dict[str, tuple[Embedder, Bases]] = {}
        for store, state in bases.items():
            segments[store] = await self.segments.read(store, state.manifest.segments)
            self.segments.keep_only(store, state.manifest)
            embedder = self.embedder_for(state)
            await _wake_if_behind(store, state, embedder)
            if segments[store] and embedder.available:
                by_model.setdefault(embedder.model_id, (embedder, {}))[1][store] = state
        meanings, warning = [], None
        try:
            vectors = [await _query_vector(embedder, some, query, anonymize) for embedder, some in by_model.values()]
        except ModelError as error:
            warning = str(error)
        else:
            for (embedder, some), vector in zip(by_model.values(), vectors, strict=True):
                embedded = [segment for store in some for segment in segments.pop(store)]
                meanings.append(Meaning(embedded, vector, across_languages=embedder is not self.embedder))
        others = [segment for some_segments in segments.values() for segment in some_segments]
        names = [
            Row(
                one.document_id,
                one.revision,
                file_name=one.file_name,
                description=one.description or "",
                labels=one.labels,
            )
            for state in bases.values()
            for one in state.waiting
            if not one.offset
        ]
        removed = {revision for state in bases.values() for revision in state.removed}
        by_document: dict[str, dict[str, Match]] = {}
        for match in await asyncio.to_thread(rank, meanings, others, names, removed, query, limit, selection):
            by_document.setdefault(match.document_id, {})[match.revision] = match
        documents = await asyncio.gather(*(_find(bases, document_id) for document_id in by_document))
        hits = []
        for document in documents:
            if document and document.is_searched and selection.admits(document):
                if hit := _hit(document, by_document[document.id]):
                    hits.append(await _with_whole_values(bases, document, hit, anonymize) if anonymize else hit)
                elif not is_last:
                    raise DocumentSwapped
        hits.sort(key=lambda hit: -hit.score)
        retrieval: Literal["hybrid", "lexical"] = "hybrid" if meanings else "lexical"
        return Results(documents=hits, retrieval=retrieval, warning=warning)


async def _wake_if_behind(store: IndexStore, state: IndexState, embedder: Embedder) -> None:
    """Has the indexer rebuild outdated segments and make missing vectors."""
    unembedded = embedder.available and state.manifest.unembedded(embedder.model_id)
    if (unembedded or state.outdated) and state.manifest.may_ask(embedder.model_id):
        store.wake(batch := store.scope.batch())
        await batch.commit()


async def _query_vector(embedder: Embedder, bases: Bases, query: str, anonymize: Anonymization | None) -> Vectors:
    """Raises `ModelError` unless every passage has a vector to compare it with."""
    _require_vectors(bases, embedder.model_id)
    anonymize = combined(anonymize, *(state.anonymization for state in bases.values()))
    vector: Vectors = (await embedder.embed([query], seconds=QUERY_EMBEDDING_SECONDS, anonymize=anonymize))[0]
    for store, state in bases.items():
        # A server such as llama.cpp's answers to any name with whichever model it has loaded.
        if others := [info for info in state.manifest.segments if info.dimensions != len(vector)]:
            for info in others:
                info.model = None
            with suppress(ConditionFailed):
                await store.scope.table.transact(Put(store.key(MANIFEST), state.manifest.encode(), state.version))
            await _wake_if_behind(store, state, embedder)
    _require_vectors(bases, embedder.model_id)
    return vector


def _require_vectors(bases: Bases, model: str) -> None:
    if behind := [state.manifest for state in bases.values() if state.manifest.unembedded(model)]:
        count = sum(info.passages for manifest in behind for info in manifest.unembedded(model))
        causes = {one.failure.message for one in behind if one.failure and one.failure.model == model}
        raise ModelError(" ".join([f"Passages that wait for vectors from {model}: {count}.", *causes]))


async def _find(bases: Bases, document_id: str) -> StoredDocument | None:
    for store in bases:
        if document := await documents_of(store.base_id).find(store.scope, document_id):
            return document
    return None


async def _with_whole_values(bases: Bases, document: StoredDocument, hit: Hit, anonymize: Anonymization) -> Hit:
    """The index was made for no particular agent, so a passage may begin or end inside a value. It gets the rest."""

    def widened(passage: Passage, text: str) -> Passage:
        context = passage.text[: passage.context_length or 0]
        start = before_value(text, passage.offset, anonymize)
        end = after_value(text, passage.offset + len(passage.text) - len(context), anonymize)
        return passage.model_copy(update={"text": context + text[start:end], "offset": start})

    for store in bases if hit.passages else ():
        if found := await store.read_text(document.searched_revision):
            text = found.text
            hit.passages = await asyncio.to_thread(list, map(partial(widened, text=text), hit.passages))
            break
    return hit


def _hit(document: StoredDocument, by_revision: Mapping[str, "Match"]) -> Hit | None:
    """While a document is being replaced, only its earlier text is quoted, as that is the text which can be read."""
    if match := by_revision.get(document.searched_revision):
        passages = [
            Passage(
                text=row.context + row.text, offset=row.offset, page=row.page, context_length=len(row.context) or None
            )
            for row in match.passages
        ]
        return Hit(**dict(document), score=round(match.score, 4), passages=passages)
    if match := by_revision.get(document.revision):
        return Hit(**dict(document), score=round(match.score, 4), passages=[])
    return None
