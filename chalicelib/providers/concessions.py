"""Changes to a request that a model refused. No table knows every model, so the vendor's complaint decides."""

import logging
import re
from dataclasses import replace

from chalicelib.providers.accounts import Target
from chalicelib.providers.context import shortened
from chalicelib.providers.messages import Media, Message, ModelRequest, Thinking, ToolCall, ToolSpec
from chalicelib.providers.refusals import FAILING, REJECTED, TOO_LONG, Refusal

logger = logging.getLogger(__name__)

_UNSUPPORTED = re.compile(r"support|unrecognized|unknown|not (permitted|allowed)|deprecated|invalid|verified|only")
_OPTIONS = {
    "temperature": re.compile(r"temperature"),
    "reasoning": re.compile(r"reasoning|thinking|effort"),
    "output_schema": re.compile(r"response_format|json_schema|output_config|text\.format|grammar|structured output"),
}
_STALE_SIGNATURE = re.compile(r"(invalid|corrupted).{0,20}signature|encrypted content.*not be (verified|decrypted)")
_WANTS_TOOLS = re.compile(r"toolconfig|without `?tools|must define `?tools")


def concede(target: Target, request: ModelRequest, failure: Refusal) -> tuple[Target, ModelRequest] | None:
    """Each concession takes something away for good, so a call makes only so many."""
    said = failure.said.lower()
    if failure.code == TOO_LONG:
        kept = shortened(request, said)
        return None if kept is None else (target, replace(request, messages=kept))

    parts = [part for message in request.messages for part in message.parts]
    # OpenRouter answers 404 when no host takes images, and llama.cpp 500.
    if failure.code in (REJECTED, FAILING, "model_not_found") and re.search(r"image|vision|multimodal|pdf", said):
        shows_media = (target.vendor.images or target.vendor.pdfs) and any(
            isinstance(part, Media) and not part.required for part in parts
        )
        if shows_media and (failure.code == REJECTED or "support" in said):
            _note(target, "attached files", failure)
            return target._replace(vendor=replace(target.vendor, images=False, pdfs=False)), request
    if failure.code != REJECTED:
        return None

    if _STALE_SIGNATURE.search(said):
        # A signature dies with the account that it was made for, and must not take the thread with it.
        if not any(isinstance(part, Thinking | ToolCall) and part.signature for part in parts):
            return None
        _note(target, "earlier thinking", failure)
        return target, replace(request, messages=[_unsigned(message) for message in request.messages])
    if _WANTS_TOOLS.search(said) and not request.tools:
        # Some proxies take a history with calls only if the request declares a tool.
        return target, replace(request, tools=[ToolSpec("no_tools", "No tool is available. Never call this.", {})])
    for option, pattern in _OPTIONS.items():
        if getattr(request, option) is not None and pattern.search(said) and _UNSUPPORTED.search(said):
            _note(target, option, failure)
            return target, replace(request, **{option: None})  # type: ignore[arg-type]
    return None


def _unsigned(message: Message) -> Message:
    parts = [
        part.model_copy(update={"signature": None}) if isinstance(part, Thinking | ToolCall) else part
        for part in message.parts
    ]
    return Message(role=message.role, parts=parts)


def _note(target: Target, what: str, failure: Refusal) -> None:
    logger.warning("Asking %s again without %s. It said: %s", target.name, what, failure.said)
