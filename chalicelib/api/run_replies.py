"""The three ways to answer for a run: at once, when it ends, or as it goes."""

import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from typing import Literal

from chalice.app import Response
from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.replies import ErrorBody, Stream, event_stream, finished_stream, frame, json_reply
from chalicelib.api.routing import EventStream
from chalicelib.platform.errors import Invalid, SkerryError
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.runs.agent.pending import awaits_client, still_pending
from chalicelib.runs.engine.ending import wait_for_ending
from chalicelib.runs.engine.events import RunEvent, RunSnapshot, StoredEvent, drain, follow_events
from chalicelib.runs.engine.records import PendingClientCall, Phase, Run, RunResult, Status, StoredRun

LARGEST_SEQ = 10**10 - 1
RUN_EVENTS = EventStream(RunEvent)
TERMINAL = b"event: terminal\ndata: {}\n\n"


class Accepted(CamelModel):
    run_id: str
    thread_id: str
    status: Status


class Paused(Accepted):
    """The two fields are set when a `sync` run waits for its caller's tools."""

    phase: Phase | None = None
    pending_client_calls: list[PendingClientCall] | None = None


class Answer(RunResult, Accepted):
    pass


class NoAnswer(ErrorBody, Accepted):
    pass


Mode = Literal["async", "sync", "stream"]


def accepted_reply(run: StoredRun) -> Response:
    return json_reply(Accepted(run_id=run.run_id, thread_id=run.thread_id, status=run.status), 202)


async def sync_reply(scope: Scope, run_id: str) -> Response:
    run = await wait_for_ending(scope, run_id, scope.platform.pace.sync_seconds, partial(awaits_client, scope.table))
    if (run := await still_pending(scope.table, run)).pending_client_calls:
        return json_reply(run.narrow_to(Paused), 202)
    if run.status == "completed":
        return json_reply(run.narrow_to(Answer))
    cause = why_no_answer(run)
    failure = NoAnswer(error=str(cause), code=cause.code, status="error", run_id=run_id, thread_id=run.thread_id)
    return json_reply(failure, cause.status)


def why_no_answer(run: StoredRun) -> SkerryError:
    if run.status == "running":
        return SkerryError(f"The wait is over and run {run.run_id} goes on. Poll it, or retry.", code="sync_timeout")
    return SkerryError(run.error or "The run was cancelled.", code=run.error_code or "cancelled")


def _whole_event(event: StoredEvent) -> bytes:
    return frame(event.json, event.seq)


def events_reply(
    scope: Scope, run_id: str, after: int | None, frame_of: Callable[[StoredEvent], bytes] = _whole_event
) -> Stream:
    """`after` is None for the request that began the run, whose client cannot resume until an event names the run."""

    async def frames() -> AsyncGenerator[bytes, None]:
        end_at, can_resume = time.monotonic() + scope.platform.pace.stream_seconds, after is not None
        async with aclosing(follow_events(scope.platform, run_id, after or 0)) as looks:
            async for events in looks:
                can_resume = can_resume or bool(events)
                yield b"".join(map(frame_of, drain(events)))
                if can_resume and time.monotonic() >= end_at:
                    return
        yield TERMINAL

    return event_stream(frames())


def snapshot_reply(run: StoredRun) -> Response:
    snapshot = RunSnapshot(seq=run.seq, run_id=run.run_id, run=run.narrow_to(Run))
    return finished_stream(frame(snapshot.encode(), run.seq) + TERMINAL)


class Position(CamelModel):
    """Where a client resumes an event stream."""

    after: int | None = Field(None, ge=0, le=LARGEST_SEQ, description="Send the events after this seq.")


def resume_after(call: Call, query: Position) -> int | None:
    """A browser that reconnects repeats its first URL, so the header wins."""
    if not (last_seen := call.header("last-event-id")):
        return query.after
    if not (last_seen.isascii() and last_seen.isdigit() and len(last_seen) <= len(str(LARGEST_SEQ))):
        raise Invalid.field("Last-Event-ID", "this must be the seq of an event")
    return int(last_seen)
