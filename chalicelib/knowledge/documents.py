"""Adding, replacing and deleting documents. Each change leaves a note for the indexer in its own transaction."""

import asyncio
import hashlib
import time
from collections.abc import Iterator, Sequence
from functools import partial

from pydantic import Field

from chalicelib.knowledge.extraction.files import refuse_oversized
from chalicelib.knowledge.formats.media_types import served_type
from chalicelib.knowledge.index.labels import labels_of
from chalicelib.knowledge.index.state import CLOSED, DELETED, ExtractedText, IndexStore, QueuedDocument
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Conflict, Problem, SkerryError
from chalicelib.platform.jobs import Job, postpone
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import ABSENT, Check, Delete, Put, until_settled
from chalicelib.resources.base import invalid_fields, new_id
from chalicelib.resources.knowledge import BASES, DocumentFields, StoredDocument, documents_of
from chalicelib.resources.scope import Scope
from chalicelib.resources.uploads import ContentType, FileSource, discard_source, read_source

DISCARD_JOB = "discard-knowledge-files"
DISCARD_AFTER_SECONDS = 3600
GROUP = 24
"""Documents in a transaction: each takes up to four writes."""


class NewDocument(DocumentFields, FileSource):
    content_type: ContentType | None = Field(None, description="By default the data URL's, or told from the file.")
    document_id: str | None = Field(
        None, min_length=1, max_length=100, description="The document to replace. It keeps its `id` and `externalId`."
    )


async def add_documents(store: IndexStore, uploads: Sequence[NewDocument]) -> list[StoredDocument]:
    """Adds documents to a base. All the files are checked and stored first, so a bad one adds none.

    An upload that equals the document with its `externalId`, in its bytes and fields, gives that document as it is.
    """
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
        self._changed_ids: set[str] = set()
        self._named_ids: set[str] = set()
        """The documents that uploads replace by `documentId`."""

    def _discard_from(self, number: int) -> Job:
        subject = f"{self._store.subject} {self._id} {number} {self._count}"
        return Job(kind=DISCARD_JOB, subject=subject, due_at=time.time() + DISCARD_AFTER_SECONDS)

    async def store_file(self, number: int, upload: NewDocument) -> StoredDocument:
        try:
            data, source_type = await read_source(self._store.scope, upload)
            document = StoredDocument(
                id=new_id("doc"),
                base_id=self._store.base_id,
                revision=_revision(self._id, number),
                checksum=await asyncio.to_thread(lambda: hashlib.sha256(data).hexdigest()),
                content_type=served_type(data, [upload.content_type, source_type], upload.file_name),
                size=len(data),
                **dict(upload.narrow_to(DocumentFields)),
            )
            if upload.document_id:
                document = await self._in_place_of(upload.document_id, document)
            if same := await self._stored_copy(document):
                return same
            await refuse_oversized(self._store.scope, data)
        except SkerryError as error:
            if self._count == 1:
                raise
            details = [Problem(f"documents.{number}.{path}", message) for path, message in error.details]
            raise type(error)(f"documents.{number}: {error}", code=error.code, details=details) from None
        self._changed_ids.add(_identity(document))
        await self._store.scope.platform.blobs.put(self._store.file_blob(document.revision), data)
        return document

    async def _in_place_of(self, document_id: str, document: StoredDocument) -> StoredDocument:
        old = await documents_of(self._store.base_id).get(self._store.scope, document_id)
        if document.external_id not in (None, old.external_id):
            raise invalid_fields([Problem("externalId", "The document that documentId names does not have this one.")])
        self._named_ids.add(old.id)
        return document.model_copy(update={"id": old.id, "external_id": old.external_id})

    async def _replaced_by(self, document: StoredDocument) -> StoredDocument | None:
        if document.id in self._named_ids:
            return await documents_of(self._store.base_id).get(self._store.scope, document.id)
        return await find_by_external_id(self._store, document.external_id) if document.external_id else None

    async def _stored_copy(self, document: StoredDocument) -> StoredDocument | None:
        if _identity(document) in self._changed_ids:
            return None
        old = await self._replaced_by(document)
        compared = ("checksum", "content_type", *DocumentFields.model_fields)
        return old if old and all(getattr(old, name) == getattr(document, name) for name in compared) else None

    async def add(self, group: list[StoredDocument]) -> None:
        scope, batch = self._store.scope, self._store.scope.batch()
        base = await BASES.get(scope, self._store.base_id)
        batch.add(Check(BASES.key(scope, base.id), base.version), self.discard.take())
        replaced = await asyncio.gather(*map(self._replaced_by, group))
        staged = [_stage(batch, self._store, new, old) for new, old in zip(group, replaced, strict=True)]
        discard = self._discard_from(done := len(self.added) + len(group))
        if done < self._count:
            batch.add(discard.put())
        if any(document.version == ABSENT for document in group):
            self._store.wake(batch)
        await batch.commit()
        self.added, self.discard = [*self.added, *staged], discard


def _revision(upload_id: str, number: int) -> str:
    return f"{upload_id}.{number:04d}"


def _identity(document: StoredDocument) -> str:
    """Returns what two uploads share when they are versions of one document."""
    return f"external {document.external_id}" if document.external_id else document.id


def _groups(documents: Sequence[StoredDocument]) -> Iterator[list[StoredDocument]]:
    """Splits documents into transactions. A repeated document starts one, to see the version that it replaces."""
    group: list[StoredDocument] = []
    for document in documents:
        if len(group) == GROUP or _identity(document) in map(_identity, group):
            yield group
            group = []
        group.append(document)
    yield group


async def find_by_external_id(store: IndexStore, external_id: str) -> StoredDocument | None:
    pointer = await store.scope.table.get(store.external_key(external_id))
    return await documents_of(store.base_id).find(store.scope, pointer.value.decode()) if pointer else None


def _stage(batch: Batch, store: IndexStore, document: StoredDocument, old: StoredDocument | None) -> StoredDocument:
    if document.version != ABSENT:  # the stored document, which the upload left unchanged
        return document
    if old:
        if old.status != "ready":
            batch.add(Put(store.key(DELETED + old.revision), b""))
        kept = {name: getattr(old, name) for name in ("id", "created_at", "vector_clock", "version")}
        replaces = old.revision if old.status == "ready" else old.replaces
        document = document.model_copy(update=kept | {"replaces": replaces})
    elif document.external_id:
        batch.add(Put(store.external_key(document.external_id), document.id.encode(), ABSENT))
    fields = document.model_dump(include={"revision", "replaces", "file_name", "description", "content_type"})
    batch.add(store.put_queued(QueuedDocument(document_id=document.id, labels=labels_of(document), **fields)))
    return documents_of(store.base_id).stage(batch, store.scope, document)


async def text_of_document(store: IndexStore, document: StoredDocument) -> ExtractedText:
    """Returns the text that searches quote. Raises `Conflict` if the document has none."""
    for revision in reversed(document.revisions):  # the earlier one may have been erased since the record was read
        if (found := await store.read_text(revision)) and found.text:
            return found
    why = document.error or "It is still being indexed."
    raise Conflict(f"{document.file_name} has no text to read. {why}", code="no_text")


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
        batch.add(Check(BASES.key(scope, base.id), base.version))
        batch.add(*(Put(store.key(DELETED + revision), b"") for revision in document.revisions))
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
