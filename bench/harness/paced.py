"""Resumable streams from a model that writes at a real model's pace."""

import asyncio
import secrets
import time
from bisect import bisect_left
from itertools import accumulate
from typing import NamedTuple

import aiohttp

from bench.harness.model import PACE_SECONDS, PACED, PROSE
from bench.harness.servers import Server


class Streams(NamedTuple):
    cpu_ms: float
    """The server's, for each run."""
    delay_ms: float
    """The time from the model to the client that 95% of the tokens stayed within."""


async def _read(server: Server, name: str) -> list[float]:
    """When each token arrived."""
    pieces = [(time.time(), piece) async for piece in server.stream(PACED + name, resumable=True)]
    if (answer := "".join(piece for _, piece in pieces)) != "".join(PROSE):
        raise RuntimeError(f"A stream had a wrong answer: {answer!r}")
    lengths = list(accumulate(len(piece) for _, piece in pieces))
    return [pieces[bisect_left(lengths, end)][0] for end in accumulate(map(len, PROSE))]


async def paced_streams(server: Server, clients: int, runs_each: int) -> Streams:
    """The clients begin evenly spread over the first second, and out of step with one another's tokens."""
    arrivals: dict[str, list[float]] = {}

    async def client(number: int) -> None:
        await asyncio.sleep(number * (1 + PACE_SECONDS) / clients)
        for _ in range(runs_each):
            name = secrets.token_hex(4)
            arrivals[name] = await _read(server, name)

    before = server.cpu_seconds()
    await asyncio.gather(*map(client, range(clients)))
    cpu, delays = server.cpu_seconds() - before, []
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        for name, times in arrivals.items():
            async with http.post(f"{server.model_url}/sent/{name}") as response:
                delays += [arrived - sent for arrived, sent in zip(times, await response.json(), strict=True)]
    return Streams(1000 * cpu / len(arrivals), 1000 * sorted(delays)[len(delays) * 95 // 100])
