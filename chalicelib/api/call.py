"""One request as a handler sees it, and the limits on its JSON body."""

import json
import math
import re
from array import array
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TypeVar

from chalice.app import Request
from pydantic import BaseModel, RootModel, ValidationError

from chalicelib.api.exchange import Exchange
from chalicelib.platform.errors import Invalid, TooLarge, Unsupported
from chalicelib.platform.ports import Platform
from chalicelib.resources.base import JsonObject, invalid_input, parse_input
from chalicelib.resources.principal import NOBODY, Principal
from chalicelib.resources.scope import Scope
from chalicelib.runs.runtime import Runtime

MAX_DEPTH = 100
MAX_VALUES = 200_000
"""A value of three bytes takes hundreds once it is parsed, and more as an error."""
TOO_MANY = f"The body holds more than the limit of {MAX_VALUES:,} JSON values."

STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
UP_OR_DOWN = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def check_structure(data: bytes) -> None:
    """The limits are counted on the body's bytes, so nothing is built from one that is refused."""
    if _openings(data) <= MAX_DEPTH and data.count(b",") <= MAX_VALUES - MAX_DEPTH:
        return
    most_strings = 2 * MAX_VALUES  # a name and a value each
    skeleton, strings = STRINGS.subn(b"", data, count=most_strings + 1)
    if strings > most_strings:
        raise TooLarge(TOO_MANY)
    steps = array("b", skeleton.translate(UP_OR_DOWN, NOT_BRACKETS)[: 2 * MAX_VALUES])
    if MAX_DEPTH + 1 in accumulate(steps):
        raise Invalid(f"The body is nested deeper than the limit of {MAX_DEPTH} levels.", code="too_deep")
    if _openings(skeleton) + skeleton.count(b",") > MAX_VALUES:
        raise TooLarge(TOO_MANY)


def _openings(data: bytes) -> int:
    return data.count(b"[") + data.count(b"{")


Recheck = Callable[[], Awaitable[object]]
S = TypeVar("S", bound=BaseModel)


@dataclass
class Call:
    """Handlers are given this, and never read Chalice's `current_request`, which concurrent requests would share."""

    runtime: Runtime
    request: Request
    params: dict[str, str]
    """The path's variables."""
    exchange: Exchange | None = None
    """None for a Lambda event, which has no connection."""
    raw_body: bytes = b""
    """Read once the caller is admitted, and dropped when the handler returns."""
    admitted: Scope | None = None
    """The caller and their profile, once they are known. A route that is open to anyone may have neither."""
    recheck: Recheck | None = None
    """Raises `Unauthorized` once the caller's credential no longer holds. It ends a reply that is under way."""
    reply_headers: dict[str, str] = field(default_factory=dict)
    """Added to the reply, even to an error."""

    @property
    def platform(self) -> Platform:
        return self.runtime.platform

    @property
    def scope(self) -> Scope:
        assert self.admitted, "this route's access chose no profile"
        return self.admitted

    @property
    def principal(self) -> Principal:
        return self.admitted.principal if self.admitted else NOBODY

    @property
    def client_ip(self) -> str:
        """From the gateway, which believes a header only from a trusted proxy."""
        return str(self.request.context["identity"]["sourceIp"])

    @property
    def base_url(self) -> str:
        """Where outsiders reach this server, with no slash at the end. For links."""
        if public_url := self.platform.settings.public_url:
            return str(public_url).rstrip("/")
        context = self.request.context
        scheme = context.get("scheme", "http") if context["stage"] == "local" else "https"
        return f"{scheme}://{self.header('host')}{self.base_path}"

    @property
    def base_path(self) -> str:
        """What comes before this server's own paths in the addresses that outsiders use, such as `/ai`."""
        context, public_url = self.request.context, self.platform.settings.public_url
        if public_url:
            return (public_url.path or "").rstrip("/")
        stage = context.get("stage", "local")  # an event that is written by hand may have none
        return str(context.get("basePath", "" if stage == "local" else f"/{stage}"))

    @property
    def if_match(self) -> str | None:
        return self.header("if-match")

    def header(self, name: str) -> str | None:
        value: str | None = self.request.headers.get(name)
        return value

    def query(self, shape: type[S]) -> S:
        """An empty parameter counts as absent. An unescaped `+` before a time's offset arrives as a space."""
        given = {name: value for name, value in (self.request.query_params or {}).items() if value}
        given |= {name: re.sub(r"(:[\d.]+) (?=\d)", r"\1+", given[name]) for name in {"since", "until"} & given.keys()}
        try:
            return shape.model_validate(given, by_name=False)
        except ValidationError as error:
            raise invalid_input(error) from None

    def body(self, shape: type[S]) -> S:
        """The body as JSON, whatever its Content-Type. No body counts as `{}`."""
        raw = self.raw_body or b"{}"
        try:
            data = raw.decode(json.detect_encoding(raw)).encode()
        except UnicodeError:
            if encoding := self.header("content-encoding"):
                raise Unsupported(f"This route takes no Content-Encoding ({encoding[:30]}). Send plain JSON.") from None
            raise Invalid("The body is not valid UTF-8 text.") from None
        check_structure(data)
        with suppress(ValueError):  # malformed JSON gets a better message below
            json.loads(data, parse_float=_require_finite, parse_constant=_require_finite)
        return parse_input(shape, data)

    def json_object(self) -> JsonObject:
        return self.body(RootModel[JsonObject]).root


def _require_finite(number: str) -> None:
    """Pydantic lets NaN and 1e999 into free-form JSON, which would be stored as null."""
    if not math.isfinite(float(number)):
        raise Invalid(f"The body holds {number[:30]}, which is not a finite number.")
