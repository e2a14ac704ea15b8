"""A patient client, as docs/reliability.md advises: it retries with a key, and resumes a stream where it broke."""

import asyncio
import json
import random
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx2

from tests.support.server import TOKEN

Json = dict[str, Any]
PAUSE_SECONDS = 0.1


@dataclass
class Witness:
    """What clients were told, to be held against the store afterwards."""

    accepted: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Run ids, by the tag of the request."""
    live: list[tuple[str, list[Json]]] = field(default_factory=list)
    endings: list[tuple[str, Json]] = field(default_factory=list)
    """Fields that a reply gave for a run that had ended."""
    written: dict[str, Json | None] = field(default_factory=dict)
    """The fields that a GET of each path must give, or None for a 404."""
    orders: list[list[str]] = field(default_factory=list)
    """Runs that one thread accepted one after another."""
    allowed: set[str] = field(default_factory=set)
    callbacks: set[str] = field(default_factory=set)
    violations: list[tuple[str, str]] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def require(self, holds: object, promise: str, detail: object) -> None:
        if not holds:
            self.violations.append((promise, str(detail)[:400]))


class Unexpected(Exception):
    pass


class Client:
    def __init__(self, urls: Sequence[str], witness: Witness, seed: int) -> None:
        self._urls, self._witness, self._dice = urls, witness, random.Random(f"client/{seed}")
        self.http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=None, trust_env=False)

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

    async def follow(self, run_id: str | None = None, post: Json | None = None) -> AsyncIterator[Json]:
        """A run's events, or those of the run that `post` starts, until the terminal frame."""
        after = 0
        while True:
            method, path = ("GET", f"/runs/{run_id}/events?after={after}") if run_id else ("POST", "/runs")
            with suppress(httpx2.TransportError):
                async with self.http.stream(method, self.url(path), json=None if run_id else post) as response:
                    if response.status_code not in (200, 503):
                        raise Unexpected(f"{method} {path}: {response.status_code} {await response.aread()!r}")
                    async for line in response.aiter_lines():
                        if line == "event: terminal":
                            return
                        if line.startswith("data: "):
                            event = json.loads(line.removeprefix("data: "))
                            run_id, after = event["runId"], event["seq"]
                            yield event
            self._witness.counts["streams resumed"] += bool(after)
            await asyncio.sleep(PAUSE_SECONDS)
