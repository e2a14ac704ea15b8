"""What is kept of a request to a model: checksums, which cost a step a few hundred bytes and show where it changed."""

from collections.abc import Sequence
from zlib import crc32

from pydantic_core import to_json

from chalicelib.providers.messages import Message, ModelRequest
from chalicelib.resources.base import CamelModel, JsonObject

APART = 24
"""So many lines of the system prompt, and so many of the latest messages, get a checksum each. The rest share one."""
OPTIONS = ("temperature", "reasoning", "max_output_tokens")


class Asked(CamelModel):
    models: list[str]
    options: JsonObject
    system: list[int]
    tools: dict[str, int]
    messages: list[int]

    @classmethod
    def of(cls, request: ModelRequest) -> "Asked":
        options = {name: value for name in OPTIONS if (value := getattr(request, name)) is not None}
        schema = {} if request.output_schema is None else {"output_schema": checksum(request.output_schema)}
        return cls(
            models=list(request.models),
            options=options | schema,
            system=[checksum(line) for line in system_pieces(request)],
            tools={tool.name: checksum(tool) for tool in request.tools},
            messages=[checksum(piece) for piece in message_pieces(request)],
        )


class FailedCall(CamelModel):
    asked: Asked
    code: str
    error: str


def checksum(value: object) -> int:
    return crc32(to_json(value, exclude_none=True, bytes_mode="base64"))


def system_pieces(request: ModelRequest) -> list[str]:
    return request.system.split("\n", APART)


def message_pieces(request: ModelRequest) -> list[Message | Sequence[Message]]:
    earlier = request.messages[:-APART]
    return [*([earlier] if earlier else []), *request.messages[-APART:]]
