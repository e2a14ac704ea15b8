"""An attachment's text: extracted once, and kept beside its bytes."""

import asyncio

from chalicelib.knowledge.extraction.files import Extraction, extract
from chalicelib.providers.gate import ModelGate
from chalicelib.resources.attachments import ATTACHMENTS, StoredAttachment, read_blob, write_blob


def with_extraction(attachment: StoredAttachment, extraction: Extraction) -> StoredAttachment:
    return attachment.model_copy(
        update={
            "text_length": len(extraction.text),
            "page_count": len(extraction.page_offsets) or None,
            "extraction_error": extraction.error,
            "needs_model": extraction.needs_model,
            "viewable_as": extraction.viewable_as,
        }
    )


async def text_of(
    gate: ModelGate, attachment: StoredAttachment, *, try_again: bool = False
) -> tuple[StoredAttachment, str]:
    """Returns the updated attachment and its text. `try_again` repeats OCR that had no model, or failed."""
    scope = gate.scope
    if attachment.text_length is None or (try_again and attachment.needs_model):
        data = await read_blob(scope, attachment.id, "bytes")
        extraction = await extract(gate, data, attachment.content_type, attachment.file_name)
        if attachment.text_length is None or len(extraction.text) > attachment.text_length:
            await write_blob(scope, attachment.id, "text", extraction.text.encode())
            changed = await ATTACHMENTS.update(scope, attachment.id, lambda old: with_extraction(old, extraction))
            return changed, extraction.text
    stored = await read_blob(scope, attachment.id, "text") if attachment.text_length else b""
    return attachment, await asyncio.to_thread(stored.decode)
