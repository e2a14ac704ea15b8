"""Polite requests to one site: one at a time, with a pause after each, and only where robots.txt allows."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import httpx2
from protego import Protego

from chalicelib.knowledge.sites.reader import AGENT
from chalicelib.knowledge.sites.records import Frontier, Page
from chalicelib.knowledge.sites.urls import Bounds, normalise, origin_of
from chalicelib.platform.addresses import reach
from chalicelib.platform.egress import Guard, Refused, cause_of, egress, read_limited
from chalicelib.platform.errors import TooLarge
from chalicelib.platform.ports import Platform

MAX_BYTES = 32 * 2**20
ROBOTS_BYTES = 500 * 2**10
ROBOTS_REDIRECTS = 5
"""RFC 9309 asks for at least these two."""
REQUEST_SECONDS = 60
PUBLIC_PAUSE_SECONDS = 0.25
LONGEST_OWN_PAUSE_SECONDS = 5
LONGEST_WAIT_SECONDS = 3600
BUSY_SECONDS = 10
"""The wait after a 429 that names none."""
HEADERS = {"Accept": "text/html, application/xhtml+xml, application/xml;q=0.9, */*;q=0.8"}
UNREAD_TYPES = ("image/", "audio/", "video/", "font/")


class PageFailed(Exception):
    """An address gave no answer that can be used. The message is a sentence that says why."""


class Unreachable(PageFailed):
    """The failure may be the whole site's, and may pass."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass(frozen=True)
class Fetched:
    status: int
    headers: httpx2.Headers
    body: bytes
    charset: str | None
    location: str | None
    """Where it redirects to."""


class Fetcher:
    """Its callers wait for `Frontier.not_before`, which outlives the process."""

    def __init__(self, platform: Platform, bounds: Bounds) -> None:
        self._bounds = bounds
        # A redirect is never followed by the client, so each address is checked before it is asked for.
        self._own = egress(platform, chosen_by="operator", max_bytes=MAX_BYTES, headers=HEADERS)
        self._twin = egress(platform, chosen_by="model", max_bytes=MAX_BYTES, headers=HEADERS)
        """For the name with or without www, which the operator did not choose."""
        self._rules: dict[str, Protego] = {}
        self._least_pause: float | None = None

    async def aclose(self) -> None:
        await self._own.aclose()
        await self._twin.aclose()

    async def read_robots(self, frontier: Frontier, origin: str) -> None:
        """As RFC 9309 says, a missing file allows everything, and one that cannot be reached allows nothing."""
        url = f"{origin}/robots.txt"
        for _ in range(ROBOTS_REDIRECTS + 1):
            reply = await self.get(frontier, url)
            if not reply.location:
                text = reply.body[:ROBOTS_BYTES].decode("utf-8-sig", "replace")
                frontier.robots[origin] = text
                frontier.not_before = max(frontier.not_before, time.time() + self._crawl_delay(frontier, url))
                return
            if not self._bounds.is_on_site(url := reply.location):
                raise PageFailed(f"It redirects to {url}, which is another site. Give that site's address.")
        raise PageFailed("Its robots.txt redirects too many times.")

    def is_allowed(self, frontier: Frontier, url: str) -> bool:
        return self._rules_for(frontier, url).can_fetch(url, AGENT)

    async def get(self, frontier: Frontier, url: str, known: Page | None = None) -> Fetched:
        """Raises `Unreachable` for 408, 429 and 5xx too. With `known`, the answer may be 304."""
        validators = {"If-None-Match": known.etag, "If-Modified-Since": known.last_modified} if known else {}
        started = time.time()
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                reply = await self._send(url, {name: value for name, value in validators.items() if value})
        except (Refused, TooLarge, httpx2.InvalidURL, httpx2.DecodingError, UnicodeError) as error:
            raise PageFailed(f"It cannot be fetched: {cause_of(error)}.") from None
        except (httpx2.HTTPError, TimeoutError) as error:
            raise Unreachable(f"It cannot be reached: {cause_of(error)}.") from None
        finally:
            # A site that answers slowly is left alone for as long again.
            pause = max(min(time.time() - started, LONGEST_OWN_PAUSE_SECONDS), self._least_pause or 0)
            frontier.not_before = time.time() + max(pause, self._crawl_delay(frontier, url))
        if reply.status >= 500 or reply.status in (408, 429):
            raise Unreachable(f"It answered {reply.status}.", _retry_after(reply))
        return reply

    async def _send(self, url: str, headers: dict[str, str]) -> Fetched:
        host = httpx2.URL(url).raw_host.decode()
        client = self._own if host == self._bounds.host else self._twin
        async with client.stream("GET", url, headers=headers) as response:
            is_read = response.is_success and not response.headers.get("content-type", "").startswith(UNREAD_TYPES)
            body = await read_limited(response, MAX_BYTES) if is_read else b""
        if self._least_pause is None:
            self._least_pause = 0 if await _is_private(host) else PUBLIC_PAUSE_SECONDS
        location = normalise(response.headers["location"], url) if response.has_redirect_location else None
        return Fetched(response.status_code, response.headers, body, response.charset_encoding, location)

    def _crawl_delay(self, frontier: Frontier, url: str) -> float:
        if origin_of(url) not in frontier.robots:
            return 0
        return min(self._rules_for(frontier, url).crawl_delay(AGENT) or 0, LONGEST_WAIT_SECONDS)

    def _rules_for(self, frontier: Frontier, url: str) -> Protego:
        if (text := frontier.robots[origin_of(url)]) not in self._rules:
            self._rules[text] = Protego.parse(text)
        return self._rules[text]


async def _is_private(host: str) -> bool:
    with suppress(OSError, Refused):
        return all(reach(address) == "private" for address in await Guard("operator").addresses(host, 0))
    return False


def _retry_after(reply: Fetched) -> float | None:
    value = reply.headers.get("retry-after", "").strip()
    if value.isdecimal():
        return float(value)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    return BUSY_SECONDS if reply.status == 429 else None
