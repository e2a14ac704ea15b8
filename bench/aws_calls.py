"""Counts the AWS calls of an idle minute and of a plain run, on moto: `python -m bench.aws_calls`."""

import asyncio
import json
import math
import tempfile
from collections import Counter
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from botocore.client import BaseClient

from chalicelib.platform.aws.spread import shards_of
from chalicelib.platform.ports import LAMBDA
from chalicelib.platform.settings import Settings
from chalicelib.platform.signals import Signals
from chalicelib.resources.base import now
from chalicelib.wiring import assemble
from skerry.app import app
from skerry.local.backends import open_backend
from skerry.local.invoke import invoke
from skerry.local.lambda_events import tick_event
from tests.support.manual_queue import ManualQueue, drain
from tests.support.vendors import ModelServer, Say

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


def print_ceilings() -> None:
    """The runs a second at which each of the profile's partitions would take 1,000 units a second in every shard."""
    units: Counter[str] = Counter()
    for shard, count in written.items():
        if shard.startswith("default#") and not shard.endswith("#sums"):  # many runs share one write of the sums
            units[shard.partition("~")[0]] += count
    for partition, count in units.most_common():
        shards = len(shards_of(partition))
        print(f"{1000 * shards // count:5} runs/s: {count} units over {shards} shards of {partition[:60]}")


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


async def tick() -> None:
    await invoke(app, tick_event(now()))


async def plain_run(token: str) -> None:
    """Submits a run whose answer is 200 words over 5 s, and reads its events meanwhile."""
    headers = {"Authorization": f"Bearer {token}"}
    body = json.dumps({"agentId": "general", "input": {"message": "Tell me about tides."}})
    accepted: Any = await invoke(app, {"httpMethod": "POST", "path": "/v1/runs", "headers": headers, "body": body})
    path = f"/v1/runs/{json.loads(accepted['body'])['runId']}/events"
    worker = replace(app.runtime, platform=replace(app.runtime.platform, signals=Signals()))  # as another function
    await asyncio.gather(invoke(app, {"httpMethod": "GET", "path": path, "headers": headers}), drain(worker))


async def main(model: ModelServer, folder: Path) -> None:
    model.script("tides", Say("word " * 200, delay=0.025))
    settings = Settings.model_construct(model="openai-compatible/scripted", environ=model.environment())
    async with open_backend("moto", folder, settings) as backend:
        app.runtime = assemble(replace(backend.platform, queue=ManualQueue(), pace=LAMBDA))
        token = backend.platform.secrets.api_token.get_secret_value()
        async with aclosing(app.runtime.models):
            await plain_run(token)  # the first also creates the profile
            await tick()
            for name, work in (("idle tick", tick()), ("plain run", plain_run(token)), ("tick after it", tick())):
                counts.clear()
                with patch.object(BaseClient, "_make_api_call", counted):
                    await work
                print(name, dict(sorted(counts.items())))
            print_ceilings()


if __name__ == "__main__":
    with ModelServer() as server, tempfile.TemporaryDirectory() as name:
        asyncio.run(main(server, Path(name)))
