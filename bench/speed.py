"""Skerry against Agno, in one run on one fake model: `make bench`."""

import argparse
import asyncio
import sys
from statistics import median
from typing import NamedTuple

from bench.harness.load import (
    CLIENTS,
    describe_machine,
    ms_by_turn,
    ms_taken,
    ms_to_first_token,
    rate,
    run,
    scratch_folder,
)
from bench.harness.model import fake_model
from bench.harness.servers import Agno, Server, Skerry, SkerryGeneral

KINDS = (Agno, Skerry, SkerryGeneral)
RUNS, SINGLE_RUNS, TURNS, LONG_THREADS = 15 * CLIENTS, 25, 100, 3


class Line(NamedTuple):
    title: str
    at_least: float | None = None
    at_most: float | None = None

    def verdict(self, ratio: float) -> str:
        if self.at_least:
            return f"at least {self.at_least:.2g}×: {'met' if ratio >= self.at_least else 'MISSED'}"
        if self.at_most:
            return f"at most {self.at_most:.2g}×: {'met' if ratio <= self.at_most else 'MISSED'}"
        return ""


async def measure(server: Server) -> dict[Line, float]:
    """One round, from a start on an empty folder."""
    async with server.running():
        first_run = await ms_taken(run(server))
        memory = server.megabytes()
        await rate(server, run, CLIENTS)
        await rate(server, ms_to_first_token, CLIENTS)
        await ms_to_first_token(server, resumable=True)
        alone = [await ms_taken(run(server)) for _ in range(SINGLE_RUNS)]
        first_tokens = [await ms_to_first_token(server, resumable=True) for _ in range(SINGLE_RUNS)]
        late_turns = [ms for _ in range(LONG_THREADS) for ms in (await ms_by_turn(server, TURNS + 4))[-9:]]
        sync = await rate(server, run, RUNS)
        streamed = await rate(server, ms_to_first_token, RUNS)
    return {
        Line(f"Sync runs/s at {CLIENTS} clients", at_least=1.5): sync.per_second,
        Line(f"Streamed runs/s at {CLIENTS} clients", at_least=2): streamed.per_second,
        Line("First token, resumable, ms", at_most=1 / 2): median(first_tokens),
        Line(f"Turn {TURNS} of a thread, ms", at_most=1 / 2): median(late_turns),
        Line("Start to ready, ms", at_most=1 / 3): 1000 * server.seconds_to_ready,
        Line("Memory after the first run, MB", at_most=0.7): memory,
        Line("The first run, ms"): first_run,
        Line("A sync run alone, ms"): median(alone),
        Line("CPU for a sync run, ms"): sync.cpu_ms,
        Line("CPU for a streamed run, ms"): streamed.cpu_ms,
    }


def print_table(rounds: dict[type[Server], list[dict[Line, float]]]) -> None:
    print("| | Agno | Skerry | Ratio (range by round) | Target | Skerry, `general` |\n|---|---|---|---|---|---|")
    for line in rounds[Agno][0]:
        agno, skerry, general = (median(one[line] for one in rounds[kind]) for kind in KINDS)
        ratios = [ours[line] / theirs[line] for ours, theirs in zip(rounds[Skerry], rounds[Agno], strict=True)]
        ratio = f"{skerry / agno:.2f}× ({min(ratios):.2f}–{max(ratios):.2f})"
        print(f"| {line.title} | {agno:.1f} | {skerry:.1f} | {ratio} | {line.verdict(skerry / agno)} | {general:.1f} |")


async def main(count: int) -> None:
    rounds: dict[type[Server], list[dict[Line, float]]] = {kind: [] for kind in KINDS}
    with scratch_folder() as folder, fake_model(folder) as model_url:
        print(describe_machine(folder), end="\n\n")
        for kind in (Agno, Skerry):  # a first start compiles bytecode and fills the disk cache
            async with kind(folder / kind.__name__, model_url).running() as server:
                await run(server)
        for number in range(count):
            print(f"Round {number + 1} of {count}", file=sys.stderr)
            for kind in reversed(KINDS) if number % 2 else KINDS:
                rounds[kind].append(await measure(kind(folder / f"{kind.__name__}-{number}", model_url)))
    print_table(rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    Agno.install()
    asyncio.run(main(arguments.rounds))
