"""Adding, replacing and deleting documents. Each change leaves a note for the indexer in its own transaction."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from functools import partial

from pydantic import Field

from chalicelib.knowledge.extraction.files import refuse_oversized
from chalicelib.knowledge.formats.media_types import served_type
from chalicelib.knowledge.index.state import CLOSED, DELETED, QueuedDocument, Shelf
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Problem, SkerryError
from chalicelib.platform.jobs import Job, postpone
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import ABSENT, Check, Delete, Put, until_settled
from chalicelib.resources.base import new_id
from chalicelib.resources.knowledge import BASES, DocumentFields, StoredDocument, documents_of
from chalicelib.resources.scope import Scope
from chalicelib.resources.uploads import ContentType, FileSource, discard_source, read_source

DISCARD_JOB = "discard-knowledge-files"
DISCARD_AFTER_SECONDS = 3600
GROUP = 24
"""Documents in a transaction: each takes up to four writes."""


class NewDocument(DocumentFields, FileSource):
    content_type: ContentType | None = Field(None, description="By default the data URL's, or told from the file.")


async def add_documents(shelf: Shelf, uploads: Sequence[NewDocument]) -> list[StoredDocument]:
    """All the files are checked and stored before any document is added, so a bad one adds none."""
    await BASES.get(shelf.scope, shelf.base_id)
    arrival = _Arrival(shelf, len(uploads))
    await shelf.scope.table.transact(arrival.discard.put())
    try:
        documents = [await arrival.store_file(number, upload) for number, upload in enumerate(uploads)]
        for group in _groups(documents):
            await until_settled(partial(arrival.add, group))
    except SkerryError:
        await postpone(shelf.scope.platform, arrival.discard, time.time())
        raise
    for upload in uploads:
        await discard_source(shelf.scope, upload)
    return arrival.added


class _Arrival:
    """One upload. A job stands ready to discard the files that no document names yet, in case it is cut short."""

    def __init__(self, shelf: Shelf, count: int) -> None:
        self._shelf, self._count, self._id = shelf, count, new_id("rev")
        self.added: list[StoredDocument] = []
        self.discard = self._discard_from(0)

    def _discard_from(self, number: int) -> Job:
        subject = f"{self._shelf.subject} {self._id} {number} {self._count}"
        return Job(kind=DISCARD_JOB, subject=subject, due_at=time.time() + DISCARD_AFTER_SECONDS)

    async def store_file(self, number: int, upload: NewDocument) -> StoredDocument:
        try:
            data, source_type = await read_source(self._shelf.scope, upload)
            await refuse_oversized(data)
        except SkerryError as error:
            if self._count == 1:
                raise
            details = [Problem(f"documents.{number}.{path}", message) for path, message in error.details]
            raise type(error)(f"documents.{number}: {error}", code=error.code, details=details) from None
        revision = _revision(self._id, number)
        await self._shelf.scope.platform.blobs.put(self._shelf.file_blob(revision), data)
        return StoredDocument(
            id=new_id("doc"),
            base_id=self._shelf.base_id,
            revision=revision,
            content_type=served_type(data, [upload.content_type, source_type], upload.file_name),
            size=len(data),
            **dict(upload.narrow_to(DocumentFields)),
        )

    async def add(self, group: list[StoredDocument]) -> None:
        scope, batch = self._shelf.scope, self._shelf.scope.batch()
        base = await BASES.get(scope, self._shelf.base_id)
        batch.add(Check(BASES.key(scope, base.id), base.version), self.discard.take())
        staged = await asyncio.gather(*(_stage(batch, self._shelf, document) for document in group))
        discard = self._discard_from(done := len(self.added) + len(group))
        if done < self._count:
            batch.add(discard.put())
        self._shelf.wake(batch)
        await batch.commit()
        self.added, self.discard = [*self.added, *staged], discard


def _revision(arrival_id: str, number: int) -> str:
    return f"{arrival_id}.{number:04d}"


def _groups(documents: Sequence[StoredDocument]) -> Iterator[list[StoredDocument]]:
    """A repeated externalId starts a new transaction, since it must see the document that it replaces."""
    group: list[StoredDocument] = []
    for document in documents:
        if len(group) == GROUP or (document.external_id and document.external_id in {one.external_id for one in group}):
            yield group
            group = []
        group.append(document)
    yield group


async def _stage(batch: Batch, shelf: Shelf, document: StoredDocument) -> StoredDocument:
    scope, documents = shelf.scope, documents_of(shelf.base_id)
    if document.external_id:
        pointer = await scope.table.get(key := shelf.external_key(document.external_id))
        if pointer and (old := await documents.find(scope, pointer.value.decode())):
            batch.add(Put(shelf.key(DELETED + old.revision), b""))
            kept = {name: getattr(old, name) for name in ("id", "created_at", "vector_clock", "version")}
            document = document.model_copy(update=kept)
        else:
            batch.add(Put(key, document.id.encode(), ABSENT))
    fields = document.model_dump(include={"revision", "file_name", "description", "content_type"})
    batch.add(shelf.note(QueuedDocument(document_id=document.id, **fields)))
    return documents.stage(batch, scope, document)


async def discard_files(platform: Platform, subject: str) -> None:
    base, arrival_id, first, count = subject.rsplit(" ", 3)
    shelf = Shelf(*Scope.of_subject(platform, base))
    for number in range(int(first), int(count)):
        await platform.blobs.delete(shelf.file_blob(_revision(arrival_id, number)))


async def delete_document(shelf: Shelf, document_id: str, if_match: str | None) -> None:
    scope, documents = shelf.scope, documents_of(shelf.base_id)

    async def attempt() -> None:
        base = await BASES.get(scope, shelf.base_id)
        document = await documents.get(scope, document_id)
        document.require_etag(if_match)
        batch = scope.batch()
        documents.stage_removal(batch, scope, document)
        batch.add(Check(BASES.key(scope, base.id), base.version), Put(shelf.key(DELETED + document.revision), b""))
        if document.external_id:
            batch.add(Delete(shelf.external_key(document.external_id)))
        shelf.wake(batch)
        await batch.commit()

    await until_settled(attempt)


async def delete_base(shelf: Shelf, if_match: str | None) -> None:
    async def attempt() -> None:
        base = await BASES.get(shelf.scope, shelf.base_id)
        base.require_etag(if_match)
        batch = shelf.scope.batch()
        BASES.stage_removal(batch, shelf.scope, base)
        batch.add(Put(shelf.key(CLOSED), b""))
        shelf.wake(batch)
        await batch.commit()

    await until_settled(attempt)
