"""Tools that read a thread's files."""

from pydantic import BaseModel, Field, JsonValue

from chalicelib.knowledge.attachment_text import text_of
from chalicelib.knowledge.extraction.vision import NO_VISION, look, vision_model
from chalicelib.knowledge.formats.media_types import PICTURES, signature_type
from chalicelib.providers.messages import Media
from chalicelib.resources.attachments import ATTACHMENTS, StoredAttachment, passed_key, read_blob
from chalicelib.tools.decorator import tool
from chalicelib.tools.tool import ToolContext, ToolError
from chalicelib.tools.windows import WindowInput, window

SECONDS = 200
"""Enough for extraction and OCR to reach their own limits, and name them."""


class Reading(WindowInput):
    attachment_id: str = Field(alias="attachment_id")


class Question(BaseModel):
    attachment_id: str
    prompt: str = Field("Describe this image.", min_length=1, description="What to find out about the image.")


async def _readable(context: ToolContext, attachment_id: str) -> StoredAttachment:
    """Another thread's file looks the same as one that does not exist."""
    file = await ATTACHMENTS.get(context.scope, attachment_id)
    if context.thread_id in (None, file.thread_id) or file.id in context.attachment_ids:
        return file
    if context.thread_id and await context.scope.table.get(passed_key(context.thread_id, file.id)):
        return file
    raise ATTACHMENTS.missing(attachment_id)


@tool(
    repeatable=True,
    contained=True,
    timeout_seconds=SECONDS,
    category="files",
    input_model=Reading,
    input_schema=Reading.model_json_schema(),
)
async def read_attachment(context: ToolContext, given: Reading) -> JsonValue:
    """Reads the text of an attached file, a window at a time."""
    file = await _readable(context, given.attachment_id)
    file, text = await text_of(context.models, file, try_again=not given.offset)
    if not text:
        raise ToolError(f"{file.file_name} has no text. {file.extraction_error}")
    warning = {"warning": file.extraction_error} if file.extraction_error else {}
    return {**window(text, given.offset, given.length, context.anonymize), **warning}


@tool(
    repeatable=True,
    contained=True,
    timeout_seconds=SECONDS,
    category="files",
    input_model=Question,
    input_schema=Question.model_json_schema(),
)
async def image_analysis(context: ToolContext, given: Question) -> JsonValue:
    """Answers a question about an attached image."""
    file = await _readable(context, given.attachment_id)
    data = await read_blob(context.scope, file.id, "bytes")
    media_type = signature_type(data) or ""
    if media_type not in PICTURES:
        raise ToolError(f"{file.file_name} is not a PNG, JPEG, GIF or WebP image. Use read_attachment for its text.")
    agent, gate = context.agent, context.models
    model = await vision_model(gate, agent.default_settings.model if agent else None)
    if model is None:
        raise ToolError(NO_VISION)
    picture = Media(content_type=media_type, data=data, file_name=file.file_name)
    reply = await look(gate, model, picture, given.prompt)
    warning = {"warning": "The analysis was cut off at the model's output limit."} if reply.stop == "length" else {}
    return {"analysis": reply.message.text, "model": reply.model, **warning}
