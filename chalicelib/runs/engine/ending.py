"""Ending a run: its last event, its thread's next run and all else that follows, in one transaction."""

import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import parse_if_sound, unless_damaged
from chalicelib.platform.logs import report
from chalicelib.platform.metrics import RUN_SECONDS, RUNS
from chalicelib.platform.table import Delete, Table, Write, retry_while_storage_is_down
from chalicelib.providers.admission import Lane
from chalicelib.providers.errors import TOO_LONG
from chalicelib.providers.messages import Message, Text
from chalicelib.resources.base import now
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS
from chalicelib.runs.engine.context import Cancelled, Ending, Failed, Finished
from chalicelib.runs.engine.events import (
    GenerationCancelled,
    GenerationComplete,
    GenerationError,
    StoredEvent,
    StreamingContent,
    halts_topic,
    read_events,
)
from chalicelib.runs.engine.index import get_run, stage_status
from chalicelib.runs.engine.journal import Journal, Superseded
from chalicelib.runs.engine.messages import Unfinished, read_replies
from chalicelib.runs.engine.records import RUN_JOB, CallState, RunResult, StoredRun, run_key
from chalicelib.runs.engine.secrets import secrets_removal
from chalicelib.runs.engine.steps import Intent, ToolStep, intent_of, step_key
from chalicelib.runs.runtime import Runtime

CALLS_CLOSED_AT_ONCE = 10
"""Each takes two writes, and an ending also needs room for two threads with their index rows."""


async def end_run(runtime: Runtime, journal: Journal, ending: Ending, *writes: Write) -> None:
    run, scope = journal.run, journal.scope
    await journal.gather_open_calls()
    in_doubt = await _calls_in_doubt(scope.table, run)
    while len(run.open_calls) > CALLS_CLOSED_AT_ONCE:
        _close_open_calls(journal, ending, in_doubt)
        await journal.flush()
    for complete in runtime.before_ending:
        await unless_damaged(complete(scope, run))

    async def consequences(batch: Batch) -> None:
        batch.add(Delete(run_key(run.run_id, "lease")), *secrets_removal(run), *writes)
        batch.signal(halts_topic(run.run_id))
        stage_status(batch, scope, run)
        await _free_thread(batch, scope, run)
        if run.last_lane:
            await Lane(scope.platform, run.last_lane).give_back(batch, run.run_id)
        for hook in runtime.on_ending:
            await unless_damaged(hook(batch, scope, run))  # the run must still end

    await journal.commit(lambda: _write_ending(journal, ending, in_doubt), consequences)
    _report_ending(scope, journal.run)


def _report_ending(scope: Scope, run: StoredRun) -> None:
    seconds, tokens = time.time() - run.created_at.timestamp(), run.usage.total_tokens
    RUNS.labels(run.status).inc()
    RUN_SECONDS.observe(seconds)
    outcome = {"completed": "RunsCompleted", "cancelled": "RunsCancelled"}.get(run.status, "RunsFailed")
    report(
        "The run ended.",
        {outcome: 1, "RunSeconds": seconds, "Tokens": tokens},
        run_id=run.run_id,
        thread_id=run.thread_id,
        agent_id=run.agent_id,
        profile_id=scope.profile_id,
        status=run.status,
        error_code=run.error_code,
        model=run.model,
        tokens=tokens,
        seconds=round(seconds, 3),
    )


async def _calls_in_doubt(table: Table, run: StoredRun) -> set[str]:
    """The steps of the open calls that have started and can have an effect. A later start supersedes the journal."""

    async def is_in_doubt(step: str) -> bool:
        item = await table.get(step_key(run.run_id, intent_of(step)))
        intent = item and parse_if_sound(item, Intent)
        return item is not None and not (intent and intent.repeatable)

    return {call.step for call in run.open_calls if await is_in_doubt(call.step)}


def _close_open_calls(journal: Journal, ending: Ending, in_doubt: set[str]) -> None:
    how = "was cancelled" if isinstance(ending, Cancelled) else "ended"
    never_started = f"The run {how} while this call awaited approval, so it never started."
    reason = f"The run {how} before this call finished. If it had started, it may have had an effect."
    unapproved = {pending.tool_call_id for pending in journal.run.pending_approvals or ()}
    for call in journal.run.open_calls[:CALLS_CLOSED_AT_ONCE]:
        if isinstance(ending, Cancelled) and call.id in ending.results:
            journal.close_call(call, ToolStep(result=ending.results[call.id]))
            continue
        error = never_started if call.id in unapproved else reason
        state: CallState = "may_have_happened" if call.step in in_doubt else "stopped"
        journal.close_call(call, ToolStep(error=error, failure=state))


def _write_ending(journal: Journal, ending: Ending, in_doubt: set[str]) -> None:
    _close_open_calls(journal, ending, in_doubt)
    run = journal.run
    run.phase, run.parked, run.pending_approvals, run.finished_at = None, None, None, now()
    match ending:
        case Finished():
            run.status, run.content = "completed", ending.content
            journal.emit(GenerationComplete(**{name: getattr(run, name) for name in RunResult.model_fields}))
        case Failed():
            _close_turn(journal, "too_long" if ending.code == TOO_LONG else "error")
            run.status, run.content, run.error, run.error_code = "error", ending.content, ending.message, ending.code
            journal.emit(GenerationError(error=ending.message, code=ending.code, usage=run.usage))
        case Cancelled():
            _close_turn(journal, "cancelled", ending.text)
            run.status, run.epoch = "cancelled", run.epoch + 1
            journal.emit(GenerationCancelled(usage=run.usage))


def _close_turn(journal: Journal, how: Unfinished, text: str = "") -> None:
    if journal.run.messages:  # a run that was never claimed has no turn to close
        journal.append_reply(Message(role="assistant", parts=[Text(text=text)] if text else []), how)


async def _free_thread(batch: Batch, scope: Scope, run: StoredRun) -> None:
    thread = await THREADS.find(scope, run.thread_id)
    if thread is None or run.run_id not in thread.pending:
        return
    if thread.pending[0] == run.run_id and len(thread.pending) > 1:
        batch.start(RUN_JOB, thread.pending[1])
    thread.pending.remove(run.run_id)
    thread.usage += run.usage
    thread.last_used_model = run.model or thread.last_used_model
    THREADS.stage(batch, scope, thread)


async def cancel_run(
    runtime: Runtime, scope: Scope, run_id: str, results: Mapping[str, str] | None = None
) -> StoredRun:
    """Writes the ending itself, so it needs no worker to be alive. A finished run is left as it is."""
    streamed: dict[int, str] = {}
    while (run := await get_run(scope, run_id)).status == "running":
        journal = await Journal.open(scope.platform, run_id)
        if journal and journal.run.status == "running":
            # The worker is stopped, or on a slow disk its stream of commits could win every race with this one.
            runtime.leases.revoke(run_id)
            try:
                with runtime.leases.keep_workers_off(run_id):
                    text = await _keep_text(scope, journal.run, streamed)
                    await end_run(runtime, journal, Cancelled(text, results or {}))
            except Superseded:
                await runtime.leases.withdraw(run_id)
    runtime.leases.revoke(run_id)
    return run


async def _keep_text(scope: Scope, run: StoredRun, streamed: dict[int, str]) -> str:
    """Takes the text so far from the stored events, which any process can read and which have passed the guardrail.

    `streamed` keeps it by epoch between attempts: a worker that takes the run over in between discards the deltas.
    """
    streamed[run.epoch] = await unless_damaged(_open_text(scope.table, run)) or ""
    text = streamed[run.epoch] or streamed.get(run.epoch - 1, "")
    earlier = await read_replies(scope.table, run) if run.route else []  # an assistant answers in several messages
    parts = [said.text for said in earlier if not said.tool_calls]
    run.content = "\n\n".join(filter(None, [*parts, text.removeprefix("\n\n")])) or run.content
    return text


async def _open_text(table: Table, run: StoredRun) -> str:
    events: list[StoredEvent] = []
    after = (run.first_open_delta or run.seq + 1) - 1
    while after < run.seq and (page := await read_events(table, run.run_id, after)):
        events, after = events + page, page[-1].seq
    parsed = (event.parse() for event in events if event.seq <= run.seq)
    return "".join(event.delta for event in parsed if isinstance(event, StreamingContent))


async def wait_for_ending(
    scope: Scope, run_id: str, seconds: float, or_until: Callable[[StoredRun], Awaitable[bool]] | None = None
) -> StoredRun:
    """The run when it has ended, or as it stands when the time is up. `or_until` is asked whenever it parks."""
    platform, give_up_at = scope.platform, time.monotonic() + seconds
    look = partial(retry_while_storage_is_down, partial(get_run, scope, run_id), platform.pace.lease_seconds)
    with platform.signals.listen(halts_topic(run_id), platform.pace.poll_seconds) as listener:
        while (run := await look()).status == "running" and time.monotonic() < give_up_at:
            if or_until and await or_until(run):
                break
            await listener.wait()
    return run
