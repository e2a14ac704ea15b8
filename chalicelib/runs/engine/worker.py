"""The job that carries a run forward: claim it, run its program, then end it, park it or hand it on."""

import asyncio
import logging
import time
from contextlib import suppress

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import NotFound, SkerryError, StorageUnavailable
from chalicelib.platform.logs import logging_about, report
from chalicelib.platform.table import Check, Delete, Put, version_of
from chalicelib.providers.messages import Message, Text
from chalicelib.resources.threads import THREADS
from chalicelib.runs.engine.ancestors import Abandoned, is_wanted
from chalicelib.runs.engine.context import HandOver, RunContext
from chalicelib.runs.engine.ending import cancel_run, end_run
from chalicelib.runs.engine.index import stage_status
from chalicelib.runs.engine.journal import STEP_PREFIX, Journal, Superseded
from chalicelib.runs.engine.messages import Entry
from chalicelib.runs.engine.outcomes import Cancelled, Failed, Outcome, Waiting
from chalicelib.runs.engine.records import (
    RUN_JOB,
    Parked,
    RunSpec,
    StoredRun,
    find_spec,
    inbox_key,
    run_key,
    run_partition,
)
from chalicelib.runs.runtime import Delivery, Runtime

log = logging.getLogger(__name__)

MAX_TAKEOVERS = 5


def wake(batch: Batch, run_id: str) -> None:
    """Makes a run look again at what it waits for, even one that is about to park."""
    batch.add(Put(inbox_key(run_id), b"{}"))
    batch.start(RUN_JOB, run_id)


async def work_on_run(runtime: Runtime, delivery: Delivery) -> float | None:
    with logging_about(run_id=delivery.job.subject):
        return await _carry_forward(runtime, delivery)


async def _carry_forward(runtime: Runtime, delivery: Delivery) -> float | None:
    table, run_id = runtime.platform.table, delivery.job.subject
    journal = await Journal.open(runtime.platform, run_id)
    if journal is None or journal.run.status != "running":
        return None
    run, inbox = journal.run, version_of(await table.get(inbox_key(run_id)))
    if run.parked:
        if run.parked.inbox == inbox and (run.parked.until is None or run.parked.until > time.time()):
            return run.parked.until
    elif run.epoch and (leased_until := await runtime.leases.expiry(run_id)) > time.time():
        return leased_until
    try:
        context = await _claim(runtime, journal, delivery.deadline)
        if context is None:
            return None
        outcome = await _execute(context)
        if isinstance(outcome, Waiting):
            await _park(journal, outcome, inbox, delivery)
        elif await is_wanted(journal.scope, run):
            await end_run(runtime, journal, outcome, delivery.settle())
            _report_ending(run)
        else:  # through this journal, which holds the last step's usage
            await end_run(runtime, journal, Cancelled(), delivery.settle())
        return None
    except HandOver:
        report("The run goes on in another invocation.")
        await runtime.leases.release(run_id, run.epoch)
        return time.time()
    except Abandoned:
        journal.close()
        with suppress(NotFound):
            await cancel_run(runtime, journal.scope, run_id)
        return time.time()
    except Superseded:
        return time.time()  # whoever looks next finds the ending, or the other worker's lease
    finally:
        journal.close()


def _report_ending(run: StoredRun) -> None:
    metrics = {
        "RunsCompleted" if run.status == "completed" else "RunsFailed": 1,
        "RunSeconds": time.time() - run.created_at.timestamp(),
        "Tokens": run.usage.total_tokens,
    }
    report("The run ended.", metrics, status=run.status, error_code=run.error_code, model=run.model)


async def _claim(runtime: Runtime, journal: Journal, deadline: float | None) -> RunContext | None:
    run, table = journal.run, journal.scope.table
    thread = await THREADS.find(journal.scope, run.thread_id)
    spec = await find_spec(table, run.run_id)
    if thread is None or spec is None:
        await end_run(runtime, journal, Cancelled())
        return None
    if thread.pending[:1] != [run.run_id]:
        return None
    journal.hurries_first_delta = not spec.synchronous
    steps = await table.query(run_partition(run.run_id), prefix=STEP_PREFIX) if run.epoch else []
    if not run.epoch:
        _open_turn(journal, spec)
    elif not run.parked:
        report("The run is resumed.", epoch=run.epoch + 1)
        run.stalls += 1
        journal.abandon_deltas()
    run.epoch, run.phase, run.parked = run.epoch + 1, "working", None
    journal.staged.add(runtime.leases.grant(run.run_id, run.epoch))
    await journal.commit()
    done = {item.key.sort.removeprefix(STEP_PREFIX): item.value for item in steps}
    return RunContext(runtime, journal, spec, thread, done, deadline)


def _open_turn(journal: Journal, spec: RunSpec) -> None:
    said = Message(role="user", parts=[Text(text=spec.input.message)])
    entry = Entry(
        run_id=journal.run.run_id,
        message=said,
        page_context=spec.input.tab_context,
        attachments=spec.input.attachments,
        by_visitor=True if spec.visitor_id else None,
    )
    entry.id = spec.input.message_id or entry.id
    journal.append(entry)
    journal.emit("GENERATION_STARTED", threadId=journal.run.thread_id)


async def _execute(context: RunContext) -> Outcome:
    run = context.run
    if run.stalls >= MAX_TAKEOVERS:
        return Failed("too_many_takeovers", f"The run was interrupted {MAX_TAKEOVERS} times in a row with no progress.")
    allowed = asyncio.timeout_at(context.deadline)

    def stop() -> None:
        if not allowed.expired():
            allowed.reschedule(0)

    try:
        async with allowed:
            with context.runtime.leases.hold(run.run_id, run.epoch, stop):
                return await context.runtime.programs[context.spec.program](context)
    except (HandOver, Superseded, StorageUnavailable):
        raise
    except SkerryError as error:
        return Failed(error.code, str(error))
    except Exception:
        if allowed.expired():
            raise HandOver from None
        log.exception("Run %s met a fault in the server.", run.run_id)
        return Failed("internal_error", "The run met a fault in the server; the server's log has the details.")


async def _park(journal: Journal, waiting: Waiting, inbox: str, delivery: Delivery) -> None:
    run, key = journal.run, inbox_key(journal.run.run_id)

    def rest() -> None:
        run.phase, run.parked = waiting.phase, Parked(inbox=inbox, until=waiting.until)

    async def unless_woken(batch: Batch) -> None:
        batch.add(Delete(run_key(run.run_id, "lease")), delivery.settle())
        stage_status(batch, journal.scope, run)
        if waiting.until:
            batch.schedule(RUN_JOB, run.run_id, waiting.until)
        # A wake-up that came during this claim met a live lease, and would wait for that lease to run out.
        if version_of(await journal.scope.table.get(key)) == inbox:
            batch.add(Check(key, inbox))
        else:
            batch.start(RUN_JOB, run.run_id)

    await journal.commit(rest, unless_woken)
