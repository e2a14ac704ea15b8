"""Loaded into each server by SKERRY_PLUGINS: a failing store and queue, a short lease, and tools that keep a ledger."""

import asyncio
import json
import os
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from chalicelib.knowledge.sites import crawl, reader
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.ports import Queue
from chalicelib.platform.spill import SpillingTable
from chalicelib.platform.table import ANY, ConditionFailed, Put, Table, Write, walk
from chalicelib.providers import reservation
from chalicelib.resources.base import JsonObject
from chalicelib.resources.budgets import METERS
from chalicelib.resources.meters import Meter
from chalicelib.runs.engine.leases import Leases
from chalicelib.runs.runtime import Runtime
from chalicelib.tools.tool import Tool, ToolContext

T = TypeVar("T")

LEASE_SECONDS = 1
HOLD_SECONDS = 5 * LEASE_SECONDS
ROUND_ADDRESSES = 3
"""A sync stores its progress after so many pages, and so is often killed with a part of it stored."""
READ_FAULTS = {"read failed": 0.002, "read stalled": 0.0005}
WRITE_FAULTS = {
    "write failed": 0.01,
    "write succeeded but reported failure": 0.01,
    "write reported failure and landed later": 0.005,
    "write stalled": 0.005,
    "writes cut off": 0.0005,
}
QUEUE_FAULTS = {"message came twice": 0.15, "message came again later": 0.15, "message lost": 0.03, "send failed": 0.02}
FAULTS_FILE, LEDGER_FILE, CALM_FILE = "faults.txt", "ledger.txt", "calm"
CREDENTIALS_FILE, HOLDS_FILE = "credentials.txt", "holds.txt"


def lines_of(file: Path) -> Counter[str]:
    return Counter(file.read_text().splitlines() if file.exists() else [])


def note(file: Path, line: str) -> None:
    with file.open("a") as opened:
        opened.write(line + "\n")


class Faults:
    def __init__(self, folder: Path, seed: str) -> None:
        self._folder, self._dice = folder, random.Random(seed)
        self._cut_off_until = 0.0
        self._later: set[asyncio.Task[None]] = set()

    def draw(self, chances: dict[str, float]) -> str | None:
        roll = self._dice.random()
        for fault, chance in chances.items():
            if (roll := roll - chance) < 0 and not (self._folder / CALM_FILE).exists():
                note(self._folder / FAULTS_FILE, fault)
                return fault
        return None

    def later(self, action: Callable[[], Awaitable[None]]) -> None:
        async def act() -> None:
            await self._stall()
            with suppress(ConditionFailed, StorageUnavailable):
                await action()

        self._later.add(task := asyncio.create_task(act()))
        task.add_done_callback(self._later.discard)

    async def read(self, read: Callable[..., Awaitable[T]], *arguments: Any, **options: Any) -> T:
        fault = self.draw(READ_FAULTS)
        if fault == "read failed":
            raise StorageUnavailable("Injected: a read failed.")
        found = await read(*arguments, **options)
        if fault:  # after the read, so that what its caller gets is out of date
            await self._stall()
        return found

    async def write(self, write: Callable[..., Awaitable[None]], *arguments: Any) -> None:
        now = asyncio.get_running_loop().time()
        match "write failed" if now < self._cut_off_until else self.draw(WRITE_FAULTS):
            case None:
                return await write(*arguments)
            case "write stalled":
                await self._stall()
                return await write(*arguments)
            case "write succeeded but reported failure":
                await write(*arguments)
            case "write reported failure and landed later":
                self.later(partial(write, *arguments))
            case "writes cut off":
                self._cut_off_until = now + 1.5 * LEASE_SECONDS
        raise StorageUnavailable("Injected: a write failed.")

    async def _stall(self) -> None:
        await asyncio.sleep(self._dice.uniform(0, 2.5 * LEASE_SECONDS))


class FaultyStore:
    """A table or a blob store."""

    def __init__(self, store: object, faults: Faults) -> None:
        for names, through in ((("get", "query"), faults.read), (("transact", "put", "delete"), faults.write)):
            vars(self).update({name: partial(through, getattr(store, name)) for name in names if hasattr(store, name)})
        self.count = getattr(store, "count", None)


class FaultyQueue:
    def __init__(self, queue: Queue, faults: Faults) -> None:
        self._queue, self._faults = queue, faults

    async def send(self, body: str) -> None:
        match self._faults.draw(QUEUE_FAULTS):
            case "message lost":
                return
            case "send failed":
                raise StorageUnavailable("Injected: the queue refused a message.")
            case "message came twice":
                await self._queue.send(body)
            case "message came again later":
                self._faults.later(partial(self._queue.send, body))
        await self._queue.send(body)


def remove_fence(table: Table) -> None:
    """A claim is still exclusive, but nothing checks that a worker's later writes come from the lease's holder."""
    transact = table.transact

    def unfenced(writes: Sequence[Write]) -> Sequence[Write]:
        if any(isinstance(write, Put) and write.key.sort == "lease" for write in writes):
            return writes
        return [replace(put, expect=ANY) if isinstance(put, Put) and put.key.sort == "run" else put for put in writes]

    table.transact = lambda *writes: transact(*unfenced(writes))


def note_holds(table: Table, file: Path) -> None:
    """Notes the prompt of each hold on a budget before it is written, so that no kill hides one from the audit."""
    transact = table.transact

    async def noting(*writes: Write) -> None:
        for put in writes:
            if isinstance(put, Put) and put.key.partition.endswith(METERS):
                for call_id, hold in Meter.model_validate_json(put.value).holds.items():
                    note(file, f"{put.key.sort} {call_id} {hold.prompt}")
        await transact(*writes)

    table.transact = noting


async def read_meter(context: ToolContext, arguments: JsonObject) -> JsonObject:
    """What no route shows of a subject's budget: its holds, and how much of its spending was output."""
    items = walk(context.scope.table, context.scope.partition(METERS), prefix=str(arguments["prefix"]))
    meters = [Meter.read(item) async for item in items]
    return {
        "holds": sum(len(meter.holds) for meter in meters),
        "output": sum(usage.output_tokens for meter in meters for usage in meter.spent.values()),
    }


async def read_pages_here(module: str, sent: bytes, profile_id: str) -> bytes:
    """On a busy machine, the reader's own process takes longer to start than a server of the campaign lives."""
    return json.dumps([reader.read(reader.Markup(*markup)) for markup in json.loads(sent)]).encode()


def plug_in(runtime: Runtime) -> None:
    platform, folder = runtime.platform, Path(os.environ["CHAOS_FOLDER"])
    faults, bare = Faults(folder, os.environ["CHAOS_SEED"]), platform.table.inner
    if os.environ["CHAOS_FENCE"] == "off":
        remove_fence(bare)
    note_holds(bare, folder / HOLDS_FILE)
    platform.blobs = FaultyStore(platform.blobs, faults)
    platform.table = SpillingTable(FaultyStore(bare, faults), platform.blobs)
    platform.queue = FaultyQueue(platform.queue, faults)
    platform.pace = replace(platform.pace, lease_seconds=LEASE_SECONDS)
    runtime.leases = Leases(platform)
    reservation.HOLD_SECONDS = HOLD_SECONDS
    crawl.ROUND_ADDRESSES, crawl.run_child = ROUND_ADDRESSES, read_pages_here

    async def act(context: ToolContext, arguments: JsonObject) -> str:
        note(folder / LEDGER_FILE, str(arguments["token"]))
        await asyncio.sleep(arguments["seconds"])
        return "done"

    async def whoami(context: ToolContext, arguments: JsonObject) -> str:
        await asyncio.sleep(arguments["seconds"])
        note(folder / CREDENTIALS_FILE, given := f"{arguments['token']} {context.user_id} {context.secrets.get('crm')}")
        note(folder / LEDGER_FILE, str(arguments["token"]))
        return given

    tool = partial(Tool, description="Acts.", input_schema={"type": "object"})
    runtime.tools.add(tool(name="safe", run=act, repeatable=True))
    runtime.tools.add(tool(name="unsafe", run=act))
    runtime.tools.add(tool(name="guarded", run=act, requires_approval=True))
    runtime.tools.add(tool(name="whoami", run=whoami, repeatable=True))
    runtime.tools.add(tool(name="meter", run=read_meter))
