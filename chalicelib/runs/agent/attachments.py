"""How the files that messages carry reach a model. A stored message holds only their ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from chalicelib.knowledge.attachment_text import text_of
from chalicelib.knowledge.formats.media_types import PDF, PICTURES, signature_type
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import Put
from chalicelib.providers.excerpts import cut
from chalicelib.providers.info import Capabilities
from chalicelib.providers.messages import Media, Message, Part, Text
from chalicelib.providers.truncation import size_of
from chalicelib.providers.vendors import BUILTIN
from chalicelib.resources.attachments import ATTACHMENTS, PASSED_PREFIX, StoredAttachment, passed_key, read_blob
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import thread_partition
from chalicelib.runs.agent.worker_size import SMALL_HISTORY, require_large_worker
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.messages import HistoryMessage
from chalicelib.runs.runtime import PromptNote

WINDOW, SMALL_WINDOW = 32_000, 4_000
"""Characters of attached text in one message, and the same for the built-in model."""
# The tightest among the vendors: Gemini takes a request of 20 MB, with files in base64. Anthropic takes 100 pages,
# and only small images once there are more than 20.
MEDIA_BYTES, MEDIA_PAGES, MEDIA_FILES = 14 * 2**20, 100, 20


@dataclass
class _Room:
    """For files as they are, in one request."""

    model: Capabilities
    size: int = MEDIA_BYTES
    pages: int = MEDIA_PAGES
    files: int = MEDIA_FILES

    def take(self, file: StoredAttachment) -> bool:
        is_picture, pages = file.viewable_as in PICTURES, file.page_count or 1
        is_taken = (
            self.model.supports_vision if is_picture else self.model.supports_pdf_file and file.viewable_as == PDF
        )
        if not is_taken or not self.files or file.size > self.size or pages > self.pages:
            return False
        self.size, self.pages, self.files = self.size - file.size, self.pages - pages, self.files - 1
        return True


async def check_attachments(scope: Scope, ids: Sequence[str] | None) -> None:
    for attachment_id in ids or ():
        await ATTACHMENTS.get(scope, attachment_id)


async def with_attachments(context: RunContext, history: Sequence[HistoryMessage], model: str) -> list[Message]:
    """The messages with their attachments, in the form that this model takes."""
    messages = [each.for_model() for each in history]
    carrying = [(index, each.attachments) for index, each in enumerate(history) if each.attachments]
    if context.runtime.is_small and (carrying or size_of(messages) > SMALL_HISTORY):
        await require_large_worker(context)
    if carrying:
        passed = context.spec.input.attachments or ()
        context.journal.staged.add(
            *(Put(passed_key(context.run.thread_id, attachment_id), b"{}") for attachment_id in passed)
        )
        room = _Room(await context.runtime.models.capabilities(model))
        window = SMALL_WINDOW if model.partition("/")[0] == BUILTIN else WINDOW
        for index, ids in reversed(carrying):  # the newest files are the last to be reduced to their text
            messages[index] = Message(
                role="user", parts=[*await _parts(context, ids, room, window), *messages[index].parts]
            )
    return messages


async def offer_reading(context: RunContext) -> PromptNote | None:
    """Switches `read_attachment` on where some text may not fit its window."""
    ids = set(context.spec.input.attachments or ())
    if context.run.turn:
        passed = await context.scope.table.query(thread_partition(context.run.thread_id), prefix=PASSED_PREFIX)
        ids |= {item.key.sort.removeprefix(PASSED_PREFIX) for item in passed}
    files = [file for attachment_id in ids if (file := await ATTACHMENTS.find(context.scope, attachment_id))]
    unread = any(file.text_length is None and file.content_type not in PICTURES for file in files)
    may_be_cut = unread or sum(file.text_length or 0 for file in files) > SMALL_WINDOW
    return PromptNote(tools=("read_attachment",)) if may_be_cut else None


async def _parts(context: RunContext, ids: Sequence[str], room: _Room, window: int) -> list[Part]:
    parts: dict[str, list[Part]] = {
        attachment_id: [Text(text=f"[The attachment {attachment_id} has been deleted.]\n\n")] for attachment_id in ids
    }
    files = [file for attachment_id in parts if (file := await ATTACHMENTS.find(context.scope, attachment_id))]
    files.sort(key=lambda file: file.text_length or 0)  # what short ones leave of the window goes to the long ones
    for place, found in enumerate(files):
        try:
            file, text = await _prepared(context, found, room.model)
            data = await read_blob(context.scope, file.id, "bytes") if room.take(file) else None
        except NotFound:
            continue
        _, end = cut(text, 0, window // (len(files) - place), context.spec.anonymization)
        shown = text[:end]
        window = max(window - len(shown), 0)
        body = _body(file, shown)
        if data and file.viewable_as:
            media = Media(content_type=file.viewable_as, data=data, file_name=file.file_name, stand_in=body)
            parts[file.id] = [Text(text=_opening(file)), media, Text(text="\n</attachment>\n\n")]
        else:
            parts[file.id] = [Text(text=f"{_opening(file)}{body}\n</attachment>\n\n")]
    return [part for of_one in parts.values() for part in of_one]


async def _prepared(context: RunContext, file: StoredAttachment, model: Capabilities) -> tuple[StoredAttachment, str]:
    """A picture that has not been read yet needs no OCR for a model that can see it."""
    if file.text_length is None and model.supports_vision:
        true_type = signature_type(await read_blob(context.scope, file.id, "bytes"))
        if true_type in PICTURES:
            return file.model_copy(update={"viewable_as": true_type}), ""
    return await text_of(context.gate, file)


def _opening(file: StoredAttachment) -> str:
    described = {"id": file.id, "name": file.file_name, "type": file.content_type, "description": file.description}
    return f"<attachment {' '.join(f'{name}={_quoted(value)}' for name, value in described.items() if value)}>\n"


def _quoted(value: str) -> str:
    return '"' + escape(value, quote=False).replace('"', "&quot;") + '"'


def _body(file: StoredAttachment, shown: str) -> str:
    lines = [shown.replace("</attachment", "&lt;/attachment")] if shown else []
    if len(shown) < (file.text_length or 0):
        lines.append(
            f"[These are the first {len(shown)} of {file.text_length} characters. "
            f"To read on, call read_attachment with attachment_id {file.id} and offset {len(shown)}.]"
        )
    if file.extraction_error:
        lines.append(f"[{file.extraction_error}]")
    return "\n".join(lines) or "[This file cannot be shown here. Its text may be read with read_attachment.]"
