"""How Skerry's cost grows with its data, its open streams and its age: `python -m bench.growth`."""

import argparse
import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import median

from bench.harness.load import check, describe_machine, ms_by_turn, ms_taken, rate, run, scratch_folder
from bench.harness.model import CONTEXT_TOKENS, NUMBERED, SLOW, fake_model
from bench.harness.servers import Server, Skerry
from skerry.local.cli.serve import allow_many_connections

THREADS, TURNS = 10_000, 5
READINGS = 10
PARTS = ["turns", "streams", "data"]
IDLE_SECONDS = 60
"""Long enough to hold a minute tick."""


def first_page(server: Server) -> Awaitable[object]:
    return server.call("GET", "/v1/threads?limit=50")


async def fill(server: Server, threads: int) -> list[float]:
    """Real runs, each of two messages. Gives the memory after each equal share of them."""
    readings = []
    for _ in range(READINGS):
        await rate(server, lambda server: ms_by_turn(server, TURNS), threads // READINGS)
        readings.append(server.megabytes())
    return readings


async def compare(small: Server, large: Server, action: Callable[[Server], Awaitable[object]]) -> str:
    """The two take turns, so that a change in the machine's speed meets both."""
    pairs = [(await ms_taken(action(small)), await ms_taken(action(large))) for _ in range(200)]
    few, many = map(median, zip(*pairs, strict=True))
    return f"{few:.2f} ms with a tenth, {many:.2f} ms with all: {many / few:.2f}×"


async def data_and_age(folder: Path, model_url: str, threads: int) -> None:
    async with Skerry(folder / "large", model_url).running() as large:
        readings = await fill(large, threads)
        print(f"MB after each {threads * TURNS // READINGS:,} runs:", *(f"{reading:.1f}" for reading in readings))
        async with Skerry(folder / "small", model_url).running() as small:
            await fill(small, threads // 10)
            print(f"{2 * TURNS * threads:,} messages in {threads:,} threads")
            print("  A run:", await compare(small, large, run))
            print("  A first page of 50 threads:", await compare(small, large, first_page))
        await asyncio.sleep(1)
        cpu = large.cpu_seconds()
        await asyncio.sleep(IDLE_SECONDS)
        print(f"Idle for {IDLE_SECONDS} s: {(large.cpu_seconds() - cpu) / IDLE_SECONDS:.2%} of a core")


class Conversation:
    def __init__(self, server: Server, agent: str) -> None:
        self._server, self._agent = server, agent
        self._thread: str | None = None
        self.turn = 0

    async def go_on(self) -> None:
        self.turn += 1
        answer, self._thread = await self._server.ask(f"{NUMBERED}{self.turn}", self._thread, agent=self._agent)
        check(answer, self.turn)


async def long_threads(folder: Path, model_url: str) -> None:
    """Two threads take turns, the one from turn 151 to 250 and the other from turn 951 to 1,050."""
    async with Skerry(folder / "long", model_url).running() as server:
        for agent, handling in {"general": "summarised", "plain": "left out"}.items():
            young, old = Conversation(server, agent), Conversation(server, agent)
            for conversation, turns in ((young, 150), (old, 950)):
                while conversation.turn < turns:
                    await conversation.go_on()
            pairs = [(await ms_taken(young.go_on()), await ms_taken(old.go_on())) for _ in range(100)]
            early, late = map(median, zip(*pairs, strict=True))
            print(
                f"Past a context of {CONTEXT_TOKENS:,} tokens, with old turns {handling}: "
                f"{early:.1f} ms around turn 200, {late:.1f} ms around turn 1,000: {late / early:.2f}×"
            )


async def answer_times(server: Server, going_on: Callable[[], bool]) -> str:
    times: dict[str, list[float]] = {"a page of threads": [], "a whole run": []}
    while going_on():
        for action, taken in zip((first_page, run), times.values(), strict=True):
            taken.append(await ms_taken(action(server)))
            await asyncio.sleep(0.013)
    return "; ".join(
        f"{name} {median(taken):.1f} ms (99th percentile {sorted(taken)[len(taken) * 99 // 100]:.1f})"
        for name, taken in times.items()
    )


async def open_streams(server: Server, count: int, pause: float) -> None:
    """Measures from when the last stream has its first token until the first has its last."""
    begun = asyncio.Semaphore(0)

    async def read() -> None:
        stream = server.stream(f"{SLOW}{pause}")
        first = await anext(stream)
        begun.release()
        check(first + "".join([piece async for piece in stream]))

    async with asyncio.TaskGroup() as group:
        streams = [group.create_task(read()) for _ in range(count)]
        for _ in streams:
            await begun.acquire()
        if any(stream.done() for stream in streams):
            raise RuntimeError("A stream ended before the last began. The machine is too busy for this measure.")
        memory = [server.megabytes()]
        answers = await answer_times(server, lambda: not any(stream.done() for stream in streams))
        memory.append(server.megabytes())
    print(f"{count:,} streams, a token every {pause} s: {max(memory):.0f} MB; {answers}")


async def streams(folder: Path, model_url: str) -> None:
    async with Skerry(folder / "streams", model_url).running() as server:
        await rate(server, run, 100)
        until = time.monotonic() + 3
        print("No streams:", await answer_times(server, lambda: time.monotonic() < until))
        await open_streams(server, 200, 0.5)
        await open_streams(server, 1000, 1)


async def main(parts: list[str], threads: int) -> None:
    with scratch_folder() as folder, fake_model(folder) as model_url:
        print(describe_machine(folder))
        if "turns" in parts:
            await long_threads(folder, model_url)
        if "streams" in parts:
            await streams(folder, model_url)
        if "data" in parts:
            await data_and_age(folder, model_url, threads)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=THREADS, help="in the larger store")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    allow_many_connections()
    asyncio.run(main(arguments.parts, arguments.threads))
