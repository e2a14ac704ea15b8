"""The one way out for requests from tools, callbacks and connectors."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from chalicelib.platform.addresses import Address, literal, reach
from chalicelib.platform.errors import Forbidden, Invalid, TooLarge, Unavailable
from chalicelib.platform.ports import Platform

if TYPE_CHECKING:
    import httpx2

ChosenBy = Literal["model", "operator"]
Resolve = Callable[[str], Awaitable[Sequence[Address]]]

MAX_BYTES = 32 * 2**20
MAX_URL_LENGTH = 8192


class Refused(Forbidden):
    code = "egress_refused"


async def look_up(host: str) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))


@dataclass(frozen=True)
class Guard:
    chosen_by: ChosenBy
    allow: str = ""
    resolve: Resolve = look_up

    async def addresses(self, host: str, port: int) -> Sequence[Address]:
        """Returns the addresses that a connection may go to. One bad address among a name's refuses them all."""
        found = [address] if (address := literal(host)) else await self.resolve(host)
        for address in found:
            if reach(address) == "never":
                raise Refused(f"{host} is a link-local, multicast or cloud metadata address, which is never reached.")
            if reach(address) == "private" and self.chosen_by == "model" and not self._allows(host, address, port):
                raise Refused(
                    f"{host} is a private address, and a URL that a model or a server chose must be public. "
                    "The operator can list its host:port in SKERRY_EGRESS_ALLOW."
                )
        return found

    def _allows(self, host: str, address: Address, port: int) -> bool:
        for entry in self.allow.lower().replace(",", " ").split():
            name, _, number = entry.rpartition(":")
            if not (name and number.isdecimal()):
                raise Unavailable(f"SKERRY_EGRESS_ALLOW lists host:port pairs, and {entry!r} is not one.")
            if int(number) == port and (name == host or literal(name.strip("[]")) == address):
                return True
        return False


def egress(
    platform: Platform,
    *,
    chosen_by: ChosenBy,
    max_bytes: int = MAX_BYTES,
    resolve: Resolve = look_up,
    connect: Callable[[], httpx2.AsyncBaseTransport] | None = None,
    **options: Any,
) -> httpx2.AsyncClient:
    """Makes a client whose every request, redirects included, passes the guard. `options` are httpx's.

    It raises `Refused`, `TooLarge` for a reply that unpacks to more than `max_bytes`, and httpx's own errors.
    """
    import httpx2

    from chalicelib.platform.guarded_transport import GuardedTransport, direct

    guard = Guard(chosen_by, platform.settings.egress_allow, resolve)
    transport = GuardedTransport(guard, connect or direct, max_bytes)
    headers = httpx2.Headers({"User-Agent": "Skerry"})
    headers.update(options.pop("headers", None))
    defaults: dict[str, Any] = {"timeout": httpx2.Timeout(30, connect=10), "max_redirects": 10}
    # A proxy from the environment would resolve names itself, past the guard.
    return httpx2.AsyncClient(transport=transport, trust_env=False, headers=headers, **defaults | options)


def check_url(url: str, path: str) -> None:
    """Checks a URL that is being saved. Its name is resolved, and checked again, at each use."""
    import httpx2

    if len(url) > MAX_URL_LENGTH:
        raise Invalid.field(path, f"a URL is at most {MAX_URL_LENGTH} characters long")
    try:
        parts, host = urlsplit(url), httpx2.URL(url).host
        usable = parts.scheme in ("http", "https") and host and parts.port != 0 and " " not in parts.netloc
    except (ValueError, httpx2.InvalidURL):
        usable = False
    if not usable:
        raise Invalid.field(path, "this must be a valid URL that starts with http:// or https://")
    if (address := literal(host)) and reach(address) == "never":
        raise Invalid.field(path, "link-local, multicast and cloud metadata addresses are never reached")


def too_large(max_bytes: int) -> TooLarge:
    size = f"{max_bytes / 2**20:g} MB" if max_bytes >= 2**20 else f"{max_bytes} bytes"
    return TooLarge(f"The reply is larger than the limit of {size}.")


async def read_limited(response: httpx2.Response, max_bytes: int) -> bytes:
    """Reads the body of a streamed reply, and refuses it as soon as it unpacks to more than the limit."""
    body = bytearray()
    async with aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > max_bytes:
                raise too_large(max_bytes)
    return bytes(body)


def cause_of(error: Exception) -> str:
    """Says why a request failed, in words that hold no secret: httpx's own may quote a header or the URL."""
    import httpx2

    match error:
        case httpx2.TimeoutException() | TimeoutError():
            return "it did not answer in time"
        case httpx2.ConnectError():
            return f"the connection failed ({error})"
        case httpx2.TooManyRedirects():
            return "it redirects too many times"
        case httpx2.DecodingError():
            return "its reply could not be unpacked"
        case httpx2.LocalProtocolError() | UnicodeEncodeError(encoding="ascii"):
            return "a header or key holds characters that HTTP does not allow"
        case httpx2.InvalidURL() | UnicodeError():
            return "the URL, or one that it redirects to, is not valid"
        case Refused() | TooLarge():
            return str(error).removesuffix(".")
        case _:
            return f"the exchange broke off ({type(error).__name__})"
