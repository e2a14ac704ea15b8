"""A stored thread as a model is sent it: repaired so that a vendor accepts it."""

from collections.abc import Sequence
from typing import NamedTuple

from chalicelib.providers.messages import Media, Message, Part, Text, Thinking, ToolCall, ToolResult
from chalicelib.providers.names import wire_call_id, wire_tool_name
from chalicelib.providers.vendor import Vendor
from chalicelib.resources.base import read_json

IMAGE_TYPES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})
PDF_TYPE = "application/pdf"
NO_RESULT = "This call has no result: it was interrupted, and its outcome is unknown."


class UserTurn(NamedTuple):
    parts: list[Text | Media]


class ModelTurn(NamedTuple):
    """`results` answers the calls in `parts`, one each and in their order."""

    parts: list[Text | Thinking | ToolCall]
    results: list[ToolResult]


Turn = UserTurn | ModelTurn


def repair(messages: Sequence[Message], vendor: Vendor, signer: str | None) -> list[Turn]:
    """The result starts with the user, ends with the user or with results, and holds only `signer`'s signatures."""
    turns: list[Turn] = []
    call_ids: set[str] = set()
    unanswered: dict[str, tuple[list[ToolResult], int]] = {}
    for message in messages:
        if message.role == "tool":
            for part in message.parts:
                if isinstance(part, ToolResult) and part.call_id in unanswered:
                    results, index = unanswered.pop(part.call_id)
                    results[index] = _answer(results[index].call_id, part)
        elif message.role == "user":
            parts = [shown for part in message.parts if (shown := _shown(part, vendor))]
            if turns and isinstance(turns[-1], UserTurn):
                turns[-1].parts.extend(parts)
            else:
                turns.append(UserTurn(parts))
        elif turn := _model_turn(message, signer, call_ids, unanswered):
            if not turns:
                turns.append(UserTurn([]))
            if isinstance(turns[-1], ModelTurn) and not turns[-1].results:
                turns.append(UserTurn([Text(text="Continue.")]))
            turns.append(turn)

    if not turns or (isinstance(turns[-1], ModelTurn) and not turns[-1].results):
        turns.append(UserTurn([Text(text="Continue.")]))
    return [turn if turn.parts else UserTurn([Text(text="(empty message)")]) for turn in turns]


def _shown(part: Part, vendor: Vendor) -> Text | Media | None:
    if isinstance(part, Text):
        return part if part.text.strip() else None
    if not isinstance(part, Media):
        return None
    return part if is_viewable(part, vendor) else stand_in_for(part)


def is_viewable(file: Media, vendor: Vendor) -> bool:
    return (vendor.images and file.content_type in IMAGE_TYPES) or (vendor.pdfs and file.content_type == PDF_TYPE)


def stand_in_for(file: Media) -> Text:
    return Text(
        text=file.stand_in
        or f"[The file {file.file_name} ({file.content_type}) is attached, but this model cannot view it.]"
    )


def _model_turn(
    message: Message, signer: str | None, call_ids: set[str], unanswered: dict[str, tuple[list[ToolResult], int]]
) -> ModelTurn | None:
    turn = ModelTurn([], [])
    signed = says_something = False
    for part in message.parts:
        if isinstance(part, Text):
            if part.text.strip():
                turn.parts.append(part)
                says_something = True
        elif isinstance(part, Thinking):
            if part.signature and part.signature.model == signer:
                turn.parts.append(Thinking(text=part.written, signature=part.signature) if part.written else part)
                signed = True
        elif isinstance(part, ToolCall):
            signature = part.signature if part.signature and part.signature.model == signer else None
            call = ToolCall(
                id=wire_call_id(part.id, call_ids, signed=signed or signature is not None),
                name=wire_tool_name(part.name),
                arguments=part.arguments if _is_object(part.arguments) else "{}",
                signature=signature,
            )
            unanswered[part.id] = (turn.results, len(turn.results))
            turn.parts.append(call)
            turn.results.append(ToolResult(call_id=call.id, content=NO_RESULT, is_error=True))
            says_something = True
    return turn if says_something else None


def _answer(call_id: str, result: ToolResult) -> ToolResult:
    if result.call_id == call_id and result.content.strip():
        return result
    content = result.content if result.content.strip() else "(no output)"
    return ToolResult(call_id=call_id, content=content, is_error=result.is_error)


def _is_object(arguments: str) -> bool:
    try:
        return isinstance(read_json(arguments), dict)
    except ValueError:
        return False
