"""Tools that the run's caller carries out, such as those of a web page. A call is a wait for the caller's result."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Literal, NoReturn

from pydantic import JsonValue

from chalicelib.platform.errors import Conflict, Invalid, NotFound
from chalicelib.platform.table import Check, until_settled, version_of
from chalicelib.resources.base import CamelModel, JsonObject, now
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.context import RunContext, Waiting
from chalicelib.runs.engine.events import ClientToolRequested, ToolCallStarted
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import ClientTool, OpenCall, PendingClientCall, run_key
from chalicelib.runs.engine.steps import Intent, ToolStep, intent_of
from chalicelib.runs.engine.waits import Request, Wait
from chalicelib.tools.long_results import READ_RESULT
from chalicelib.tools.policy import Policy
from chalicelib.tools.schemas import check_schema
from chalicelib.tools.tool import Tool, ToolContext

EXPIRED = "The client gave no result in time. It may or may not have carried the call out."


class ClientCall(PendingClientCall, Request):
    kind: Literal["client_call"] = "client_call"

    @property
    def id(self) -> str:
        return self.tool_call_id

    @property
    def deadline(self) -> float:
        return self.expires_at.timestamp()


class ClientResult(CamelModel):
    result: JsonValue = None
    error: str | None = None
    expired: bool = False


CLIENT_CALL = Wait("client", ClientResult, "awaiting_client", on_expiry=ClientResult(error=EXPIRED, expired=True))


def request_of(call_step: str) -> str:
    return f"{call_step}/client"


def check_client_tools(tools: Sequence[ClientTool]) -> None:
    names = Counter(tool.name for tool in tools)
    for place, tool in enumerate(tools):
        if names[tool.name] > 1:
            raise Invalid.field(f"clientTools.{place}.name", f"two tools are named {tool.name!r}")
        check_schema(tool.input_schema, f"clientTools.{place}.inputSchema")


def with_client_tools(context: RunContext, own: Mapping[str, Tool]) -> dict[str, Tool]:
    """A caller may not stand in for one of the agent's own tools, whose results the model has reason to trust."""
    tools = dict(own)
    for given in context.spec.client_tools or ():
        if given.name in own or given.name == READ_RESULT.name:
            message = f"The agent has a tool of its own named {given.name!r}. Give the client's tool another name."
            raise Conflict(message, code="client_tool_conflict")
        tools[given.name] = Tool(**dict(given), run=_never_here, repeatable=True, timeout_seconds=0)
    return tools


async def _never_here(context: ToolContext, arguments: JsonObject) -> NoReturn:
    raise AssertionError("A client's tool does not run on the server.")


def is_clients(context: RunContext, name: str) -> bool:
    return any(tool.name == name for tool in context.spec.client_tools or ())


async def ask(context: RunContext, policy: Policy, call: OpenCall, arguments: JsonObject) -> ClientCall:
    expires_at = now() + timedelta(seconds=policy.settings.approval_timeout_seconds)
    pending = PendingClientCall(tool_call_id=call.id, name=call.name, input=arguments, expires_at=expires_at)
    journal, request = context.journal, ClientCall(**dict(pending))
    journal.record(request_of(call.step), request)
    journal.record(intent_of(call.step), Intent())
    journal.emit(ClientToolRequested(**dict(pending)))
    journal.emit(ToolCallStarted(tool_call_id=call.id, name=call.name, input=arguments))
    context.run.pending_client_calls = [*(context.run.pending_client_calls or ()), pending]
    await journal.flush()
    return request


async def follow(context: RunContext, request: ClientCall) -> ToolStep | Waiting:
    answer = await CLIENT_CALL.look(context, request)
    if isinstance(answer, Waiting):
        return answer
    if answer.error is None:
        return ToolStep(result=answer.result)
    return ToolStep(error=answer.error, failure="may_have_happened" if answer.expired else "failed")


async def give_result(scope: Scope, run_id: str, tool_call_id: str, given: ClientResult) -> None:
    """The same result again changes nothing."""

    async def attempt() -> None:
        version = version_of(await scope.table.get(run_key(run_id)))
        run = await get_run(scope, run_id)
        if earlier := await CLIENT_CALL.find_answer(scope.table, run_id, tool_call_id):
            if earlier == given:
                return
            raise _settled(expired=earlier.expired)
        if run.status != "running":
            raise Conflict(f"The run has ended ({run.status}), so it awaits no result.", code="run_ended")
        pending = next((each for each in run.pending_client_calls or () if each.tool_call_id == tool_call_id), None)
        if pending is None:
            raise NotFound(f"The run awaits no result of a tool call with the id {tool_call_id[:200]!r}.")
        if pending.expires_at <= now():
            raise _settled(expired=True)
        batch = scope.batch()
        batch.add(Check(run_key(run_id), version))  # an erasure that gets in first leaves no result behind
        CLIENT_CALL.stage_answer(batch, run_id, tool_call_id, given)
        await batch.commit()

    await until_settled(attempt)


def _settled(*, expired: bool) -> Conflict:
    return Conflict(f"This call {'has expired' if expired else 'already has another result'}.", code="call_settled")
