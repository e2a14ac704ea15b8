"""Skerry against Agno, in one run on one fake model: `make bench`."""

import argparse
import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial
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
    run_with_tools,
    scratch_folder,
    users_run,
)
from bench.harness.model import TOOL_CALLS, fake_model
from bench.harness.paced import paced_streams
from bench.harness.servers import USERS, Agno, Server, Skerry
from tests.support.postgres import Postgres

KINDS = (Agno, Skerry)
RUNS, SINGLE_RUNS, TURNS, LONG_THREADS = 15 * CLIENTS, 25, 100, 3
FEW_STREAMS, MANY_STREAMS, RUNS_IN_A_ROW = 4, 40, 2


class Line(NamedTuple):
    """Its target is a ratio to Agno, or else a `limit` on Skerry's own figure."""

    title: str
    at_least: float | None = None
    at_most: float | None = None
    limit: float | None = None

    def verdict(self, ours: float, theirs: float) -> str:
        if self.at_least:
            target, is_met = f"at least {self.at_least:.2g}×", ours / theirs >= self.at_least
        elif self.at_most:
            target, is_met = f"at most {self.at_most:.2g}×", ours / theirs <= self.at_most
        elif self.limit:
            target, is_met = f"at most {self.limit:g}", ours <= self.limit
        else:
            return ""
        return f"{target}: {'met' if is_met else 'MISSED'}"


Figures = dict[Line, float]


async def paced(server: Server) -> Figures:
    await rate(server, partial(ms_to_first_token, resumable=True), CLIENTS)
    before = server.stored_bytes()
    few = await paced_streams(server, FEW_STREAMS, RUNS_IN_A_ROW)
    many = await paced_streams(server, MANY_STREAMS, RUNS_IN_A_ROW)
    stored = (server.stored_bytes() - before) / ((FEW_STREAMS + MANY_STREAMS) * RUNS_IN_A_ROW)
    return {
        Line(f"CPU for a paced run at {FEW_STREAMS} streams, ms", at_most=1 / 3): few.cpu_ms,
        Line(f"CPU for a paced run at {MANY_STREAMS} streams, ms", at_most=1 / 5): many.cpu_ms,
        Line(f"Delay of 95% of tokens at {FEW_STREAMS} streams, ms", limit=100): few.delay_ms,
        Line(f"Delay of 95% of tokens at {MANY_STREAMS} streams, ms", limit=100): many.delay_ms,
        Line("Stored for a paced run, KB", at_most=1): stored / 1000,
    }


async def instant(server: Server) -> Figures:
    first_run = await ms_taken(run(server))
    memory = server.megabytes()
    await rate(server, users_run, USERS)
    await rate(server, ms_to_first_token, CLIENTS)
    await ms_to_first_token(server, resumable=True)
    await run_with_tools(server)
    alone = [await ms_taken(run(server)) for _ in range(SINGLE_RUNS)]
    with_tools = [await ms_taken(run_with_tools(server)) for _ in range(SINGLE_RUNS)]
    first_tokens = [await ms_to_first_token(server, resumable=True) for _ in range(SINGLE_RUNS)]
    late_turns = [ms for _ in range(LONG_THREADS) for ms in (await ms_by_turn(server, TURNS + 4))[-9:]]
    for_users = await rate(server, users_run, RUNS)
    sync = await rate(server, run, RUNS)
    streamed = await rate(server, ms_to_first_token, RUNS)
    return {
        Line(f"A run with {TOOL_CALLS} tool calls, ms"): median(with_tools),
        Line(f"Sync runs/s at {CLIENTS} clients, with users and budgets", at_least=3): for_users.per_second,
        Line(f"Sync runs/s at {CLIENTS} clients", at_least=1.5): sync.per_second,
        Line(f"Streamed runs/s at {CLIENTS} clients", at_least=2): streamed.per_second,
        Line("First token, resumable, ms", at_most=1 / 2): median(first_tokens),
        Line(f"Turn {TURNS} of a thread, ms", at_most=1 / 2): median(late_turns),
        Line("Start to ready, ms", at_most=1 / 3): 1000 * server.seconds_to_ready,
        Line("Memory after the first run, MB", at_most=0.7): memory,
        Line("The first run, ms", at_most=1): first_run,
        Line("A sync run alone, ms"): median(alone),
        Line("CPU for a sync run, ms"): sync.cpu_ms,
    }


async def on_postgres(server: Server) -> Figures:
    """A resumable stream is what goes through Agno's durable queue and tells its client of the end without polling."""
    durable_run = partial(ms_to_first_token, resumable=True)
    await durable_run(server)
    await rate(server, durable_run, 2 * CLIENTS)
    runs = await rate(server, durable_run, RUNS)
    return {Line(f"Durable runs/s on PostgreSQL at {CLIENTS} clients", at_least=2): runs.per_second}


WORKLOADS: dict[str, Callable[[Server], Awaitable[Figures]]] = {
    "paced": paced,
    "instant": instant,
    "postgres": on_postgres,
}


def print_lines(agno: list[Figures], skerry: list[Figures]) -> None:
    for line in agno[0]:
        theirs, ours = (median(one[line] for one in rounds) for rounds in (agno, skerry))
        ratios = [mine[line] / other[line] for mine, other in zip(skerry, agno, strict=True)]
        ratio = f"{ours / theirs:.2f}× ({min(ratios):.2f}–{max(ratios):.2f})"
        print(f"| {line.title} | {theirs:.1f} | {ours:.1f} | {ratio} | {line.verdict(ours, theirs)} |", flush=True)


async def main(workloads: list[str], count: int) -> None:
    with scratch_folder() as folder, fake_model(folder) as model_url, ExitStack() as stack:
        print(describe_machine(folder), end="\n\n")
        for kind in KINDS:  # a first start compiles bytecode and fills the disk cache
            async with kind(folder / kind.name, model_url).running() as server:
                await run(server)
        print("| | Agno | Skerry | Ratio (range by round) | Target |\n|---|---|---|---|---|")
        for workload in workloads:
            postgres = stack.enter_context(Postgres()) if workload == "postgres" else None
            rounds: dict[type[Server], list[Figures]] = {kind: [] for kind in KINDS}
            for number in range(count):
                for kind in reversed(KINDS) if number % 2 else KINDS:
                    home, database = folder / f"{kind.name}-{workload}-{number}", postgres and postgres.new_database()
                    async with kind(home, model_url, database).running() as server:
                        rounds[kind].append(await WORKLOADS[workload](server))
            print_lines(rounds[Agno], rounds[Skerry])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    arguments = parser.parse_args()
    Agno.install()
    asyncio.run(main(arguments.workloads, arguments.rounds))
