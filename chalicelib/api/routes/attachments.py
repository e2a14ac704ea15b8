"""Files on threads."""

from chalice.app import Response
from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.downloads import download
from chalicelib.api.routing import Routes
from chalicelib.knowledge.attachment_text import gate_outside_a_run, text_of, with_extraction
from chalicelib.knowledge.extraction.files import extract, refuse_oversized
from chalicelib.knowledge.formats.media_types import served_type
from chalicelib.providers.gate import ModelGate
from chalicelib.resources.attachments import (
    ATTACHMENTS,
    Attachment,
    AttachmentFields,
    StoredAttachment,
    read_blob,
    store,
    thread_attachments,
)
from chalicelib.resources.base import Name, new_id
from chalicelib.resources.paging import Page
from chalicelib.resources.patch import Patch
from chalicelib.resources.repository import OwnedQuery
from chalicelib.resources.threads import THREADS, ContentsQuery, get_readable
from chalicelib.resources.uploads import ContentType, FileSource, discard_source, read_source

routes = Routes(__name__)


class NewAttachment(AttachmentFields, FileSource):
    thread_id: str
    type: Name = "user_upload"
    content_type: ContentType | None = Field(None, description="By default the data URL's, or told from the file.")


class WholeAttachment(Attachment):
    extracted_content: str | None = Field(None, description="The file as Markdown or plain text, or its OCR text.")


@routes.post("/v1/attachments", needs="threads:write", envelope="attachment", status=201, streams=True, audited=False)
async def create_attachment(call: Call, body: NewAttachment) -> Attachment:
    """Attach a file to a thread, and extract its text."""
    await THREADS.get(call.scope, body.thread_id)
    data, source_type = await read_source(call.scope, body)
    await refuse_oversized(call.scope, data)
    content_type = served_type(data, [body.content_type, source_type], body.file_name)
    gate, waits = await gate_outside_a_run(call.runtime.models, call.scope, body.thread_id)
    extraction = await extract(gate, data, content_type, body.file_name)
    record = StoredAttachment(
        id=new_id("att"),
        thread_id=body.thread_id,
        type=body.type,
        file_name=body.file_name,
        description=body.description,
        content_type=content_type,
        size=len(data),
    )
    stored = await store(call.scope, with_extraction(record, extraction, ocr_waits=waits), data, extraction.text)
    await discard_source(call.scope, body)
    return stored


@routes.get("/v1/attachments", needs="threads:read", envelope="attachments")
async def list_attachments(call: Call, query: OwnedQuery) -> Page[Attachment]:
    """List the profile's attachments, oldest first, without their text."""
    return await ATTACHMENTS.page(call.scope, query)


@routes.get("/v1/threads/{id}/attachments", needs="threads:read", envelope="attachments")
async def list_thread_attachments(call: Call, id: str, query: ContentsQuery) -> Page[Attachment]:
    """List a thread's attachments, oldest first, without their text."""
    await get_readable(call.scope, id, query)
    return await thread_attachments(call.scope, id, query)


@routes.get("/v1/attachments/{id}", needs="threads:read", envelope="attachment", streams=True)
async def get_attachment(call: Call, id: str) -> WholeAttachment:
    """One attachment with its extracted text."""
    attachment = await ATTACHMENTS.get(call.scope, id)
    gate, waits = ModelGate(call.runtime.models, call.scope), False
    if attachment.text_length is None:
        gate, waits = await gate_outside_a_run(call.runtime.models, call.scope, attachment.thread_id)
    attachment, text = await text_of(gate, attachment, ocr_waits=waits)
    return WholeAttachment(**dict(attachment), extracted_content=text or None)


@routes.get("/v1/attachments/{id}/content", needs="threads:read", replies={200: ("*/*",)}, streams=True)
async def download_attachment(call: Call, id: str) -> Response:
    """An attachment's bytes."""
    attachment = await ATTACHMENTS.get(call.scope, id)
    return download(await read_blob(call.scope, id, "bytes"), attachment.content_type, attachment.file_name)


@routes.patch("/v1/attachments/{id}", needs="threads:write", envelope="attachment")
async def patch_attachment(call: Call, id: str, body: Patch[AttachmentFields]) -> Attachment:
    """Rename an attachment, or change its description."""
    return await ATTACHMENTS.update(call.scope, id, body.apply, call.if_match)


@routes.delete("/v1/attachments/{id}", needs="threads:write")
async def delete_attachment(call: Call, id: str) -> None:
    """Delete an attachment with its bytes. Messages that carried it stay."""
    await ATTACHMENTS.delete(call.scope, id, call.if_match)
