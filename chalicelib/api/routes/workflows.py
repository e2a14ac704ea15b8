"""Workflows: graphs of agent runs."""

from dataclasses import replace

from chalice.app import Response
from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.replies import json_reply
from chalicelib.api.routing import Routes
from chalicelib.api.run_replies import (
    RUN_EVENTS,
    Accepted,
    Answer,
    Mode,
    NoAnswer,
    accepted_reply,
    events_reply,
    sync_reply,
)
from chalicelib.automation.graphs import graph_problems, require_valid
from chalicelib.automation.workflow import NODE_FAILED, workflow_spec
from chalicelib.resources.base import CamelModel
from chalicelib.resources.run_secrets import GivenSecrets
from chalicelib.resources.workflows import Graph
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import StoredRun
from chalicelib.runs.engine.start import Idempotency, Submission, on_thread, start_run

routes = Routes(__name__)


class Workflow(CamelModel):
    graph: Graph


class NewExecution(Workflow):
    mode: Mode | None = Field(None, description="`sync` if unset.")
    secrets: GivenSecrets | None = Field(None, repr=False, description="For its nodes' tools, as for a run.")


class Verdict(CamelModel):
    valid: bool
    errors: list[str]


class Execution(Answer):
    error: str | None = Field(None, description="Set, with the status `error`, when a node failed.")


@routes.post("/v1/workflows/validate", needs="config:read")
async def validate_workflow(call: Call, body: Workflow) -> Verdict:
    """Check a graph without running it."""
    errors = await graph_problems(call.scope, body.graph)
    return Verdict(valid=not errors, errors=errors)


async def _accept(call: Call, body: NewExecution) -> StoredRun:
    key = call.header("idempotency-key")
    idempotency = Idempotency([key], body.model_dump(exclude_none=True, exclude={"mode", "secrets"})) if key else None

    async def prepare() -> Submission:
        await require_valid(call.scope, body.graph)
        return replace(await on_thread(call.scope, workflow_spec(body.graph)), secrets=body.secrets)

    return await start_run(call.scope, prepare, idempotency)


@routes.post(
    "/v1/workflows/execute",
    needs="customize_runs",
    replies={200: (Execution, RUN_EVENTS), 202: (Accepted,), 500: (NoAnswer,)},
    streams=True,
    audited=False,
)
async def execute_workflow(call: Call, body: NewExecution) -> Response:
    """Run a workflow. The execution is itself a run."""
    run = await _accept(call, body)
    if body.mode == "async":
        return accepted_reply(run)
    if body.mode == "stream":
        return events_reply(call.scope, run.run_id, None)
    reply = await sync_reply(call.scope, run.run_id)
    if reply.status_code != 200 and (run := await get_run(call.scope, run.run_id)).error_code == NODE_FAILED:
        return json_reply(run.narrow_to(Execution))
    return reply
