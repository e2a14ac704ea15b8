"""What follows a failed attempt: the same request after a pause, or at once a simpler one."""

import asyncio
import logging
import random
import re
from collections.abc import Mapping
from dataclasses import replace

from pydantic import BaseModel, Field, ValidationError

from chalicelib.providers.accounts import NOT_CONFIGURED, Target
from chalicelib.providers.errors import REJECTED, RETRYABLE, STALLED, TOO_LONG, UNAVAILABLE, CallFailed
from chalicelib.providers.history import truncate_after_overflow
from chalicelib.providers.messages import Media, Message, ModelError, ModelRequest, Thinking, ToolCall, ToolSpec

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30


logger = logging.getLogger(__name__)

_UNSUPPORTED = re.compile(r"support|unrecognized|unknown|not (permitted|allowed)|deprecated|invalid|verified|only")
_OPTIONS = {
    "temperature": re.compile(r"temperature"),
    "reasoning": re.compile(r"reasoning|thinking|effort"),
    "output_schema": re.compile(r"response_format|json_schema|output_config|text\.format|grammar|structured output"),
}
_STALE_SIGNATURE = re.compile(r"(invalid|corrupted).{0,20}signature|encrypted content.*not be (verified|decrypted)")
_WANTS_TOOLS = re.compile(r"toolconfig|without `?tools|must define `?tools")


class RetryPolicy(BaseModel, defer_build=True):
    """How often to ask a provider again, and how long to wait for it."""

    retries: int = Field(default=3, ge=0, le=20, alias="SKERRY_MODEL_RETRIES")
    stall_seconds: float = Field(default=300, gt=0, le=86_400, alias="SKERRY_MODEL_STALL_SECONDS")

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> "RetryPolicy":
        try:
            return cls.model_validate({name: value for name, value in environ.items() if value})
        except ValidationError as error:
            problem = error.errors()[0]
            raise ModelError(f"{problem['loc'][0]}: {problem['msg']}.", code=NOT_CONFIGURED) from None


class Backoff:
    """Counts the retries of one call, and pauses before each."""

    def __init__(self, policy: RetryPolicy) -> None:
        self._allowed = policy.retries
        self._taken = 0
        self._stalled = False

    async def pause_or_raise(self, failure: CallFailed) -> None:
        # A stall has already cost minutes, so it is retried once.
        if failure.code not in RETRYABLE or self._taken >= self._allowed or (failure.code == STALLED and self._stalled):
            raise failure
        if (failure.retry_after or 0) > LONGEST_PAUSE_SECONDS:
            raise ModelError(f"{failure} It asks for a pause of {failure.retry_after:.0f} seconds.", code=failure.code)
        usual = min(FIRST_PAUSE_SECONDS * 2**self._taken, LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1)
        self._taken += 1
        self._stalled |= failure.code == STALLED
        await asyncio.sleep(usual if failure.retry_after is None else failure.retry_after)


def downgrade(target: Target, request: ModelRequest, failure: CallFailed) -> tuple[Target, ModelRequest] | None:
    """Removes from the request what the vendor objected to, or gives None if nothing would help.

    No table knows every model, so the vendor's message decides. Each step removes something, so the steps are finite.
    """
    said = failure.vendor_message.lower()
    if failure.code == TOO_LONG:
        kept = truncate_after_overflow(request, said)
        return None if kept is None else (target, replace(request, messages=kept))

    parts = [part for message in request.messages for part in message.parts]
    # OpenRouter answers 404 when no host takes images, and llama.cpp 500.
    if failure.code in (REJECTED, UNAVAILABLE, "model_not_found") and re.search(r"image|vision|multimodal|pdf", said):
        shows_media = (target.vendor.images or target.vendor.pdfs) and any(
            isinstance(part, Media) and not part.required for part in parts
        )
        if shows_media and (failure.code == REJECTED or "support" in said):
            _log_downgrade(target, "attached files", failure)
            return target._replace(vendor=replace(target.vendor, images=False, pdfs=False)), request
    if failure.code != REJECTED:
        return None

    if _STALE_SIGNATURE.search(said):
        # A signature dies with the account that it was made for, and must not take the thread with it.
        if not any(isinstance(part, Thinking | ToolCall) and part.signature for part in parts):
            return None
        _log_downgrade(target, "earlier thinking", failure)
        return target, replace(request, messages=[_unsigned(message) for message in request.messages])
    if _WANTS_TOOLS.search(said) and not request.tools:
        # Some proxies take a history with calls only if the request declares a tool.
        return target, replace(request, tools=[ToolSpec("no_tools", "No tool is available. Never call this.", {})])
    for option, pattern in _OPTIONS.items():
        if getattr(request, option) is not None and pattern.search(said) and _UNSUPPORTED.search(said):
            _log_downgrade(target, option, failure)
            return target, replace(request, **{option: None})  # type: ignore[arg-type]
    return None


def _unsigned(message: Message) -> Message:
    parts = [
        part.model_copy(update={"signature": None}) if isinstance(part, Thinking | ToolCall) else part
        for part in message.parts
    ]
    return Message(role=message.role, parts=parts)


def _log_downgrade(target: Target, what: str, failure: CallFailed) -> None:
    logger.warning("Asking %s again without %s. It said: %s", target.name, what, failure.vendor_message)
