"""Counts the AWS calls of an idle minute and of a plain run on moto, and prices them: `python -m bench.aws_calls`.

It runs on a simulated clock, so a busy machine gives the same counts as a quiet one.
"""

import asyncio
import json
import math
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from aiohttp import web
from botocore.client import BaseClient

from bench.simulated_time import SimulatedLoop
from chalicelib.platform.aws.spread import shards_of
from chalicelib.platform.ports import LAMBDA, Platform
from chalicelib.platform.settings import Settings
from chalicelib.platform.signals import Signals
from chalicelib.resources.base import now
from chalicelib.runs.runtime import Runtime
from chalicelib.wiring import assemble
from chalicelib.workers.queue import deliver
from chalicelib.workers.small import RunsStartSmall, make_small
from skerry.app import app
from skerry.infra.swagger import streaming_function
from skerry.infra.template import SIZES
from skerry.local.backends import open_backend
from skerry.local.invoke import invoke
from skerry.local.lambda_events import tick_event
from tests.support.manual_queue import ManualQueue

WORDS, WORD_SECONDS = 200, 0.025
CALL_SECONDS = 0.01
"""What a call to AWS is assumed to take."""
BILLED_SECONDS = 5.5
"""What the worker and the stream are each assumed to take with a whole CPU."""
WHOLE_CPU_MB = 1769
DOLLARS_A_MILLION = {
    "write units": 0.625,
    "read units": 0.125,
    "GB-seconds": 16.67,
    "API Gateway requests": 3.5,
    "SQS requests": 0.4,
    "invocations": 0.2,
}
REQUESTS = {"API Gateway requests": 2, "SQS requests": 3, "invocations": 3}
"""A run is sent and read, and its message is sent, received and deleted."""
RELEASE = {"write units": 134, "read units": 72, "GB-seconds": BILLED_SECONDS * 2 * 2, **REQUESTS}
"""What this module counted for the same run in release 0.1.0, whose worker and stream had 2 GB each."""
BUSY_RUNS = 10

counts: Counter[str] = Counter()
written: Counter[str] = Counter()
"""Write units by partition key."""
make_call = BaseClient._make_api_call


def size(item: dict[str, Any]) -> int:
    return sum(len(name) + len(value) for name, typed in item.items() for value in typed.values())


def count_write(write: dict[str, Any], price: int) -> None:
    units = price * (math.ceil(size(write.get("Item", {})) / 1024) or 1)
    counts["write units"] += units
    written[(write.get("Item") or write["Key"])["pk"]["S"]] += units


def print_ceilings(runs: int) -> None:
    """The runs a second at which each of the profile's partitions would take 1,000 units a second in every shard."""
    units: Counter[str] = Counter()
    for shard, count in written.items():
        if shard.startswith("default#") and not shard.endswith("#sums"):  # many runs share one write of the sums
            units[shard.partition("~")[0]] += count
    for partition, count in units.most_common():
        shards = len(shards_of(partition))
        print(
            f"{1000 * shards * runs // count:5} runs/s: {count / runs} units over {shards} shards of {partition[:60]}"
        )


def counted(client: BaseClient, operation: str, request: dict[str, Any]) -> Any:
    """Units by DynamoDB's rules: 1 KB a write, twice that in a transaction, and 4 KB a consistent read."""
    reply = make_call(client, operation, request)
    if operation in ("GetItem", "Query"):
        counts["read units"] += math.ceil(sum(map(size, reply.get("Items", [reply.get("Item", {})]))) / 4096) or 1
    elif operation == "TransactWriteItems":
        for action in request["TransactItems"]:
            count_write(*action.values(), price=2)
    elif operation.endswith("Item"):
        count_write(request, price=1)
    if operation != "ReceiveMessage":  # the emulator's own poller
        counts[operation] += 1
    return reply


async def answer(request: web.Request) -> web.StreamResponse:
    def chunk(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return b"data: %s\n\n" % json.dumps({"id": "1", "model": "paced", "choices": choices}).encode()

    await request.read()
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for _ in range(WORDS):
        await asyncio.sleep(WORD_SECONDS)
        await response.write(chunk({"content": "word "}))
    await response.write_eof(chunk({}, "stop") + b"data: [DONE]\n\n")
    return response


@asynccontextmanager
async def paced_model() -> AsyncIterator[Settings]:
    """It shares this event loop, and so keeps its time."""
    server = web.Application()
    server.router.add_post("/chat/completions", answer)
    runner = web.AppRunner(server)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    environ = {"SKERRY_OPENAI_COMPATIBLE_BASE_URL": f"http://127.0.0.1:{runner.addresses[0][1]}"}
    try:
        yield Settings.model_construct(model="openai-compatible/paced", environ=environ)
    finally:
        await runner.cleanup()


def small_worker(platform: Platform) -> Runtime:
    """As another function, it signals no reader."""
    runtime = assemble(replace(platform, signals=Signals()))
    make_small(runtime)
    return runtime


async def plain_run(worker: Runtime, queues: RunsStartSmall) -> None:
    """Submits a run whose answer is 200 words over 5 s, and reads its events meanwhile."""
    headers = {"Authorization": f"Bearer {worker.platform.secrets.api_token.get_secret_value()}"}
    body = json.dumps({"agentId": "general", "input": {"message": "Tell me about tides."}})
    began = time.monotonic()
    accepted: Any = await invoke(app, {"httpMethod": "POST", "path": "/v1/runs", "headers": headers, "body": body})
    counts["ms to accept"] += round(1000 * (time.monotonic() - began))
    path = f"/v1/runs/{json.loads(accepted['body'])['runId']}/events"
    reading = invoke(app, {"httpMethod": "GET", "path": path, "headers": headers})
    stream, _ = await asyncio.gather(reading, deliver(worker, queues.small.take()))
    assert "GENERATION_COMPLETE" in stream["body"], stream
    assert not queues.small.bodies + queues.large.bodies, "The estimate knows of one message, for the small worker."


def dollars(amounts: Mapping[str, float]) -> float:
    """For 1,000 runs that each use these amounts."""
    return sum(amount * DOLLARS_A_MILLION[name] / 1000 for name, amount in amounts.items())


def gb_seconds(run: Mapping[str, float], worker: str) -> float:
    """All CPU time is charged to the smallest function as if none overlapped a wait. Moto's and the model's count."""
    accepting = SIZES[streaming_function("POST", "/v1/runs")][0]
    streaming, working = SIZES[streaming_function("GET", "/v1/runs/{id}/events")][0], SIZES[worker][0]
    waiting = run["ms to accept"] / 1000 * accepting + BILLED_SECONDS * (streaming + working)
    slowed = run["ms of CPU"] / 1000 * max(WHOLE_CPU_MB - min(accepting, streaming, working), 0)
    return (waiting + slowed) / 1024


def print_estimate(run: Mapping[str, float]) -> None:
    amounts = {name: run[name] for name in ("write units", "read units")} | REQUESTS
    small, large = (amounts | {"GB-seconds": gb_seconds(run, worker)} for worker in ("SmallWorker", "Worker"))
    for name in DOLLARS_A_MILLION:
        print(f"{name:>22}", *(f"{side[name]:7.1f} ${dollars({name: side[name]}):.3f}" for side in (RELEASE, small)))
    for where, side in {"in the release": RELEASE, "today": small, "today, on the large worker": large}.items():
        print(f"1,000 runs cost ${dollars(side):.3f} {where}: {dollars(side) / dollars(RELEASE):.0%}")


async def count_minute(runs: int, worker: Runtime, queues: RunsStartSmall) -> Counter[str]:
    """The calls of so many runs, and of the tick that sums their usage."""
    counts.clear()
    written.clear()
    with patch.object(BaseClient, "_make_api_call", counted):
        began = time.process_time()
        for _ in range(runs):
            await plain_run(worker, queues)
        counts["ms of CPU"] = round(1000 * (time.process_time() - began))
        await invoke(app, tick_event(now()))
    print(f"\nA minute with {runs} run(s):", dict(sorted(counts.items())))
    return counts.copy()


async def main(folder: Path) -> None:
    async with paced_model() as settings, open_backend("moto", folder, settings) as backend:
        platform, queues = replace(backend.platform, pace=LAMBDA), RunsStartSmall(ManualQueue(), ManualQueue())
        app.runtime = assemble(replace(platform, queue=queues))
        worker = small_worker(replace(platform, queue=queues.large))
        async with aclosing(worker.models):
            await plain_run(worker, queues)  # the first also creates the profile
            await invoke(app, tick_event(now()))
            idle = await count_minute(0, worker, queues)
            for runs in (1, BUSY_RUNS):
                added = await count_minute(runs, worker, queues) - idle
                print_estimate({name: amount / runs for name, amount in added.items()})
            print_ceilings(BUSY_RUNS)


if __name__ == "__main__":
    loop = SimulatedLoop(CALL_SECONDS)
    with (
        tempfile.TemporaryDirectory() as name,
        patch.object(time, "monotonic", loop.time),
        asyncio.Runner(loop_factory=lambda: loop) as runner,
    ):
        runner.run(main(Path(name)))
