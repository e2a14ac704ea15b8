"""Runs, their events, and the tokens that they spend."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Self

from chalice.app import Response
from pydantic import Field, JsonValue, model_validator

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.api.run_replies import (
    RUN_EVENTS,
    Answer,
    Mode,
    NoAnswer,
    Paused,
    Position,
    accepted_reply,
    events_reply,
    resume_after,
    snapshot_reply,
    sync_reply,
)
from chalicelib.assistant.generative import RETELLINGS
from chalicelib.platform.egress import check_url
from chalicelib.platform.errors import Invalid
from chalicelib.providers.vendors import require_model_names
from chalicelib.resources.base import CamelModel, JsonObject, Metadata
from chalicelib.resources.paging import Page
from chalicelib.resources.revisions import agent_at
from chalicelib.resources.run_secrets import GivenSecrets
from chalicelib.resources.server_settings import ModelName
from chalicelib.resources.threads import THREADS
from chalicelib.resources.usage_report import UsageQuery, UsageReport, report
from chalicelib.runs.agent.approvals import Approval, decide
from chalicelib.runs.agent.attachments import check_attachments
from chalicelib.runs.agent.client_tools import ClientResult, check_client_tools, give_result
from chalicelib.runs.agent.sent_requests import SentRequest, sent_request
from chalicelib.runs.agent.shown_runs import shown_run
from chalicelib.runs.agent.timeline import RunStep, timeline_of
from chalicelib.runs.engine import index
from chalicelib.runs.engine.branching import replacing, stop_replaced
from chalicelib.runs.engine.cuts import read_cuts
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.feedback import rate_run
from chalicelib.runs.engine.records import ClientTool, Feedback, Run, RunInput, RunSpec, StoredRun
from chalicelib.runs.engine.start import Idempotency, Submission, on_thread, start_run
from chalicelib.tools.schemas import check_schema

routes = Routes(__name__)


class NewRun(CamelModel):
    agent_id: str = Field(min_length=1)
    agent_revision: int | None = Field(None, ge=1, description="An earlier revision of the agent to run.")
    input: RunInput
    thread_id: str | None = None
    mode: Mode | None = None
    model: ModelName | None = None
    output_schema: JsonObject | None = Field(None, description="A JSON Schema that the answer must fit.")
    callback_url: str | None = Field(None, description="Gets the finished run, signed per Standard Webhooks.")
    metadata: Metadata | None = None
    secrets: GivenSecrets | None = Field(None, repr=False, description="For its tools, and kept only until it ends.")
    client_tools: list[ClientTool] | None = Field(None, max_length=128, description="Tools that the caller runs.")
    replace_from: str | None = Field(
        None, description="A user message of the thread. It and the later ones leave the conversation."
    )


class ToolCallResult(CamelModel):
    result: JsonValue = None
    error: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if self.result is not None if self.error else "result" not in self.model_fields_set:
            raise ValueError("give either result or error")
        return self


class StepQuery(CamelModel):
    step: str | None = Field(None, description="A model step's id. If unset, the call that failed, or else the last.")


async def _accept(call: Call, body: NewRun) -> StoredRun:
    call.principal.require_agent(body.agent_id)  # before it is looked up, so a refusal does not say that it exists
    if body.model or body.agent_revision or body.callback_url is not None:
        call.principal.require("customize_runs")
    require_model_names({"model": body.model})
    idempotency = None
    if keys := {key for key in (body.input.message_id, call.header("idempotency-key")) if key}:
        asked = body.model_dump(exclude_none=True, exclude={"mode": True, "secrets": True, "input": {"message_id"}})
        idempotency = Idempotency(sorted(keys), asked)

    async def prepare() -> Submission:
        return replace(await _submission(call, body), secrets=body.secrets)

    run = await start_run(call.scope, prepare, idempotency)
    if body.replace_from is not None:
        await stop_replaced(call.runtime, call.scope, run)
    return run


async def _submission(call: Call, body: NewRun) -> Submission:
    agent = await agent_at(call.scope, body.agent_id, body.agent_revision)
    if body.callback_url is not None:
        check_url(body.callback_url, "callbackUrl")
    if body.output_schema is not None:
        if agent.assistant:
            raise Invalid.field("outputSchema", "an assistant's answers may be stored text, so they take no schema")
        await asyncio.to_thread(check_schema, body.output_schema, "outputSchema")
    if body.client_tools:
        if agent.assistant:
            raise Invalid.field("clientTools", "an assistant uses only the tools that its owner gave it")
        await asyncio.to_thread(check_client_tools, body.client_tools)
    if body.replace_from is not None and body.thread_id is None:
        raise Invalid.field("replaceFrom", "this needs the threadId of the message's thread")
    await check_attachments(call.scope, body.input.attachments)
    spec = RunSpec.for_agent(
        agent,
        body.input,
        model=body.model,
        output_schema=body.output_schema,
        client_tools=body.client_tools or None,
        callback_url=body.callback_url,
        metadata=body.metadata,
        synchronous=body.mode == "sync",
        interactive=body.mode in ("sync", "stream"),
    )
    submission = await on_thread(call.scope, spec, body.thread_id)
    return submission if body.replace_from is None else await replacing(call.scope, submission, body.replace_from)


@routes.post(
    "/v1/runs",
    needs="threads:write",
    replies={200: (Answer, RUN_EVENTS), 202: (Paused,), 500: (NoAnswer,)},
    streams=True,
    audited=False,
)
async def create_run(call: Call, body: NewRun) -> Response:
    """Run an agent."""
    run = await _accept(call, body)
    match body.mode:
        case "sync":
            return await sync_reply(call.scope, run.run_id)
        case "stream":
            return events_reply(call.scope, run.run_id, None)
        case _:
            return accepted_reply(run)


@routes.get("/v1/runs", needs="threads:read", envelope="runs")
async def list_runs(call: Call, query: index.RunQuery) -> Page[Run]:
    """List runs, newest first."""
    table = call.platform.table
    thread = await THREADS.find(call.scope, query.thread_id) if query.thread_id else None
    cuts = await read_cuts(table, thread.id) if thread else []
    return await index.list_runs(call.scope, query, partial(shown_run, table, cuts=cuts, whole=False))


@routes.get("/v1/runs/{id}", needs="threads:read", envelope="run")
async def get_run(call: Call, id: str) -> Run:
    """One run."""
    table, run = call.platform.table, await index.get_run(call.scope, id)
    return await shown_run(table, run, cuts=await read_cuts(table, run.thread_id), whole=True)


@routes.get("/v1/runs/{id}/steps", needs="config:read", envelope="steps", streams=True)
async def list_steps(call: Call, id: str) -> list[RunStep]:
    """A run's model and tool calls, with their times and tokens."""
    return await timeline_of(call.platform.table, await index.get_run(call.scope, id))


@routes.get("/v1/runs/{id}/request", needs="config:read", envelope="request", streams=True)
async def get_request(call: Call, id: str, query: StepQuery) -> SentRequest:
    """What one of a run's model calls sent: the system prompt, the messages and the tools."""
    return await sent_request(call.runtime, call.scope, id, query.step, RETELLINGS)


@routes.post("/v1/runs/{id}/approvals/{tool_call_id}", needs="approve", envelope="run")
async def answer_approval(call: Call, id: str, tool_call_id: str, body: Approval) -> Run:
    """Allow or deny a tool call that awaits approval."""
    await decide(call.scope, id, tool_call_id, body.decision)
    return await get_run(call, id)


@routes.post("/v1/runs/{id}/tool-results/{tool_call_id}", needs="threads:write", envelope="run", audited=False)
async def answer_client_call(call: Call, id: str, tool_call_id: str, body: ToolCallResult) -> Run:
    """Give the result of a call to one of the run's client tools."""
    await give_result(call.scope, id, tool_call_id, ClientResult(result=body.result, error=body.error))
    return await get_run(call, id)


@routes.post("/v1/runs/{id}/cancel", needs="threads:write", envelope="run")
async def cancel(call: Call, id: str) -> Run:
    """Cancel a run. A finished run is returned unchanged."""
    return await cancel_run(call.runtime, call.scope, id)


@routes.post("/v1/runs/{id}/feedback", needs="threads:write", envelope="run", audited=False)
async def give_feedback(call: Call, id: str, body: Feedback) -> Run:
    """Rate a run that has ended. It replaces any earlier feedback."""
    await rate_run(call.scope, id, body)
    return await get_run(call, id)


@routes.get("/v1/runs/{id}/events", needs="threads:read", replies={200: (RUN_EVENTS,)}, streams=True)
async def stream_events(call: Call, id: str, query: Position) -> Response:
    """A run's events. With `after` or the header Last-Event-ID, exactly the later ones."""
    run, after = await index.get_run(call.scope, id), resume_after(call, query)
    if after is None and run.status != "running":
        return snapshot_reply(run)
    return events_reply(call.scope, id, after or 0)


@routes.get("/v1/usage", needs="config:read")
async def get_usage(call: Call, query: UsageQuery) -> UsageReport:
    """Tokens spent and their cost."""
    return await report(call.scope, query)
