"""Runs that another run starts and waits for, each on a thread of its own."""

from contextlib import suppress

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import ABSENT, Check, Key, Put, walk
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, thread_partition
from chalicelib.runs.engine.ancestors import Abandoned, ended_early, ended_early_key
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.erasure import erase_thread
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.records import RunSpec, StoredRun
from chalicelib.runs.engine.start import check_input, new_thread, stage_run
from chalicelib.runs.engine.worker import wake
from chalicelib.runs.runtime import Delivery, Runtime

CANCEL_CHILDREN_JOB = "cancel-children"


class Child(CamelModel):
    run_id: str
    thread_id: str


def stage_child(context: RunContext, step: str, spec: RunSpec) -> Child:
    """Stages a child run as a step, so it starts once, and only if this worker still speaks for its parent.

    A child takes nine writes: flush the journal after every few. Its ending wakes the parent.
    """
    check_input(spec.input)
    run, batch = context.run, context.journal.staged
    spec = spec.model_copy(update={"parent_run_id": run.run_id, "depth": context.spec.depth + 1})
    thread = new_thread(spec).model_copy(update={"parent_thread_id": run.thread_id})
    child = stage_run(batch, context.scope, spec, thread).narrow_to(Child)
    batch.add(Put(Key(thread_partition(run.thread_id), f"child#{run.run_id}#{child.run_id}"), child.encode()))
    run.has_children = True
    context.journal.record(step, child)
    return child


async def children_of(scope: Scope, thread_id: str, run_id: str = "") -> list[Child]:
    """Those of one run, or of all the thread's runs."""
    items = walk(scope.table, thread_partition(thread_id), prefix=f"child#{run_id}")
    return [Child.model_validate_json(item.value) async for item in items]


async def tell_family(batch: Batch, scope: Scope, run: StoredRun) -> None:
    """An ending wakes the run's parent, and stops its children unless it completed.

    Once a run has ended early, its children can end only as cancelled, so what it reported of them stays true.
    """
    if run.parent_run_id and (parent := await find_run(scope, run.parent_run_id)):
        if parent.status == "running":
            wake(batch, parent.run_id)
            batch.add(Check(ended_early_key(parent.run_id), ABSENT))
        elif ended_early(parent) and run.status != "cancelled":
            raise Abandoned
        if parent.sub_agents and (thread := await THREADS.find(scope, parent.thread_id)):
            for history in thread.sub_agent_histories or ():
                if history.run_id == run.run_id:
                    history.status = run.status
            THREADS.stage(batch, scope, thread)
    if run.has_children and ended_early(run):
        batch.add(Put(ended_early_key(run.run_id), b"{}"))
        batch.start(CANCEL_CHILDREN_JOB, scope.subject(run.run_id))


async def cancel_children(runtime: Runtime, delivery: Delivery) -> None:
    scope, run_id = Scope.of_subject(runtime.platform, delivery.job.subject)
    if run := await find_run(scope, run_id):
        for child in await children_of(scope, run.thread_id, run_id):
            with suppress(NotFound):
                await cancel_run(runtime, scope, child.run_id)


async def erase_children(runtime: Runtime, scope: Scope, thread_id: str) -> None:
    for child in await children_of(scope, thread_id):
        await erase_thread(runtime, scope, child.thread_id)
