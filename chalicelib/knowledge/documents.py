"""Adding, replacing and deleting documents. Each change leaves a note for the indexer in its own transaction."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from functools import partial

from pydantic import Field

from chalicelib.knowledge.extraction.files import refuse_oversized
from chalicelib.knowledge.formats.media_types import served_type
from chalicelib.knowledge.index.state import CLOSED, DELETED, IndexStore, QueuedDocument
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


async def add_documents(store: IndexStore, uploads: Sequence[NewDocument]) -> list[StoredDocument]:
    """Adds documents to a base. All the files are checked and stored first, so a bad one adds none."""
    await BASES.get(store.scope, store.base_id)
    incoming = _UploadBatch(store, len(uploads))
    await store.scope.table.transact(incoming.discard.put())
    try:
        documents = [await incoming.store_file(number, upload) for number, upload in enumerate(uploads)]
        for group in _groups(documents):
            await until_settled(partial(incoming.add, group))
    except SkerryError:
        await postpone(store.scope.platform, incoming.discard, time.time())
        raise
    for upload in uploads:
        await discard_source(store.scope, upload)
    return incoming.added


class _UploadBatch:
    """The files of one request. If it is cut short, a job discards those that no document names yet."""

    def __init__(self, store: IndexStore, count: int) -> None:
        self._store, self._count, self._id = store, count, new_id("rev")
        self.added: list[StoredDocument] = []
        self.discard = self._discard_from(0)

    def _discard_from(self, number: int) -> Job:
        subject = f"{self._store.subject} {self._id} {number} {self._count}"
        return Job(kind=DISCARD_JOB, subject=subject, due_at=time.time() + DISCARD_AFTER_SECONDS)

    async def store_file(self, number: int, upload: NewDocument) -> StoredDocument:
        try:
            data, source_type = await read_source(self._store.scope, upload)
            await refuse_oversized(self._store.scope, data)
        except SkerryError as error:
            if self._count == 1:
                raise
            details = [Problem(f"documents.{number}.{path}", message) for path, message in error.details]
            raise type(error)(f"documents.{number}: {error}", code=error.code, details=details) from None
        revision = _revision(self._id, number)
        await self._store.scope.platform.blobs.put(self._store.file_blob(revision), data)
        return StoredDocument(
            id=new_id("doc"),
            base_id=self._store.base_id,
            revision=revision,
            content_type=served_type(data, [upload.content_type, source_type], upload.file_name),
            size=len(data),
            **dict(upload.narrow_to(DocumentFields)),
        )

    async def add(self, group: list[StoredDocument]) -> None:
        scope, batch = self._store.scope, self._store.scope.batch()
        base = await BASES.get(scope, self._store.base_id)
        batch.add(Check(BASES.key(scope, base.id), base.version), self.discard.take())
        staged = await asyncio.gather(*(_stage(batch, self._store, document) for document in group))
        discard = self._discard_from(done := len(self.added) + len(group))
        if done < self._count:
            batch.add(discard.put())
        self._store.wake(batch)
        await batch.commit()
        self.added, self.discard = [*self.added, *staged], discard


def _revision(upload_id: str, number: int) -> str:
    return f"{upload_id}.{number:04d}"


def _groups(documents: Sequence[StoredDocument]) -> Iterator[list[StoredDocument]]:
    """Splits documents into transactions. A repeated externalId starts one, to see the document that it replaces."""
    group: list[StoredDocument] = []
    for document in documents:
        if len(group) == GROUP or (document.external_id and document.external_id in {one.external_id for one in group}):
            yield group
            group = []
        group.append(document)
    yield group


async def _stage(batch: Batch, store: IndexStore, document: StoredDocument) -> StoredDocument:
    scope, documents = store.scope, documents_of(store.base_id)
    if document.external_id:
        pointer = await scope.table.get(key := store.external_key(document.external_id))
        if pointer and (old := await documents.find(scope, pointer.value.decode())):
            batch.add(Put(store.key(DELETED + old.revision), b""))
            kept = {name: getattr(old, name) for name in ("id", "created_at", "vector_clock", "version")}
            document = document.model_copy(update=kept)
        else:
            batch.add(Put(key, document.id.encode(), ABSENT))
    fields = document.model_dump(include={"revision", "file_name", "description", "content_type"})
    batch.add(store.put_queued(QueuedDocument(document_id=document.id, **fields)))
    return documents.stage(batch, scope, document)


async def discard_files(platform: Platform, subject: str) -> None:
    base, upload_id, first, count = subject.rsplit(" ", 3)
    store = IndexStore(*Scope.of_subject(platform, base))
    for number in range(int(first), int(count)):
        await platform.blobs.delete(store.file_blob(_revision(upload_id, number)))


async def delete_document(store: IndexStore, document_id: str, if_match: str | None) -> None:
    scope, documents = store.scope, documents_of(store.base_id)

    async def attempt() -> None:
        base = await BASES.get(scope, store.base_id)
        document = await documents.get(scope, document_id)
        document.require_etag(if_match)
        batch = scope.batch()
        documents.stage_removal(batch, scope, document)
        batch.add(Check(BASES.key(scope, base.id), base.version), Put(store.key(DELETED + document.revision), b""))
        if document.external_id:
            batch.add(Delete(store.external_key(document.external_id)))
        store.wake(batch)
        await batch.commit()

    await until_settled(attempt)


async def delete_base(store: IndexStore, if_match: str | None) -> None:
    async def attempt() -> None:
        base = await BASES.get(store.scope, store.base_id)
        base.require_etag(if_match)
        batch = store.scope.batch()
        BASES.stage_removal(batch, store.scope, base)
        batch.add(Put(store.key(CLOSED), b""))
        store.wake(batch)
        await batch.commit()

    await until_settled(attempt)
