"""A burst of work at a vendor that takes only so many calls at once. It exits with 1 if a target is missed."""

import argparse
import asyncio
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import NamedTuple

from bench.harness.load import CLIENTS, describe_machine, scratch_folder
from bench.harness.model import CAPPED, fake_model
from bench.harness.servers import Skerry

MOST_CALLS_FOR_A_RUN, MOST_TIMES_THE_LEAST = 1.5, 1.3
NODES = 500

Send = Callable[[list[Skerry], str, int], Awaitable[None]]


class Result(NamedTuple):
    statuses: Counter[str]
    calls: int
    seconds: float
    asked_seconds: float
    """How long a sync run took that was sent once the burst was queued."""


async def as_runs(servers: list[Skerry], prompt: str, count: int) -> None:
    remaining = iter(range(count))

    async def client() -> None:
        for number in remaining:
            body = {"agentId": "plain", "input": {"message": prompt}}
            await servers[number % len(servers)].call("POST", "/v1/runs", json=body)

    await asyncio.gather(*(client() for _ in range(CLIENTS)))


async def as_workflow(servers: list[Skerry], prompt: str, count: int) -> None:
    nodes = [{"id": f"n{number}", "agentId": "plain", "prompt": prompt} for number in range(count)]
    await servers[0].call("POST", "/v1/workflows/execute", json={"graph": {"nodes": nodes}, "mode": "async"})


async def burst(servers: list[Skerry], send: Send, prompt: str, count: int, give_up_seconds: float) -> Result:
    server, began = servers[0], time.monotonic()
    await send(servers, prompt, count)
    await asyncio.sleep(2)
    asked_at = time.monotonic()
    _, asked_thread = await server.ask(prompt)
    asked_seconds = time.monotonic() - asked_at
    while time.monotonic() < began + give_up_seconds:
        if not (await server.call("GET", "/v1/runs?status=running&limit=1"))["runs"]:
            break
        await asyncio.sleep(0.2)
    seconds = time.monotonic() - began
    runs = (await server.call("GET", "/v1/runs?agentId=plain"))["runs"]
    async with server.http.post(f"{server.model_url}/counts") as reply:
        calls = (await reply.json())["calls"]
    return Result(
        Counter(run["status"] for run in runs if run["threadId"] != asked_thread), calls, seconds, asked_seconds
    )


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chaos.burst", description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--cap", type=int, default=20, help="the calls that the vendor takes at once")
    parser.add_argument("--seconds", type=float, default=0.5, help="how long a call takes")
    options, missed = parser.parse_args(), False
    prompt = f"{CAPPED}{options.cap} {options.seconds}"
    cases: list[tuple[str, Send, int, int]] = [
        ("runs", as_runs, options.runs, 1),
        ("runs on two servers", as_runs, options.runs, 2),
        ("workflow nodes", as_workflow, min(options.runs, NODES), 1),
    ]
    with scratch_folder() as folder, fake_model(folder) as model_url:
        print(describe_machine(folder))
        for name, send, count, processes in cases:
            least = count / options.cap * options.seconds
            async with AsyncExitStack() as running:
                servers = [
                    await running.enter_async_context(Skerry(folder / name, model_url).running())
                    for _ in range(processes)
                ]
                result = await burst(servers, send, prompt, count, 5 * least + 60)
            calls, times = result.calls / (count + 1), result.seconds / least
            print(
                f"{count:,} {name}: {dict(result.statuses)}, {calls:.2f} calls a run, {result.seconds:.1f} s, which is "
                f"{times:.2f} times the least. A sync run sent meanwhile took {result.asked_seconds:.1f} s.",
                flush=True,
            )
            missed |= result.statuses != {"completed": count} or calls >= MOST_CALLS_FOR_A_RUN
            missed |= send is as_runs and times > MOST_TIMES_THE_LEAST
    sys.exit(missed)


if __name__ == "__main__":
    asyncio.run(main())
