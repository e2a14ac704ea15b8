"""What goes back over HTTP: JSON, errors and event streams."""

from collections.abc import AsyncGenerator, Callable
from typing import Any, Protocol

from chalice.app import Response
from pydantic_core import to_json

from chalicelib.platform.errors import RateLimited, SkerryError, Unauthorized
from chalicelib.resources.base import CamelModel

# X-Accel-Buffering: nginx would otherwise hold frames back.
EVENT_STREAM_HEADERS = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}

CutOff = Callable[[SkerryError], bytes]
"""Gives the last frame for a caller whose credential ends first. Some clients take a silent end for a whole answer."""


class FieldProblem(CamelModel):
    path: str
    message: str


class ErrorShape(Protocol):
    @classmethod
    def of(cls, error: SkerryError) -> CamelModel: ...


class ErrorBody(CamelModel):
    error: str
    code: str
    details: list[FieldProblem] | None = None

    @classmethod
    def of(cls, error: SkerryError) -> CamelModel:
        details = [FieldProblem(path=path, message=message) for path, message in error.details]
        return ErrorBody(error=str(error), code=error.code, details=details or None)


class Stream(Response):
    """A reply whose body the gateway sends as it comes."""

    def __init__(
        self, chunks: AsyncGenerator[bytes, None], headers: dict[str, Any], cut_off: CutOff | None = None
    ) -> None:
        super().__init__(b"", headers)
        self.chunks = chunks
        self.cut_off = cut_off


def json_reply(body: object, status: int = 200) -> Response:
    data = body if isinstance(body, bytes) else to_json(body, exclude_none=True)
    return Response(data, {"Content-Type": "application/json"}, status)


def error_reply(error: SkerryError, shape: type[ErrorShape] = ErrorBody) -> Response:
    reply = json_reply(shape.of(error), error.status)
    if isinstance(error, RateLimited):
        reply.headers["Retry-After"] = str(error.retry_after)
    if isinstance(error, Unauthorized):
        reply.headers["WWW-Authenticate"] = "Bearer"
    return reply


def frame(data: bytes, event_id: int | None = None) -> bytes:
    return b"data: %s\n\n" % data if event_id is None else b"id: %d\ndata: %s\n\n" % (event_id, data)


def event_stream(frames: AsyncGenerator[bytes, None], cut_off: CutOff | None = None) -> Stream:
    """`frames` yields an empty chunk whenever it has looked and found nothing, which is when to keep alive."""
    return Stream(frames, dict(EVENT_STREAM_HEADERS), cut_off)


def finished_stream(frames: bytes) -> Response:
    """An event stream whose every frame is already known."""
    return Response(frames, dict(EVENT_STREAM_HEADERS))
