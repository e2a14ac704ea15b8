"""Answering what a run waits for: calls to the client's tools, and requests for approval."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, cast
from urllib.parse import quote

from chalicelib.platform.errors import SkerryError
from chalicelib.resources.base import JsonObject
from chalicelib.resources.principal import Principal
from chalicelib.resources.scope import Scope
from chalicelib.runs.engine.records import PendingApproval, PendingClientCall, Run
from chalicelib.tools.lifecycle import execute
from chalicelib.tools.tool import Tool, ToolContext

from .connection import ApiError, Connection

Approver = Callable[[PendingApproval], bool | Awaitable[bool]]
ONLY_ON_THE_SERVER = cast(Any, None)


def run_path(run_id: str, *rest: str) -> str:
    return "/runs/" + "/".join(quote(part, safe="") for part in (run_id, *rest))


def check_tools(tools: Sequence[Tool]) -> None:
    for tool in tools:
        if not isinstance(tool, Tool):
            raise TypeError(f"{tool!r} is not a tool. Put @skerry.tool on it.")
        if tool.requires_approval:
            raise ValueError(f"The server asks nobody about a client's tool, so {tool.name} cannot require approval.")


class Answerer:
    def __init__(self, connection: Connection, tools: Sequence[Tool], approve: Approver | None) -> None:
        check_tools(tools)
        self._connection, self._tools, self._approve = connection, {tool.name: tool for tool in tools}, approve

    async def answer_pending(self, run_id: str) -> None:
        """Goes by the run and not by its events, which also tell of calls that were answered long ago."""
        if not (self._tools or self._approve):
            return
        run = Run.model_validate((await self._connection.send("GET", run_path(run_id)))["run"])
        if run.status != "running":
            return
        calls = [call for call in run.pending_client_calls or () if call.name in self._tools]
        await asyncio.gather(*(self._carry_out(run, call) for call in calls))
        for request in run.pending_approvals or ():
            await self._decide(run, request)

    async def _carry_out(self, run: Run, call: PendingClientCall) -> None:
        principal = Principal(kind="key", user_id=run.user_id, group_id=run.group_id)
        scope = Scope(ONLY_ON_THE_SERVER, ONLY_ON_THE_SERVER, principal)
        context = ToolContext(scope, ONLY_ON_THE_SERVER, thread_id=run.thread_id, run_id=run.run_id)
        path = run_path(run.run_id, "tool-results", call.tool_call_id)
        outcome: dict[str, Any]
        try:
            outcome = {"result": await execute(self._tools[call.name], context, call.input)}
        except SkerryError as error:
            outcome = {"error": str(error) or "The tool failed."}
        try:
            await self._post(path, outcome)
        except ApiError as error:
            if error.status not in (400, 413):
                raise
            await self._post(path, {"error": f"The tool ran, but its result was refused: {error}"})

    async def _decide(self, run: Run, request: PendingApproval) -> None:
        if self._approve is None:
            return
        verdict = await asyncio.to_thread(self._approve, request)  # it may wait for a person
        verdict = await verdict if inspect.isawaitable(verdict) else verdict
        if not isinstance(verdict, bool):
            raise TypeError(f"approve must return True or False, not {verdict!r}.")
        decision = "allow" if verdict else "deny"
        await self._post(run_path(run.run_id, "approvals", request.tool_call_id), {"decision": decision})

    async def _post(self, path: str, answer: JsonObject) -> None:
        """A 409 says that someone else, a time limit or a cancel came first. The events tell how the run went on."""
        try:
            await self._connection.send("POST", path, answer)
        except ApiError as error:
            if error.status != 409:
                raise
