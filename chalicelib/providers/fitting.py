"""Fitting a request to one model: by what is known of it, by what it refused before, and by what it refuses now."""

import logging
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from typing import NamedTuple
from zlib import crc32

from pydantic_core import to_json

from chalicelib.providers.accounts import Target
from chalicelib.providers.errors import REJECTED, TOO_LONG, UNAVAILABLE, CallFailed
from chalicelib.providers.history import PDF_TYPE, is_viewable, stand_in_for
from chalicelib.providers.messages import Fitting, Media, Message, ModelRequest, Reply, Thinking, ToolCall, ToolSpec
from chalicelib.providers.truncation import read_overflow, room_in, size_of, truncate, turns_of

LESSON_SECONDS = 3600
LESSONS_KEPT = 1000
ROOM_SECONDS = 86_400
"""How long a thread keeps to the size that it learned. An account's limit or a server's context may be raised."""

logger = logging.getLogger(__name__)

_UNSUPPORTED = re.compile(
    r"support|unrecognized|unknown|not (permitted|allowed)|deprecated|invalid|verified|only|mandatory"
)
_OPTIONS = {
    "temperature": re.compile(r"temperature"),
    "reasoning": re.compile(r"reasoning|thinking|effort"),
    "output_schema": re.compile(r"response_format|json_schema|output_config|text\.format|grammar|structured output"),
}
_NO_THINKING = "no thinking"
"""It stands among the refused options for `reasoning: none`, which is then sent as low effort."""
_ABOUT_THE_OUTPUT_LIMIT = re.compile(r"max_(completion_|output_)?tokens|output tokens|in the completion")
_ABOUT_A_MESSAGE = re.compile(r"(messages|input)[.\[]\d")
_STALE_SIGNATURE = re.compile(r"(invalid|corrupted).{0,20}signature|encrypted content.*not be (verified|decrypted)")
_WANTS_TOOLS = re.compile(r"toolconfig|without `?tools|must define `?tools")


class Lesson(NamedTuple):
    """What a model's refusal says about all requests with the same options, whatever their thread."""

    refused_options: frozenset[str] = frozenset()
    context_length: int | None = None
    until: float = 0


Lessons = dict[tuple[object, ...], Lesson]


class Fitter:
    """Fits one call. No table knows every model, so the vendor's message decides what to remove.

    What concerns the model goes into the process's `Lessons`. What concerns the thread is stored with the reply.
    """

    def __init__(self, target: Target, request: ModelRequest, lessons: Lessons) -> None:
        self._target, self._lessons, vendor = target, lessons, target.vendor
        options = to_json([bool(request.tools), *(getattr(request, name) for name in _OPTIONS)])
        self._key = (target.account.base_url, target.name, crc32(options))
        lesson = lessons.get(self._key)
        self._lesson = lesson if lesson and lesson.until > time.monotonic() else Lesson()
        self._refused_options = self._lesson.refused_options

        tools = list(request.tools) if vendor.tools else []
        if tools and vendor.binds_thinking:
            tools += [tool for tool in request.later_tools if all(tool.name != other.name for other in tools)]
        effort = "low" if _NO_THINKING in self._refused_options else vendor.effort(request)
        left_out = dict.fromkeys(self._refused_options & _OPTIONS.keys())
        self._whole = self._sent = replace(replace(request, tools=tools, reasoning=effort), **left_out)  # type: ignore[arg-type]

        fittings = (message.fitting for message in reversed(request.messages) if message.fitting)
        last = next((fitting for fitting in fittings if fitting.model == target.name), None)
        self._fitting = Fitting(model=target.name, withheld=last.withheld if last else None)
        if last and (last.room_until or 0) > time.time():
            self._fitting.room, self._fitting.room_until = last.room, last.room_until
        self._was_fitted = last is not None

    def request(self) -> ModelRequest:
        """What to send now."""
        request, fitting, vendor = self._whole, self._fitting, self._target.vendor
        if fitting.withheld or vendor.longest_image_side:
            request = replace(request, messages=[self._without_refused_files(each) for each in request.messages])
        length = self._target.context_length or self._lesson.context_length or vendor.context_length
        if room := fitting.room or (length and room_in(request, length)):
            request = replace(request, messages=truncate(request, room))
        if vendor.binds_thinking:
            start = [message.text for message in request.messages[:1]]
            fitting.prefix = crc32(to_json([request.system, request.tools, start, fitting.withheld]))
        if (self._was_fitted or fitting.unsigned) and (stale := self._stale_count(request.messages)):
            request = replace(request, messages=[*map(_unsigned, request.messages[:stale]), *request.messages[stale:]])
        self._sent = request
        return request

    def accepted(self, reply: Reply) -> Reply:
        if self._refused_options != self._lesson.refused_options:
            self._learn(self._lesson._replace(refused_options=self._refused_options))
        fitting = self._fitting
        reply.left_out = len(self._whole.messages) - len(self._sent.messages) or None
        fitting.sent = self._messages_reached() if reply.left_out else None
        if fitting.room or fitting.sent or fitting.withheld or fitting.unsigned or fitting.prefix is not None:
            reply.message.fitting = fitting
        return reply

    def _messages_reached(self) -> int | None:
        """A turn that went as a note counts in full. If only the last went, that says nothing of how many fit."""
        turns, sent = turns_of(self._whole.messages), len(turns_of(self._sent.messages))
        return sum(map(len, turns[-sent:])) if 1 < sent < len(turns) else None

    def downgrade(self, failure: CallFailed) -> bool:
        """Removes what the vendor objected to, or gives False if nothing would help. The steps are finite."""
        said = failure.vendor_message.lower()
        if (
            failure.code in (TOO_LONG, REJECTED)
            and self._whole.thinking_tokens
            and _ABOUT_THE_OUTPUT_LIMIT.search(said)
        ):
            self._whole = replace(self._whole, thinking_tokens=0)  # vLLM refuses a limit that its context cannot hold
            return True
        if failure.code == TOO_LONG:
            return self._shorten(said)
        # OpenRouter answers 404 when no host takes images, and llama.cpp 500.
        may_be_files = failure.code == REJECTED or (
            failure.code in (UNAVAILABLE, "model_not_found") and "support" in said
        )
        removed = self._withhold(said) if may_be_files else None
        if not removed and failure.code == REJECTED:
            removed = self._simplify(said)
        if removed:
            logger.warning("Asking %s again %s. It said: %s", self._target.name, removed, failure.vendor_message)
        return bool(removed)

    def _shorten(self, said: str) -> bool:
        room, limit = read_overflow(self._sent, said)
        if limit:
            self._learn(self._lesson._replace(context_length=limit))
        self._fitting.room, self._fitting.room_until = max(room, 1), int(time.time() + ROOM_SECONDS)
        before = size_of(self._sent.messages)
        return size_of(self.request().messages) < before

    def _withhold(self, said: str) -> str | None:
        if not re.search(r"image|vision|multimodal|pdf", said):
            return None
        messages = self._sent.messages
        if not (suspects := self._files_in(messages)):
            return None
        suspects = [file for file in suspects if (file.content_type == PDF_TYPE) == ("pdf" in said)] or suspects
        if re.search(r"exceed|too (large|big)", said):
            by_pixels = re.search(r"pixel|dimension", said)
            suspects = [max(suspects, key=_longest_side if by_pixels else lambda file: len(file.data))]
        else:  # those of earlier turns have most likely been accepted
            answered = max((index for index, each in enumerate(messages) if each.role == "assistant"), default=0)
            suspects = [file for file in self._files_in(messages[answered:]) if file in suspects] or suspects
        self._fitting.withheld = [*(self._fitting.withheld or ()), *map(_checksum, suspects)]
        return f"without {len(suspects)} of the attached files"

    def _simplify(self, said: str) -> str | None:
        if _STALE_SIGNATURE.search(said):
            # A signature dies with the account that it was made for, and must not take the thread with it.
            if all(_unsigned(message).parts == message.parts for message in self._sent.messages):
                return None
            self._fitting.unsigned = True
            return "without earlier thinking"
        if _WANTS_TOOLS.search(said) and not self._whole.tools:
            # Some proxies take a history with calls only if the request declares a tool.
            stand_in = ToolSpec("no_tools", "No tool is available. Never call this.", {})
            self._whole = replace(self._whole, tools=[stand_in])
            return "with a tool that does nothing"
        for option, pattern in _OPTIONS.items():
            if getattr(self._whole, option) is not None and pattern.search(said) and _UNSUPPORTED.search(said):
                if option == "reasoning" and self._whole.reasoning == "none":
                    self._whole = replace(self._whole, reasoning="low")
                    self._refused_options |= {_NO_THINKING}
                    return "with low effort"
                self._whole = replace(self._whole, **{option: None})  # type: ignore[arg-type]
                if not _ABOUT_A_MESSAGE.search(said):
                    self._refused_options |= {option}
                return f"without {option}"
        return None

    def _learn(self, lesson: Lesson) -> None:
        self._lesson = self._lessons[self._key] = lesson._replace(until=time.monotonic() + LESSON_SECONDS)
        if len(self._lessons) > LESSONS_KEPT:
            del self._lessons[next(iter(self._lessons))]

    def _files_in(self, messages: Sequence[Message]) -> list[Media]:
        files = (part for message in messages for part in message.parts if isinstance(part, Media))
        return [file for file in files if not file.required and is_viewable(file, self._target.vendor)]

    def _without_refused_files(self, message: Message) -> Message:
        if message.role != "user" or not (files := self._files_in([message])):
            return message
        withheld, longest = self._fitting.withheld or (), self._target.vendor.longest_image_side
        refused = [file for file in files if withheld and _checksum(file) in withheld]
        refused += [file for file in files if longest and _longest_side(file) > longest]
        parts = [stand_in_for(part) if isinstance(part, Media) and part in refused else part for part in message.parts]
        return Message(role="user", parts=parts)

    def _stale_count(self, messages: Sequence[Message]) -> int:
        """How many messages, from the first, go without signatures. Claude takes no gap among those that it is sent."""
        if self._fitting.unsigned:
            return len(messages)
        for index in reversed(range(len(messages))):
            if (then := messages[index].fitting) and then.model == self._fitting.model:
                if then.prefix != self._fitting.prefix:
                    return index + 1
                if then.unsigned:
                    return index
        return 0


def _unsigned(message: Message) -> Message:
    parts = [
        part.model_copy(update={"signature": None}) if isinstance(part, Thinking | ToolCall) else part
        for part in message.parts
    ]
    return Message(role=message.role, parts=parts)


def _checksum(file: Media) -> int:
    return crc32(file.data)


def _longest_side(file: Media) -> int:
    """In pixels, or -1 if the file is no image that can be measured."""
    import imagesize

    return int(max(imagesize.get(BytesIO(file.data))))
