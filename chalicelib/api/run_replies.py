"""The three ways to answer for a run: at once, when it ends, or as it goes."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Literal

from chalice.app import Response

from chalicelib.api.replies import ErrorBody, Stream, event_stream, frame, json_reply
from chalicelib.resources.scope import Scope
from chalicelib.resources.shape import Shape
from chalicelib.runs.ending import wait_for_ending
from chalicelib.runs.events import encode_event, follow_events
from chalicelib.runs.records import Run, RunResult, Status, StoredRun

TERMINAL = b"event: terminal\ndata: {}\n\n"


class Accepted(Shape):
    run_id: str
    thread_id: str
    status: Status


class Answer(RunResult, Accepted):
    pass


class NoAnswer(ErrorBody, Accepted):
    pass


Mode = Literal["async", "sync", "stream"]


def accepted_reply(run: StoredRun) -> Response:
    return json_reply(Accepted(run_id=run.run_id, thread_id=run.thread_id, status=run.status), 202)


async def sync_reply(scope: Scope, run_id: str) -> Response:
    run = await wait_for_ending(scope, run_id, scope.platform.pace.sync_seconds)
    return json_reply(run.as_shape(Answer)) if run.status == "completed" else no_answer_reply(scope, run)


def no_answer_reply(scope: Scope, run: StoredRun) -> Response:
    seconds = scope.platform.pace.sync_seconds
    error, code = {
        "running": (f"The run has not ended after {seconds:g} s. It goes on: poll it, or retry.", "sync_timeout"),
        "cancelled": ("The run was cancelled.", "cancelled"),
    }.get(run.status, (str(run.error), str(run.error_code)))
    return json_reply(NoAnswer(error=error, code=code, status="error", run_id=run.run_id, thread_id=run.thread_id), 500)


def events_reply(scope: Scope, run_id: str, after: int) -> Stream:
    async def frames() -> AsyncGenerator[bytes, None]:
        async with aclosing(follow_events(scope.platform, run_id, after)) as looks:
            async for events in looks:
                yield b"".join(frame(event.json, event.seq) for event in events)
        yield TERMINAL

    return event_stream(frames())


def snapshot_reply(run: StoredRun) -> Stream:
    async def frames() -> AsyncGenerator[bytes, None]:
        yield frame(encode_event("RUN_SNAPSHOT", run, run=run.as_shape(Run)).json, run.seq) + TERMINAL

    return event_stream(frames())
