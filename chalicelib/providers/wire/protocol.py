"""What a wire protocol is given, and what it provides."""

import base64
from collections.abc import Callable
from typing import Any, NamedTuple

from chalicelib.providers.accounts import Target
from chalicelib.providers.history import Turn
from chalicelib.providers.messages import Media, ModelRequest
from chalicelib.providers.wire.draft import Draft

Json = dict[str, Any]
"""A vendor's JSON, which goes no further than this package. A stream with the wrong shapes fails its attempt."""


class Wire(NamedTuple):
    path: str
    body: Callable[[Target, ModelRequest, list[Turn]], Json]
    """The request's tools already have their wire names and schemas; its history is the turns."""
    reader: Callable[[Draft], Callable[[Json], None]]


class StreamError(Exception):
    """The vendor reported an error after it had begun to answer."""

    def __init__(self, error: object) -> None:
        self.error = error


def present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def in_base64(media: Media) -> str:
    return base64.b64encode(media.data).decode()


def data_url(media: Media) -> str:
    return f"data:{media.content_type};base64,{in_base64(media)}"


def count(usage: Json | None, name: str) -> int:
    return max(int((usage or {}).get(name) or 0), 0)
