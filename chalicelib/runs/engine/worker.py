"""The job that carries a run forward: claim it, run its program, then end it, park it or hand it on."""

import asyncio
import logging
import time
from contextlib import suppress

from chalicelib.platform.damage import Damaged
from chalicelib.platform.errors import NotFound, SkerryError, StorageUnavailable
from chalicelib.platform.logs import logging_about, report
from chalicelib.platform.metrics import RUN_WAIT_SECONDS, RUNS_RESUMED
from chalicelib.providers.admission import NoCapacity
from chalicelib.providers.reservation import BudgetHeld
from chalicelib.resources.threads import THREADS
from chalicelib.resources.users import until_erased
from chalicelib.runs.engine.context import Abandoned, Cancelled, Failed, HandOver, Outcome, RunContext, Waiting
from chalicelib.runs.engine.ending import cancel_run, end_run
from chalicelib.runs.engine.events import GenerationStarted
from chalicelib.runs.engine.index import stage_status
from chalicelib.runs.engine.journal import Journal, Superseded
from chalicelib.runs.engine.messages import opening_message
from chalicelib.runs.engine.records import (
    find_spec,
)
from chalicelib.runs.engine.secrets import read_run_secrets
from chalicelib.runs.engine.steps import Steps
from chalicelib.runs.engine.waits import inbox_version, park, sleeps_on
from chalicelib.runs.runtime import Delivery, Runtime

log = logging.getLogger(__name__)

MAX_TAKEOVERS = 5


async def work_on_run(runtime: Runtime, delivery: Delivery) -> float | None:
    with logging_about(run_id=delivery.job.subject):
        return await _carry_forward(runtime, delivery)


async def _carry_forward(runtime: Runtime, delivery: Delivery) -> float | None:
    table, run_id = runtime.platform.table, delivery.job.subject
    journal = await Journal.open(runtime.platform, run_id)
    if journal is None or journal.run.status != "running":
        return None
    run, inbox = journal.run, await inbox_version(table, run_id)
    if run.parked:
        if sleeps_on(run.parked, inbox):
            return run.parked.until
    elif run.epoch and (leased_until := await runtime.leases.expiry(run_id)) > time.time():
        return leased_until
    try:
        context = await _claim(runtime, journal, delivery.deadline)
        if context is None:
            return None
        outcome = await _execute(context)
        if isinstance(outcome, Waiting):
            await park(journal, outcome, inbox, delivery)
        elif await context.is_wanted():
            await end_run(runtime, journal, outcome, delivery.settle())
        else:  # through this journal, which holds the last step's usage
            await end_run(runtime, journal, Cancelled(), delivery.settle())
        return None
    except Damaged as error:
        await end_run(runtime, journal, Failed(error.code, str(error)), delivery.settle())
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


async def _claim(runtime: Runtime, journal: Journal, deadline: float | None) -> RunContext | None:
    run, table = journal.run, journal.scope.table
    thread = await THREADS.find(journal.scope, run.thread_id)
    spec = await find_spec(table, run.run_id)
    scope = await until_erased(journal.scope, run.user_id, run.created_at.timestamp()) if run.user_id else journal.scope
    if thread is None or spec is None or scope is None:
        await end_run(runtime, journal, Cancelled())
        return None
    if thread.pending[:1] != [run.run_id]:
        return None
    journal.hurries_first_delta = not spec.synchronous
    steps = await Steps.read(table, run.run_id) if run.epoch else Steps()
    if not run.epoch:
        RUN_WAIT_SECONDS.observe(time.time() - run.created_at.timestamp())
        journal.append(opening_message(run, spec))
        journal.emit(GenerationStarted(thread_id=run.thread_id))
    elif not run.parked:
        report("The run is resumed.", epoch=run.epoch + 1)
        RUNS_RESUMED.inc()
        run.stalls += 1
        journal.abandon_deltas()
    else:  # lists were told that it waits
        stage_status(journal.staged, journal.scope, run)
    run.epoch, run.phase, run.parked = run.epoch + 1, "working", None
    journal.staged.add(runtime.leases.grant(run.run_id, run.epoch))
    await journal.commit()
    return RunContext(runtime, journal, spec, thread, steps, deadline, scope.fences)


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
                context.secrets = await read_run_secrets(context.runtime.platform, run)
                return await context.runtime.programs[context.spec.program](context)
    except (HandOver, Superseded, StorageUnavailable):
        raise
    except NoCapacity as full:
        run.last_lane = full.lane.name
        context.journal.abandon_deltas()
        return Waiting("queued")
    except BudgetHeld as held:
        return Waiting("queued", held.retry_at)
    except SkerryError as error:
        return Failed(error.code, str(error))
    except Exception:
        if allowed.expired():
            raise HandOver from None
        log.exception("Run %s met a fault in the server.", run.run_id)
        return Failed("internal_error", "The run met a fault in the server; the server's log has the details.")
