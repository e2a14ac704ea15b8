"""What filtered pages and `/usage` cost with more runs, and a user's pages with more users: `python -m bench.lists`."""

import argparse
import asyncio
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

from bench.harness.load import describe_machine, scratch_folder
from bench.harness.servers import Server, Skerry
from chalicelib.platform.format import FORMAT_KEY, PROGRESS_KEY
from chalicelib.platform.settings import Settings
from chalicelib.platform.table import MAX_WRITES, Put
from chalicelib.resources.base import iso, new_id, now
from chalicelib.resources.scope import Scope
from chalicelib.resources.spending import NEW, Spend
from chalicelib.resources.threads import THREADS, StoredThread
from chalicelib.resources.usage import Usage
from chalicelib.runs.engine.index import Summary, list_key
from chalicelib.runs.engine.records import StoredRun, run_key
from skerry.local.backends import DATABASE_FILE, open_backend

RUNS, TURNS, DAYS, MATCHES = 200_000, 5, 30, 20
THREADS_EACH, FEW_USERS = 4, 10
ROUNDS, REQUESTS = 5, 60


def conversation(scope: Scope, number: int, at: datetime, *, rare: bool) -> Iterator[Put]:
    """A thread with its runs and their spending, as format 2 stored them."""
    user = number // THREADS_EACH
    user_id, group_id = ("ada", "acme") if rare else (f"user{user}", f"group{user % 10}")
    thread = StoredThread(id=new_id("thr", at), created_at=at, updated_at=at, user_id=user_id, group_id=group_id)
    if rare:
        thread.escalated, thread.visitor_id = True, "vis_rare"
    yield Put(THREADS.key(scope, thread.id), thread.encode())
    for turn in range(TURNS):
        run = StoredRun(
            run_id=new_id("run", at),
            thread_id=thread.id,
            agent_id=f"agent{number % 3}",
            status="error" if rare and not turn else "completed",
            content="An answer. " * 20,
            usage=Usage(input_tokens=100, output_tokens=20),
            created_at=at,
            profile_id=scope.profile_id,
            turn=turn,
            user_id=user_id,
            group_id=group_id,
        )
        yield Put(run_key(run.run_id), run.encode())
        yield Put(list_key(scope, run.run_id), run.narrow_to(Summary).encode())
        spend = Spend(at=at, model="a/b", usage=run.usage, agent_id=run.agent_id, user_id=user_id, group_id=group_id)
        yield spend.put(scope)


async def seed(folder: Path, runs: int, end: datetime) -> None:
    count = runs // TURNS
    async with open_backend("embedded", folder / "data", Settings(environ={})) as backend:
        scope, gap = Scope(backend.platform, "default"), timedelta(days=DAYS) / count
        writes = (
            put
            for number in range(count)
            for put in conversation(scope, number, end - gap * (count - number), rare=number % (count // MATCHES) == 0)
        )
        while batches := [batch for _ in range(100) if (batch := list(islice(writes, MAX_WRITES)))]:
            await asyncio.gather(*(scope.table.transact(*batch) for batch in batches))
        await scope.table.transact(Put(FORMAT_KEY, b"2"))


async def upgrade(server: Server, runs: int) -> None:
    """Waits until the server has built its indexes and summed its ledger by itself."""
    unfinished = "SELECT 1 FROM items WHERE (partition = ? AND sort = ?) OR partition = ? LIMIT 1"
    with closing(sqlite3.connect(server.folder / "data" / DATABASE_FILE)) as database:
        while database.execute(unfinished, (*PROGRESS_KEY, f"default#{NEW}")).fetchall():  # noqa: ASYNC110
            await asyncio.sleep(1)
    print(f"Upgrading {runs:,} runs took {server.cpu_seconds():.0f} s of CPU.", flush=True)
    if (total := (await server.call("GET", "/v1/usage"))["total"]["totalTokens"]) != 120 * runs:
        raise RuntimeError(f"The usage of {runs} runs is {total} tokens.")


async def cpu_ms(server: Server, path: str, headers: dict[str, str] | None) -> float:
    began = server.cpu_seconds()
    for _ in range(REQUESTS):
        answer = await server.call("GET", path, headers=headers)
    if len(next(iter(answer.values()))) != MATCHES and "/usage" not in path:
        raise RuntimeError(f"{path} gave a wrong page.")
    return 1000 * (server.cpu_seconds() - began) / REQUESTS


async def compare(small: Server, large: Server, path: str, headers: dict[str, str] | None = None) -> None:
    """The servers take turns, and the first round only warms them."""
    pairs = [(await cpu_ms(small, path, headers), await cpu_ms(large, path, headers)) for _ in range(ROUNDS + 1)]
    few, many = (sum(each) / ROUNDS for each in zip(*pairs[1:], strict=True))
    print(f"  {path}: {few:.2f} ms; {many:.2f} ms: {many / few:.2f}×", flush=True)


async def main(runs: int) -> None:
    end = now()
    filters = ["escalated=true", "visitorId=vis_rare", "userId=ada", "groupId=acme", "sort=updated"]
    paths = [
        *(f"/v1/threads?{each}&limit={MATCHES}" for each in filters),
        *(f"/v1/runs?{each}&limit={MATCHES}" for each in ("status=error", "userId=ada")),
        *(f"/v1/usage?groupBy={each}" for each in ("day", "agent", "group")),
        f"/v1/usage?since={iso((end - timedelta(days=7)).replace(minute=35))}",
    ]
    with scratch_folder() as folder:
        print(describe_machine(folder))
        tiny, small, large = (Skerry(folder / name, "http://127.0.0.1:1") for name in ("tiny", "small", "large"))
        sizes = {tiny: FEW_USERS * THREADS_EACH * TURNS, small: runs // 10, large: runs}
        for server, size in sizes.items():
            await seed(server.folder, size, end)
        async with tiny.running(), small.running(), large.running():
            for server, size in sizes.items():
                await upgrade(server, size)
            print(f"CPU for a request with {runs // 10:,} runs; with {runs:,}:")
            for path in paths:
                await compare(small, large, path)
            print(f"CPU for a user's request among {FEW_USERS} others; among {runs // TURNS // THREADS_EACH:,}:")
            for path in ("threads?", "threads?sort=updated&", "runs?"):
                await compare(tiny, large, f"/v1/{path}limit={MATCHES}", {"X-User-Id": "ada"})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=RUNS, help="in the larger store")
    asyncio.run(main(parser.parse_args().runs))
