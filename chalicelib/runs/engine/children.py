"""Runs that another run starts and waits for, each on a thread of its own. A child's ending is its answer."""

from contextlib import suppress
from typing import Literal

from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import Damaged
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import ABSENT, Check, Key, Put, walk
from chalicelib.platform.tracing import span_id
from chalicelib.resources.anonymization import combined
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import thread_partition
from chalicelib.resources.usage import Usage
from chalicelib.runs.engine.context import Abandoned, RunContext
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.erasure import erase_thread
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.records import RunSpec, Status, StoredRun, run_key
from chalicelib.runs.engine.start import Submission, new_thread, stage_run
from chalicelib.runs.engine.waits import Request, Wait
from chalicelib.runs.runtime import Delivery, Runtime

CANCEL_CHILDREN_JOB = "cancel-children"


class Child(Request):
    kind: Literal["child"] = "child"
    run_id: str
    thread_id: str

    @property
    def id(self) -> str:
        return self.run_id


class ChildResult(CamelModel):
    run_id: str
    thread_id: str
    status: Status
    content: str | None = None
    error: str | None = None
    usage: Usage


CHILD = Wait("child", ChildResult)


def stage_child(context: RunContext, step: str, spec: RunSpec) -> Child:
    """Stages a child run as a step, so it starts once, and only if this worker still speaks for its parent.

    It acts for the same principal, with the same secrets, and masks what its parent does.
    A child takes up to 23 writes, so flush after every few.
    Its span is under that of the call which `step` is part of, or else under the run's.
    """
    run, batch = context.run, context.journal.staged
    below = {"parent_run_id": run.run_id, "depth": context.spec.depth + 1, "trial": context.spec.trial}
    spec = spec.model_copy(update=below | {"anonymize": combined(spec.anonymize, context.spec.anonymization)})
    inherited = {"parent_thread_id": run.thread_id, "user_id": run.user_id, "group_id": run.group_id}
    thread = new_thread(context.scope, spec).model_copy(update=inherited)
    trace = run.trace.under(span_id(run.run_id, step.rpartition("/")[0])) if run.trace else None
    submission = Submission(spec, thread, trace=trace, secrets_of=run.secrets_of)
    child = Child(run_id=stage_run(batch, context.scope, submission).run_id, thread_id=thread.id)
    batch.add(Put(Key(thread_partition(run.thread_id), f"child#{run.run_id}#{child.run_id}"), child.encode()))
    run.has_children = True
    context.journal.record(step, child)
    return child


async def children_of(scope: Scope, thread_id: str, run_id: str = "") -> list[Child]:
    """Those of one run, or of all the thread's runs."""
    items = walk(scope.table, thread_partition(thread_id), prefix=f"child#{run_id}")
    return [Child.model_validate_json(item.value) async for item in items]


def _ended_early_key(run_id: str) -> Key:
    """A mark for a child's ending to be conditional on. The parent's record would do, but it changes too often."""
    return run_key(run_id, "ended-early")


async def tell_family(batch: Batch, scope: Scope, run: StoredRun) -> None:
    """An ending answers the run's parent, and stops its children unless it completed.

    Once a run has ended early, its children can end only as cancelled, so what it reported of them stays true.
    """
    if run.parent_run_id and (parent := await find_run(scope, run.parent_run_id)):
        if parent.status == "running":
            CHILD.stage_answer(batch, parent.run_id, run.run_id, run.narrow_to(ChildResult))
            batch.add(Check(_ended_early_key(parent.run_id), ABSENT))
        elif parent.ended_early and run.status != "cancelled":
            raise Abandoned
    if run.has_children and run.ended_early:
        batch.add(Put(_ended_early_key(run.run_id), b"{}"))
        batch.start(CANCEL_CHILDREN_JOB, scope.subject(run.run_id))


async def cancel_children(runtime: Runtime, delivery: Delivery) -> None:
    scope, run_id = Scope.of_subject(runtime.platform, delivery.job.subject)
    if run := await find_run(scope, run_id):
        for child in await children_of(scope, run.thread_id, run_id):
            with suppress(NotFound, Damaged):
                await cancel_run(runtime, scope, child.run_id)


async def erase_children(runtime: Runtime, scope: Scope, thread_id: str) -> None:
    for child in await children_of(scope, thread_id):
        await erase_thread(runtime, scope, child.thread_id)
