"""Finding runs: by id, by thread, and in each profile's list."""

from collections.abc import AsyncIterator

from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import parse, unless_damaged
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import Key, Put, walk
from chalicelib.resources.base import CamelModel
from chalicelib.resources.changes import Change, log_change
from chalicelib.resources.paging import Page, Paging, take_page
from chalicelib.resources.scope import Scope
from chalicelib.resources.spending import Period
from chalicelib.resources.threads import THREADS, thread_partition
from chalicelib.runs.engine.records import Status, StoredRun, run_key


class Summary(CamelModel):
    """What the list can be filtered by without reading each run."""

    status: Status | None = None
    agent_id: str | None = None
    trigger_id: str | None = None

    def admits(self, run: "Summary | StoredRun") -> bool:
        return all(getattr(self, name) in (None, getattr(run, name)) for name in Summary.model_fields)


class RunQuery(Summary, Period, Paging):
    thread_id: str | None = None


def list_key(scope: Scope, run_id: str) -> Key:
    return Key(scope.partition("runs"), run_id)


def thread_run_key(thread_id: str, run_id: str) -> Key:
    return Key(thread_partition(thread_id), run_id)


def stage_status(batch: Batch, scope: Scope, run: StoredRun) -> None:
    summary = Summary(status=run.status, agent_id=run.agent_id, trigger_id=run.trigger_id)
    batch.add(Put(list_key(scope, run.run_id), summary.encode()))
    change = Change(type="RUN_CHANGED", thread_id=run.thread_id, run_id=run.run_id, status=run.status)
    log_change(batch, scope, change, run.user_id)


async def _read_run(scope: Scope, run_id: str) -> StoredRun | None:
    item = await scope.table.get(run_key(run_id))
    run = parse(item, StoredRun) if item else None
    return run if run and run.profile_id == scope.profile_id and scope.sees(run.user_id) else None


async def find_run(scope: Scope, run_id: str) -> StoredRun | None:
    """A damaged run is not found, so that it spoils no list and no relative. `get_run` names the damage."""
    return await unless_damaged(_read_run(scope, run_id))


async def is_running(scope: Scope, run_id: str) -> bool:
    run = await unless_damaged(find_run(scope, run_id))
    return run is not None and run.status == "running"


async def get_run(scope: Scope, run_id: str) -> StoredRun:
    if run := await _read_run(scope, run_id):
        return run
    raise NotFound(f"There is no run with the id {run_id[:200]!r}.")


async def list_runs(scope: Scope, query: RunQuery) -> Page[StoredRun]:
    after, before = query.bounds("run")
    before = min(filter(None, (before, query.position)), default=None)
    if query.thread_id and not await THREADS.find(scope, query.thread_id):
        return Page([])
    partition = thread_partition(query.thread_id) if query.thread_id else scope.partition("runs")

    async def rows() -> AsyncIterator[tuple[str, StoredRun]]:
        async for item in walk(scope.table, partition, prefix="run_", after=after, before=before, descending=True):
            if query.thread_id or query.admits(Summary.model_validate_json(item.value)):
                run = await find_run(scope, item.key.sort)
                if run and query.admits(run):
                    yield run.run_id, run

    return await take_page(rows(), query)
