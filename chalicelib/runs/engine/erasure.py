"""Really removing a thread, with its messages, runs and events."""

import time
from collections.abc import Callable
from contextlib import suppress

from chalicelib.platform.damage import Damaged
from chalicelib.platform.errors import Conflict, NotFound
from chalicelib.platform.table import ConditionFailed, Delete, erase, walk
from chalicelib.resources.base import CamelModel
from chalicelib.resources.paging import Paging
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, StoredThread, thread_partition, trash
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.index import find_run, listings_of
from chalicelib.runs.engine.records import run_partition
from chalicelib.runs.engine.start import receipts_of
from chalicelib.runs.runtime import Delivery, Runtime

ERASE_JOB = "erase-thread"


class Emptied(CamelModel):
    deleted_count: int = 0
    protected_count: int = 0


async def empty_trash(runtime: Runtime, scope: Scope) -> Emptied:
    emptied = Emptied()
    for thread in (await trash(scope, Paging())).items:
        if thread.protected:
            emptied.protected_count += 1
        elif await erase_thread(runtime, scope, thread.id, _may_go):
            emptied.deleted_count += 1
    return emptied


async def erase_from_trash(runtime: Runtime, scope: Scope, thread_id: str) -> None:
    if await erase_thread(runtime, scope, thread_id, _may_go):
        return
    if (thread := await THREADS.find(scope, thread_id)) is None:
        raise THREADS.missing(thread_id)
    if thread.protected:
        raise Conflict("The thread is protected, so it was not erased.", code="thread_protected")
    raise Conflict("Only a thread in the trash can be erased. Move it there first.", code="not_in_trash")


def _may_go(thread: StoredThread) -> bool:
    return bool(thread.deleted_at) and not thread.protected


async def erase_thread(
    runtime: Runtime, scope: Scope, thread_id: str, still: Callable[[StoredThread], bool] = lambda _: True
) -> bool:
    """Cancels the thread's runs and erases it, if `still` holds for it at that moment."""
    while (thread := await THREADS.find(scope, thread_id)) and still(thread):
        for run_id in reversed(thread.pending):  # last first, so that no cancel starts the next
            with suppress(NotFound, Damaged):
                await cancel_run(runtime, scope, run_id)
        batch = scope.batch()
        THREADS.stage_removal(batch, scope, thread)
        backstop = batch.schedule(ERASE_JOB, scope.subject(thread_id), time.time() + scope.platform.pace.lease_seconds)
        try:
            await batch.commit()
        except ConditionFailed:
            continue
        await _erase_contents(runtime, scope, thread_id)
        await scope.table.transact(Delete(backstop.key))
        return True
    return False


async def finish_erasing(runtime: Runtime, delivery: Delivery) -> None:
    await _erase_contents(runtime, *Scope.of_subject(runtime.platform, delivery.job.subject))


async def _erase_contents(runtime: Runtime, scope: Scope, thread_id: str) -> None:
    """Removes each pointer after what it points to, so that it can start again after a crash."""
    for hook in runtime.on_erasure:
        await hook(scope, thread_id)
    async for item in walk(scope.table, thread_partition(thread_id), prefix="run_"):
        run = await find_run(scope, run_id := item.key.sort)
        receipts = await receipts_of(scope, run) if run else []
        await scope.table.transact(*map(Delete, [*await listings_of(scope, run_id, run), *receipts]))
        await erase(scope.table, run_partition(run_id))
    await erase(scope.table, thread_partition(thread_id))
