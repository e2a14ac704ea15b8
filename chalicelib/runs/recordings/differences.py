"""Saying where a replay left its recording."""

from collections.abc import Collection, Mapping, Sequence
from itertools import zip_longest

from pydantic_core import to_json

from chalicelib.providers.messages import Message, ModelRequest
from chalicelib.runs.agent.model_calls import RequestDigest, message_pieces, system_pieces

SHOWN, BEFORE = 400, 120


class Difference(Exception):
    """No `SkerryError`, which the runtime would handle as a failure of the run."""


def differ(what: str, recorded: object, now: object) -> Difference:
    """Long values are shown from just before where they part."""
    texts = [to_json(value, exclude_none=True, bytes_mode="base64").decode() for value in (recorded, now)]
    parting = next((place for place, (one, other) in enumerate(zip_longest(*texts)) if one != other), 0)
    start = max(parting - BEFORE, 0)
    was, got = ("…" * bool(start) + text[start:][:SHOWN] + "…" * (len(text) > start + SHOWN) for text in texts)
    return Difference(f"{what}\n  recorded: {was}\n  now:      {got}")


def compare_request(
    step: str, recorded: RequestDigest, request: ModelRequest, known: Mapping[int, Message], stand_ins: Collection[str]
) -> None:
    """`known` has the recording's messages by checksum. Only the names of `stand_ins` are compared."""
    now, where = RequestDigest.of(request), f"The request to the model at step {step} changed in"
    if (recorded.models, recorded.options) != (now.models, now.options):
        raise differ(f"{where} its model or options.", (recorded.models, recorded.options), (now.models, now.options))
    if recorded.tools.keys() != now.tools.keys():
        raise differ(f"{where} the tools offered.", sorted(recorded.tools), sorted(now.tools))
    for tool in request.tools:
        if tool.name not in stand_ins and recorded.tools[tool.name] != now.tools[tool.name]:
            raise differ(f"{where} the tool {tool.name}.", _unkept(recorded.tools[tool.name]), tool)
    if found := _first_change(recorded.system, now.system, system_pieces(request)):
        raise differ(f"{where} line {found[0] + 1} of the system prompt.", _unkept(found[1]), found[2])
    if found := _first_change(recorded.messages, now.messages, message_pieces(request)):
        raise differ(f"{where} a message.", known.get(found[1] or 0) or _unkept(found[1]), found[2])


def _first_change(
    recorded: Sequence[int], now: Sequence[int], pieces: Sequence[object]
) -> tuple[int, int | None, object] | None:
    for place, (was, got, piece) in enumerate(zip_longest(recorded, now, pieces)):
        if was != got:
            return place, was, piece
    return None


def _unkept(checksum: int | None) -> str | None:
    return None if checksum is None else f"(something else, with the checksum {checksum})"
