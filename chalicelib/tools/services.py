"""Calls to a service that the operator configured, failing in words that hold none of its secrets."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError

from chalicelib.platform.egress import cause_of, check_url, egress
from chalicelib.platform.errors import Invalid
from chalicelib.platform.ports import Platform
from chalicelib.tools.hiding import hidden, spellings
from chalicelib.tools.tool import ToolError

if TYPE_CHECKING:
    import httpx2

S = TypeVar("S", bound=BaseModel)

TIMEOUT_SECONDS = 20


def _endpoint(url: str) -> str:
    try:
        check_url(url, "url")
    except Invalid as error:
        raise ValueError(error.details[0].message) from None
    return url.rstrip("/")


Endpoint = Annotated[str, AfterValidator(_endpoint)]


async def call_service(
    platform: Platform, name: str, method: str, url: str, *, changes: bool = False, **options: Any
) -> httpx2.Response:
    """The reply, whatever its status. No redirect is followed, as it would take the credentials along."""
    import httpx2

    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            egress(platform, chosen_by="operator", headers={"Accept": "application/json"}) as client,
        ):
            return await client.request(method, url, **options)
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError, TimeoutError) as error:
        never_sent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
        doubt = (
            " It may or may not have taken effect: check before you repeat it." if changes and not never_sent else ""
        )
        raise ToolError(f"The request to {name} failed: {cause_of(error)}.{doubt}", in_doubt=bool(doubt)) from None


def read_reply(shape: type[S], name: str, reply: httpx2.Response) -> S:
    try:
        return shape.model_validate_json(reply.content)
    except ValidationError:
        raise ToolError(f"{name} answered {reply.status_code}, but not with the JSON that it should.") from None


def quoted(text: str, secrets: Iterable[str | None]) -> str:
    """A service's own words, which may repeat what it was sent."""
    text = hidden(text, spellings(filter(None, secrets), shortest=1))
    return " ".join(text.split())[:300].removesuffix(".")
