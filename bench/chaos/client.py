"""A patient client, as docs/reliability.md advises: it retries with a key, and resumes a stream where it broke."""

import asyncio
import hashlib
import json
import random
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import httpx2

from tests.support.server import TOKEN

Json = dict[str, Any]
PAUSE_SECONDS = 0.1
PAGE = 200


def fingerprint(events: list[Json]) -> bytes:
    """It stands in for a run's events, which a long campaign has too many of to keep."""
    return hashlib.sha256(json.dumps(events, sort_keys=True).encode()).digest()


@dataclass
class Witness:
    """What clients were told, to be held against the store afterwards."""

    accepted: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Run ids, by the tag of the request."""
    live: dict[str, set[bytes]] = field(default_factory=lambda: defaultdict(set))
    """By run, the fingerprints of the events that its followers saw."""
    endings: list[tuple[str, Json]] = field(default_factory=list)
    """Fields that a reply gave for a run that had ended."""
    written: dict[str, Json | None] = field(default_factory=dict)
    """The fields that a GET of each path must give, or None for a 404."""
    orders: dict[str, list[str]] = field(default_factory=dict)
    """By thread, the runs that it accepted one after another."""
    allowed: set[str] = field(default_factory=set)
    callbacks: set[str] = field(default_factory=set)
    may_be_stopped: set[str] = field(default_factory=set)
    """The runs that are under a budget."""
    in_flight: Counter[str] = field(default_factory=Counter)
    violations: list[tuple[str, str]] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def require(self, holds: object, promise: str, detail: object) -> None:
        if not holds:
            self.violations.append((promise, str(detail)[:600]))

    @contextmanager
    def doing(self, work: str) -> Iterator[None]:
        self.in_flight[work] += 1
        try:
            yield
        finally:
            self.in_flight[work] -= 1


class Unexpected(Exception):
    pass


class Client:
    def __init__(self, urls: Sequence[str], witness: Witness, seed: int) -> None:
        self._urls, self._witness, self._dice = urls, witness, random.Random(f"client/{seed}")
        headers, unlimited = {"Authorization": f"Bearer {TOKEN}"}, httpx2.Limits(max_keepalive_connections=20)
        self.http = httpx2.AsyncClient(headers=headers, limits=unlimited, timeout=None, trust_env=False)

    def url(self, path: str) -> str:
        return f"{self._dice.choice(self._urls)}/v1{path}"

    async def wait_for_server(self, url: str) -> None:
        while True:
            with suppress(httpx2.TransportError):
                await self.http.get(f"{url}/v1/auth/info")
                return
            await asyncio.sleep(PAUSE_SECONDS)

    async def try_once(self, method: str, path: str, **options: Any) -> httpx2.Response | None:
        """None if the outcome is unknown."""
        with suppress(httpx2.TransportError):
            response = await self.http.request(method, self.url(path), **options)
            if response.status_code != 503:
                return response
            self._witness.counts["replies of 503"] += 1
        return None

    async def send(self, method: str, path: str, expect: Collection[int] = (200,), **options: Any) -> Json:
        while (response := await self.try_once(method, path, **options)) is None:  # noqa: ASYNC110
            await asyncio.sleep(PAUSE_SECONDS)
        if response.status_code not in expect:
            raise Unexpected(f"{method} {path}: {response.status_code} {response.text}")
        return response.json() if response.content else {}

    async def pages(self, path: str, name: str, **options: Any) -> AsyncIterator[Json]:
        query: Json = {"limit": PAGE}
        while query.get("cursor", True):
            page = await self.send("GET", path, params=query, **options)
            for item in page[name]:
                yield item
            query["cursor"] = page.get("nextCursor")

    async def follow(
        self, run_id: str | None = None, post: Json | None = None, path: str | None = None, **options: Any
    ) -> AsyncIterator[Json]:
        """The events of a run, of the run that `post` starts, or at `path`, until the terminal frame."""
        after, path = 0, path or (run_id and f"/runs/{run_id}/events")
        while True:
            method, url = ("GET", self.url(f"{path}?after={after}")) if path else ("POST", self.url("/runs"))
            with suppress(httpx2.TransportError):
                async with self.http.stream(method, url, json=None if path else post, **options) as response:
                    if response.status_code not in (200, 503):
                        raise Unexpected(f"{method} {url}: {response.status_code} {await response.aread()!r}")
                    async for line in response.aiter_lines():
                        if line == "event: terminal":
                            return
                        if line.startswith("data: "):
                            event = json.loads(line.removeprefix("data: "))
                            path, after = path or f"/runs/{event['runId']}/events", event.get("seq", after)
                            yield event
            self._witness.counts["streams resumed"] += bool(after)
            await asyncio.sleep(PAUSE_SECONDS)
