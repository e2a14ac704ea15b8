"""One request, as a handler sees it."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from chalice.app import Request
from pydantic import BaseModel, RootModel, ValidationError

from chalicelib.api.json_limits import check_structure
from chalicelib.platform.errors import Invalid
from chalicelib.platform.ports import Platform
from chalicelib.resources.base import JsonObject, invalid_input, parse_input
from chalicelib.resources.scope import Scope
from chalicelib.runs.runtime import Runtime

S = TypeVar("S", bound=BaseModel)


@dataclass
class Call:
    """Handlers are given this, and never read Chalice's `current_request`, which concurrent requests would share."""

    runtime: Runtime
    request: Request
    params: dict[str, str]
    """The path's variables."""
    profile_id: str = ""
    """Set when the caller is admitted."""
    by_relay: bool = False
    reply_headers: dict[str, str] = field(default_factory=dict)
    """Added to the reply, even to an error."""

    @property
    def platform(self) -> Platform:
        return self.runtime.platform

    @property
    def scope(self) -> Scope:
        assert self.profile_id, "this route's access chose no profile"
        return Scope(self.runtime.platform, self.profile_id)

    @property
    def client_ip(self) -> str:
        """From the gateway, never from a header."""
        return str(self.request.context["identity"]["sourceIp"])

    @property
    def base_url(self) -> str:
        """Where outsiders reach this server, with no slash at the end. For links."""
        if public_url := self.platform.settings.public_url:
            return str(public_url).rstrip("/")
        if (stage := self.request.context["stage"]) == "local":
            return f"http://{self.header('host')}"
        return f"https://{self.header('host')}/{stage}"

    @property
    def if_match(self) -> str | None:
        return self.header("if-match")

    @property
    def raw_body(self) -> bytes:
        body = self.request.raw_body
        return body if isinstance(body, bytes) else body.encode()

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
