"""What the table holds about a base's index: the manifest, and notes of the changes that it does not have yet.

Requests only add notes, so they never contend. The indexer alone takes them away, after the manifest has the change.
"""

import asyncio
import hashlib
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import Field
from Stemmer import version as stemmer_version

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.table import ABSENT, ConditionFailed, Delete, Key, Put, walk
from chalicelib.resources.anonymization import Anonymization, combined
from chalicelib.resources.base import CamelModel
from chalicelib.resources.knowledge import AUTO, BASES, KnowledgeBase
from chalicelib.resources.scope import Scope

INDEX_JOB = "index-knowledge"
RECIPE = 3
"""Raise it when passages or terms are made in another way. Stored segments are then rebuilt."""

# The manifest sorts last, so a reader that misses a note, because it was just taken away, sees the change.
ADDED, CLOSED, DELETED, MANIFEST = "added/", "closed", "deleted/", "manifest"


class QueuedDocument(CamelModel):
    """A document that is not wholly indexed."""

    document_id: str
    revision: str
    file_name: str
    description: str | None = None
    content_type: str
    labels: list[int] = Field(default_factory=list)
    replaces: str | None = None
    offset: int = 0
    """Where in its text the next passage starts."""
    attempts: int = 0
    """Tries at it since the last progress."""


class ExtractedText(CamelModel):
    """A document's extraction, as its blob holds it."""

    text: str
    page_offsets: list[int]
    error: str | None = None
    needs_model: bool = False


class SegmentInfo(CamelModel):
    id: str
    passages: int
    oldest: str
    newest: str
    """It holds no revision outside this range."""
    model: str | None = None
    """The model that made its vectors, if they are of use."""
    dimensions: int = 0
    recipe: str | None = None
    """How its passages and terms were made. The first release wrote none, and read everything as English."""
    languages: dict[str, int] = Field(default_factory=dict)
    """How many of its passages are in each."""

    def may_hold(self, revisions: Iterable[str]) -> bool:
        return any(self.oldest <= revision <= self.newest for revision in revisions)


class EmbeddingFailure(CamelModel):
    model: str
    message: str
    count: int
    retry_at: float


class Manifest(CamelModel):
    segments: list[SegmentInfo] = Field(default_factory=list)
    garbage: list[str] = Field(default_factory=list)
    """Segments whose blobs may exist and are not in use. Blobs cannot be listed, so none is written unnamed."""
    failure: EmbeddingFailure | None = None

    @property
    def languages(self) -> Counter[str]:
        return sum((Counter(segment.languages) for segment in self.segments), Counter())

    def unembedded(self, model: str) -> list[SegmentInfo]:
        return [segment for segment in self.segments if segment.model != model]

    def may_ask(self, model: str) -> bool:
        return not (self.failure and self.failure.model == model and self.failure.retry_at > time.time())


@dataclass
class IndexState:
    manifest: Manifest = field(default_factory=Manifest)
    version: str = ABSENT
    waiting: list[QueuedDocument] = field(default_factory=list)
    removed: set[str] = field(default_factory=set)
    closed: bool = False
    """The base is deleted."""
    base: KnowledgeBase | None = None

    @property
    def language(self) -> str:
        return self.base.language_code if self.base else AUTO

    @property
    def anonymization(self) -> Anonymization | None:
        return combined(self.base.anonymize if self.base else None)

    @property
    def recipe(self) -> str:
        """How a segment would be made now. Another version of the stemmers may give other stems."""
        return f"{RECIPE} {stemmer_version()} {self.language}"

    @property
    def outdated(self) -> list[SegmentInfo]:
        recipe = self.recipe
        return [segment for segment in self.manifest.segments if segment.recipe != recipe]


@dataclass(frozen=True, eq=False)
class IndexStore:
    """Names and reads the items and blobs in which one knowledge base keeps its index."""

    scope: Scope
    base_id: str

    @property
    def subject(self) -> str:
        return self.scope.subject(self.base_id)

    def partition(self, name: str) -> str:
        return self.scope.partition(f"knowledge#{self.base_id}#{name}")

    def key(self, sort: str) -> Key:
        return Key(self.partition("index"), sort)

    def external_key(self, external_id: str) -> Key:
        return Key(self.partition("external"), hashlib.sha256(external_id.encode()).hexdigest())

    def file_blob(self, revision: str) -> str:
        return self._blob(f"files/{revision}")

    def text_blob(self, revision: str) -> str:
        return self._blob(f"texts/{revision}")

    def segment_blob(self, segment_id: str) -> str:
        return self._blob(f"segments/{segment_id}")

    def _blob(self, path: str) -> str:
        return f"knowledge/{self.scope.profile_id}/{self.base_id}/{path}"

    def put_queued(self, waiting: QueuedDocument) -> Put:
        return Put(self.key(ADDED + waiting.revision), waiting.encode())

    def wake(self, batch: Batch) -> None:
        batch.start(INDEX_JOB, self.subject)

    async def read_text(self, revision: str) -> ExtractedText | None:
        data = await self.scope.platform.blobs.get(self.text_blob(revision))
        return ExtractedText.model_validate_json(data) if data else None

    async def read_state(self, most_waiting: int, *, latest: bool = False) -> IndexState:
        """Reads the state with only the first or latest waiting documents, so that a backlog slows no read."""
        table, partition = self.scope.table, self.partition("index")
        notes = await table.query(partition, prefix=ADDED, descending=latest, limit=most_waiting)
        state = IndexState(waiting=[QueuedDocument.model_validate_json(put_queued.value) for put_queued in notes])
        async for item in walk(table, partition, after=f"{ADDED}~"):
            if item.key.sort == MANIFEST:
                state.manifest, state.version = Manifest.model_validate_json(item.value), item.version
            elif item.key.sort == CLOSED:
                state.closed = True
            else:
                state.removed.add(item.key.sort.removeprefix(DELETED))
        state.base = await BASES.find(self.scope, self.base_id)
        return state


class Lease:
    """Lets one worker at a time index a base, or sync a source. Conditional writes, not this, fence a late one."""

    def __init__(self, store: IndexStore, holder: str = "indexer") -> None:
        self._table = store.scope.table
        self._key = Key(store.partition("lease"), holder)
        self.seconds = store.scope.platform.pace.lease_seconds
        self._version = ABSENT
        self._released = asyncio.Event()
        self.lost = False

    async def take(self, batch: Batch) -> bool:
        """Takes the lease and commits the batch with it, unless another worker holds the lease."""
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
