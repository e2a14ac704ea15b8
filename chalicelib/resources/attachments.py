"""Files on a thread. The record is in the table; the bytes and the extracted text are blobs."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime
from typing import Literal

from pydantic import Field

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import NotFound, Unauthorized
from chalicelib.platform.table import ABSENT, Check, Delete, Key, Put, until_settled, walk
from chalicelib.resources.base import CamelModel, Name, new_id
from chalicelib.resources.indexes import Index
from chalicelib.resources.paging import Page, Paging, take_page
from chalicelib.resources.repository import Owned, Record, Repository
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, thread_partition

TIDY_JOB = "tidy-attachment"
TIDY_AFTER_SECONDS = 900
"""Longer than any write of blobs can take."""
INDEX_PREFIX, PASSED_PREFIX = "attachment#", "passed#"

Blob = Literal["bytes", "text"]


class AttachmentFields(CamelModel):
    file_name: Name
    description: str = Field("", max_length=10_000)


class Attachment(AttachmentFields, Owned, Record):
    thread_id: str | None = Field(None, description="Absent for a file that a tool made outside any thread.")
    type: str
    content_type: str
    size: int
    has_content: bool = True
    text_length: int | None = Field(None, description="The characters of extracted text; absent until it is read.")
    page_count: int | None = None
    extraction_error: str | None = Field(None, description="Why it has no text, or why some is missing.")


class StoredAttachment(Attachment):
    needs_model: bool = False
    """Its extraction lacked a vision model, and is worth another try."""
    viewable_as: str | None = None


def _blob_key(scope: Scope, attachment_id: str, blob: Blob) -> str:
    return f"attachments/{scope.profile_id}/{attachment_id}/{blob}"


def _index_key(thread_id: str, attachment_id: str) -> Key:
    return Key(thread_partition(thread_id), INDEX_PREFIX + attachment_id)


def passed_key(thread_id: str, attachment_id: str) -> Key:
    """Marks a file that a message of the thread carries, whichever thread it belongs to."""
    return Key(thread_partition(thread_id), PASSED_PREFIX + attachment_id)


class Attachments(Repository[StoredAttachment]):
    def stage_removal(self, batch: Batch, scope: Scope, record: StoredAttachment) -> None:
        if record.thread_id:
            batch.add(Delete(_index_key(record.thread_id, record.id)))
        batch.schedule(TIDY_JOB, scope.subject(record.id), time.time() + TIDY_AFTER_SECONDS)
        super().stage_removal(batch, scope, record)

    async def delete(self, scope: Scope, record_id: str, if_match: str | None = None) -> StoredAttachment:
        record = await super().delete(scope, record_id, if_match)
        await tidy(scope, record_id)
        return record


ATTACHMENTS = Attachments("attachment", StoredAttachment, "attachments", Index("user_id"), Index("group_id"))


async def save_attachment(
    scope: Scope, *, thread_id: str | None, data: bytes, content_type: str, file_name: str, type: str
) -> Attachment:
    """For a file that a tool made. Its text is extracted when it is first read."""
    record = StoredAttachment(
        id=new_id("att"),
        thread_id=thread_id,
        type=type,
        content_type=content_type,
        file_name=file_name[-500:] or "file",
        size=len(data),
    )
    return await store(scope, record, data)


async def store(scope: Scope, record: StoredAttachment, data: bytes, text: str = "") -> StoredAttachment:
    """A job stands ready to remove the blobs until the record that points to them is committed."""
    intent = scope.batch()
    backstop = intent.schedule(TIDY_JOB, scope.subject(record.id), time.time() + TIDY_AFTER_SECONDS)
    await intent.commit()
    await write_blob(scope, record.id, "bytes", data)
    if text:
        await write_blob(scope, record.id, "text", text.encode())

    async def attempt() -> StoredAttachment:
        batch = scope.batch()
        batch.add(Delete(backstop.key))
        record.user_id, record.group_id = scope.principal.user_id, scope.principal.group_id
        if record.thread_id:
            thread = await THREADS.find(scope, record.thread_id)
            if thread is None:
                raise THREADS.missing(record.thread_id)
            record.user_id, record.group_id = thread.user_id, thread.group_id
            batch.add(
                Check(THREADS.key(scope, thread.id), thread.version), Put(_index_key(thread.id, record.id), b"{}")
            )
        stored = ATTACHMENTS.stage(batch, scope, record)
        await batch.commit()
        return stored

    try:
        return await until_settled(attempt)
    except (NotFound, Unauthorized):  # its thread or its user has just been erased
        await tidy(scope, record.id)
        raise


async def write_blob(scope: Scope, attachment_id: str, blob: Blob, data: bytes) -> None:
    await scope.platform.blobs.put(_blob_key(scope, attachment_id, blob), data)


async def read_blob(scope: Scope, attachment_id: str, blob: Blob) -> bytes:
    data = await scope.platform.blobs.get(_blob_key(scope, attachment_id, blob))
    if data is None:
        raise ATTACHMENTS.missing(attachment_id)
    return data


async def tidy(scope: Scope, attachment_id: str) -> None:
    """Removes the blobs of an attachment that is gone, or never came to be."""
    if not await ATTACHMENTS.find(scope, attachment_id):
        await scope.platform.blobs.delete(_blob_key(scope, attachment_id, "text"))
        await scope.platform.blobs.delete(_blob_key(scope, attachment_id, "bytes"))


async def thread_attachments(scope: Scope, thread_id: str, paging: Paging) -> Page[StoredAttachment]:
    async def rows() -> AsyncIterator[tuple[str, StoredAttachment]]:
        async for item in walk(scope.table, thread_partition(thread_id), prefix=INDEX_PREFIX, after=paging.position):
            if attachment := await ATTACHMENTS.find(scope, item.key.sort.removeprefix(INDEX_PREFIX)):
                yield item.key.sort, attachment

    return await take_page(rows(), paging)


async def copy_attachments(scope: Scope, thread_id: str, to_thread_id: str, until: datetime) -> dict[str, str]:
    """Copies those that were made before that time, and gives each copy's id by its original's."""
    new_ids = {}
    for file in (await thread_attachments(scope, thread_id, Paging())).items:
        if file.created_at < until:
            with suppress(NotFound):  # it has just been deleted
                data = await read_blob(scope, file.id, "bytes")
                text = await read_blob(scope, file.id, "text") if file.text_length else b""
                copy = file.model_copy(update={"id": new_id("att"), "thread_id": to_thread_id, "version": ABSENT})
                new_ids[file.id] = (await store(scope, copy, data, text.decode())).id
    return new_ids


async def erase_attachments(scope: Scope, thread_id: str) -> None:
    for attachment in (await thread_attachments(scope, thread_id, Paging())).items:
        with suppress(NotFound):
            await ATTACHMENTS.delete(scope, attachment.id)
