"""Finding runs: by id, by thread, and in each profile's list."""

from collections.abc import Awaitable, Callable

from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import parse, parse_if_sound, unless_damaged
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import Key, Put
from chalicelib.resources.changes import Change, log_change
from chalicelib.resources.indexes import look_up
from chalicelib.resources.paging import Page, Paging, take_page
from chalicelib.resources.repository import Owned
from chalicelib.resources.scope import Scope
from chalicelib.resources.spending import Period
from chalicelib.resources.threads import THREADS, thread_partition
from chalicelib.runs.engine.records import RUN_INDEXES, Phase, Rating, Status, StoredRun, run_key


class Summary(Owned):
    """A run's row in its profile's list. It names the run's index rows even if the run itself is damaged."""

    status: Status | None = None
    agent_id: str | None = None
    trigger_id: str | None = None
    rating: Rating | None = None
    unanswered: bool | None = None
    eval_id: str | None = None


class RunQuery(Summary, Period, Paging):
    thread_id: str | None = None
    phase: Phase | None = None


def list_key(scope: Scope, run_id: str) -> Key:
    return Key(scope.partition("runs"), run_id)


def thread_run_key(thread_id: str, run_id: str) -> Key:
    return Key(thread_partition(thread_id), run_id)


def stage_status(batch: Batch, scope: Scope, run: StoredRun) -> None:
    summary = run.narrow_to(Summary)
    batch.add(Put(list_key(scope, run.run_id), summary.encode()))
    change = Change(type="RUN_CHANGED", thread_id=run.thread_id, run_id=run.run_id, status=run.status)
    log_change(batch, scope, change, run.user_id)


async def _read_run(scope: Scope, run_id: str) -> StoredRun | None:
    item = await scope.table.get(run_key(run_id))
    run = parse(item, StoredRun) if item else None
    if run and scope.principal.sees_only_visitors and not await THREADS.find(scope, run.thread_id):
        return None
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


async def listings_of(scope: Scope, run_id: str, run: StoredRun | None) -> list[Key]:
    """The rows that list a run. `run` is None if it is damaged or gone."""
    key = list_key(scope, run_id)
    known = run or ((item := await scope.table.get(key)) and parse_if_sound(item, Summary))
    return [key, *RUN_INDEXES.rows(scope, run_id, known)]


async def list_runs(
    scope: Scope, query: RunQuery, shown: Callable[[StoredRun], Awaitable[StoredRun]] | None = None
) -> Page[StoredRun]:
    """`shown` gives a run as the caller will see it, which is what the filters apply to."""
    after, before = query.bounds("run")
    before = min(filter(None, (before, query.position)), default=None)
    if query.phase and not query.status:  # the common phases have no index, but only unfinished runs have a phase
        query = query.model_copy(update={"status": "running"})
    if query.thread_id:
        if not await THREADS.find(scope, query.thread_id):
            return Page([])
        partition = thread_partition(query.thread_id)
    else:
        partition = RUN_INDEXES.partition_for(scope, query) or scope.partition("runs")

    async def find(run_id: str) -> StoredRun | None:
        run = await find_run(scope, run_id)
        return await shown(run) if run and shown else run

    # A thread's partition holds other items too. Every run's id lies between these two bounds.
    after, before = after or "run_", min(before or "run`", "run`")
    runs = look_up(scope, partition, find, after=after, before=before, descending=True, batch=query.batch)

    def admits(run: StoredRun) -> bool:
        is_asked_for = not run.eval_id or bool(query.eval_id or query.thread_id or scope.principal.kind == "system")
        return is_asked_for and RUN_INDEXES.admits(query, run)

    return await take_page(runs, query, admits)
