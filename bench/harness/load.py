"""Timed requests. Each checks its answer, so a fast wrong one stops the benchmark."""

import asyncio
import os
import platform
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from bench.harness.model import COUNTING, TOOL_CALLS, tokens
from bench.harness.servers import AGNO_VENV, Server

CLIENTS = 16


class Rate(NamedTuple):
    per_second: float
    cpu_ms: float
    """The server's, for each."""


def check(answer: str, turn: int = 1) -> None:
    if answer != "".join(tokens(turn)):
        raise RuntimeError(f"Turn {turn} got a wrong answer: {answer!r}")


async def ms_taken(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return 1000 * (time.perf_counter() - began)


async def run(server: Server, thread: str | None = None, turn: int = 1) -> str:
    answer, thread = await server.ask("Hello.", thread)
    check(answer, turn)
    return thread


async def users_run(server: Server) -> None:
    check((await server.ask("Hello.", user=next(server.users)))[0])


async def run_with_tools(server: Server) -> None:
    if (answer := (await server.ask(COUNTING, agent="counting"))[0]) != str(TOOL_CALLS):
        raise RuntimeError(f"A run with tools got a wrong answer: {answer!r}")


async def ms_to_first_token(server: Server, *, resumable: bool = False) -> float:
    began = time.perf_counter()
    pieces = [(time.perf_counter(), piece) async for piece in server.stream("Hello.", resumable=resumable)]
    check("".join(piece for _, piece in pieces))
    return 1000 * (pieces[0][0] - began)


async def ms_by_turn(server: Server, turns: int) -> list[float]:
    times, thread = [], None
    for turn in range(1, turns + 1):
        began = time.perf_counter()
        thread = await run(server, thread, turn)
        times.append(1000 * (time.perf_counter() - began))
    return times


async def rate(server: Server, action: Callable[[Server], Awaitable[object]], count: int) -> Rate:
    """`CLIENTS` clients share that many actions, each starting its next when its last is done."""
    remaining = iter(range(count))

    async def client() -> None:
        for _ in remaining:
            await action(server)

    cpu = server.cpu_seconds()
    ms = await ms_taken(asyncio.gather(*(client() for _ in range(CLIENTS))))
    return Rate(1000 * count / ms, 1000 * (server.cpu_seconds() - cpu) / count)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Beside the project, because the system's temporary folder may be in memory, where an fsync is free."""
    AGNO_VENV.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=AGNO_VENV.parent) as name:
        yield Path(name)


def describe_machine(folder: Path) -> str:
    times = []
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        for _ in range(200):
            file.write(bytes(4096))
            began = time.perf_counter()
            os.fsync(file.fileno())
            times.append(1000 * (time.perf_counter() - began))
    return (
        f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 1e9:.0f} GB, {platform.system()} "
        f"{platform.machine()}, Python {platform.python_version()}, load {psutil.getloadavg()[0]:.1f}. "
        f"An fsync of 4 KB takes {median(times):.2f} ms."
    )
