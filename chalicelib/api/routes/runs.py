"""Runs, their events, and the tokens that they spend."""

from chalice.app import Response
from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.routing import EVENT_STREAM, Routes
from chalicelib.api.run_replies import (
    Accepted,
    Answer,
    Mode,
    NoAnswer,
    accepted_reply,
    events_reply,
    snapshot_reply,
    sync_reply,
)
from chalicelib.platform.errors import Invalid
from chalicelib.providers.model_names import require_model_names
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.paging import Page
from chalicelib.resources.server_settings import ModelName
from chalicelib.resources.shape import Shape
from chalicelib.resources.spending import UsageQuery, UsageReport, report
from chalicelib.runs import index
from chalicelib.runs.ending import cancel_run
from chalicelib.runs.records import Brief, Run, RunInput, StoredRun
from chalicelib.runs.submit import Once, submit

routes = Routes(__name__)

LARGEST_SEQ = 10**10 - 1


class NewRun(Shape):
    agent_id: str = Field(min_length=1)
    input: RunInput
    thread_id: str | None = None
    mode: Mode | None = None
    model: ModelName | None = None


class Position(Shape):
    after: int | None = Field(None, ge=0, le=LARGEST_SEQ, description="Send the events after this seq.")


async def _accept(call: Call, body: NewRun) -> StoredRun:
    require_model_names({"model": body.model})
    once = None
    if keys := {key for key in (body.input.message_id, call.header("idempotency-key")) if key}:
        once = Once(sorted(keys), body.model_dump(exclude_none=True, exclude={"mode": True, "input": {"message_id"}}))
        if earlier := await once.earlier_run(call.scope):  # even if its agent has been deleted since
            return earlier
    brief = Brief.for_agent(await AGENTS.get(call.scope, body.agent_id), body.input, model=body.model)
    return await submit(call.scope, brief, body.thread_id, once)


@routes.post("/v1/runs", replies={200: (Answer, EVENT_STREAM), 202: (Accepted,), 500: (NoAnswer,)}, streams=True)
async def create_run(call: Call, body: NewRun) -> Response:
    """Run an agent."""
    run = await _accept(call, body)
    match body.mode:
        case "sync":
            return await sync_reply(call.scope, run.run_id)
        case "stream":
            return events_reply(call.scope, run.run_id, 0)
        case _:
            return accepted_reply(run)


@routes.get("/v1/runs", envelope="runs")
async def list_runs(call: Call, query: index.RunQuery) -> Page[Run]:
    """List runs, newest first."""
    return await index.list_runs(call.scope, query)


@routes.get("/v1/runs/{id}", envelope="run")
async def get_run(call: Call, id: str) -> Run:
    """One run."""
    return await index.get_run(call.scope, id)


@routes.post("/v1/runs/{id}/cancel", envelope="run")
async def cancel(call: Call, id: str) -> Run:
    """Cancel a run. A finished run is returned unchanged."""
    return await cancel_run(call.runtime, call.scope, id)


@routes.get("/v1/runs/{id}/events", replies={200: (EVENT_STREAM,)}, streams=True)
async def stream_events(call: Call, id: str, query: Position) -> Response:
    """A run's events. With `after` or the header Last-Event-ID, exactly the later ones."""
    run, after = await index.get_run(call.scope, id), query.after
    if last_seen := call.header("last-event-id"):  # a browser that reconnects repeats its first URL, so this wins
        if not (last_seen.isascii() and last_seen.isdigit() and len(last_seen) <= len(str(LARGEST_SEQ))):
            raise Invalid.field("Last-Event-ID", "this must be the seq of an event")
        after = int(last_seen)
    if after is None and run.status != "running":
        return snapshot_reply(run)
    return events_reply(call.scope, id, after or 0)


@routes.get("/v1/usage")
async def get_usage(call: Call, query: UsageQuery) -> UsageReport:
    """Tokens spent and their cost."""
    return await report(call.scope, query)
