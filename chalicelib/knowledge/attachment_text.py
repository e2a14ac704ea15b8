"""An attachment's text: extracted once, and kept beside its bytes."""

import asyncio
from dataclasses import replace

from chalicelib.knowledge.extraction.files import Extraction, extract
from chalicelib.providers.gate import ModelGate
from chalicelib.providers.models import Models
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.anonymization import Anonymization
from chalicelib.resources.attachments import ATTACHMENTS, StoredAttachment, read_blob, write_blob
from chalicelib.resources.scope import Scope

LEFT_FOR_A_RUN = "An agent in this profile anonymises, so no model reads the file until a run of another agent gets it."


def with_extraction(
    attachment: StoredAttachment, extraction: Extraction, *, ocr_waits: bool = False
) -> StoredAttachment:
    if ocr_waits and extraction.needs_model:
        return attachment.model_copy(update={"extraction_error": LEFT_FOR_A_RUN})
    return attachment.model_copy(
        update={
            "text_length": len(extraction.text),
            "page_count": len(extraction.page_offsets) or None,
            "extraction_error": extraction.error,
            "needs_model": extraction.needs_model,
            "viewable_as": extraction.viewable_as,
        }
    )


async def gate_outside_a_run(models: Models, scope: Scope, thread_id: str | None) -> tuple[ModelGate, bool]:
    """The gate for reading a file, and whether OCR waits for a run: any agent may yet be given the file."""
    gate = await ModelGate.for_thread(models, scope, thread_id)
    waits = not gate.anonymization and any(agent.default_settings.anonymize for agent in await AGENTS.all(scope))
    return replace(gate, anonymize=Anonymization()) if waits else gate, waits


async def text_of(
    gate: ModelGate, attachment: StoredAttachment, *, try_again: bool = False, ocr_waits: bool = False
) -> tuple[StoredAttachment, str]:
    """Returns the updated attachment and its text. `try_again` repeats OCR that had no model, or failed."""
    scope = gate.scope
    if attachment.text_length is None or (try_again and attachment.needs_model):
        data = await read_blob(scope, attachment.id, "bytes")
        extraction = await extract(gate, data, attachment.content_type, attachment.file_name)
        if ocr_waits and extraction.needs_model:
            return with_extraction(attachment, extraction, ocr_waits=True), extraction.text
        if attachment.text_length is None or len(extraction.text) > attachment.text_length:
            await write_blob(scope, attachment.id, "text", extraction.text.encode())
            changed = await ATTACHMENTS.update(scope, attachment.id, lambda old: with_extraction(old, extraction))
            return changed, extraction.text
    stored = await read_blob(scope, attachment.id, "text") if attachment.text_length else b""
    return attachment, await asyncio.to_thread(stored.decode)
