"""A2A's JSON-RPC methods, and its errors."""

from collections.abc import Iterator
from functools import partial
from typing import TypeVar

from chalice.app import Response
from pydantic import BaseModel, JsonValue, RootModel
from pydantic_core import to_json

from chalicelib.api.auditing import CANCEL, audited_as
from chalicelib.api.call import Call
from chalicelib.api.protocols import updates
from chalicelib.api.protocols.a2a.shapes import VERSION, RpcRequest, SendMessageRequest, TaskRequest
from chalicelib.api.protocols.a2a.tasks import TaskUpdates, answer_task, start_task, task_of
from chalicelib.api.protocols.requests import Position, awaited_from_client
from chalicelib.api.replies import Stream, frame, json_reply
from chalicelib.platform.errors import Conflict, Invalid, NotFound, SkerryError, TooLarge, Unsupported
from chalicelib.resources.base import parse_input
from chalicelib.runs.engine.ending import cancel_run, wait_for_ending
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.records import StoredRun

PARSE_ERROR, INVALID_REQUEST, NO_METHOD, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
NO_TASK, NOT_CANCELABLE, NO_PUSH, UNSUPPORTED, CONTENT_TYPE = -32001, -32002, -32003, -32004, -32005
NO_EXTENDED_CARD, WRONG_VERSION = -32007, -32009

CODES = {
    Invalid: INVALID_PARAMS,
    TooLarge: INVALID_PARAMS,
    NotFound: INVALID_PARAMS,
    Conflict: UNSUPPORTED,
    Unsupported: CONTENT_TYPE,
}
"""The other errors, such as a rate limit, keep their HTTP status."""
NOT_OFFERED = {
    "ListTasks": UNSUPPORTED,
    "GetExtendedAgentCard": NO_EXTENDED_CARD,
    "ListTaskPushNotificationConfigs": NO_PUSH,
    **{f"{verb}TaskPushNotificationConfig": NO_PUSH for verb in ("Create", "Get", "Delete")},
}

P = TypeVar("P", bound=BaseModel)


class RpcError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


async def serve(call: Call, agent_id: str) -> Response:
    request_id = None
    try:
        request = _read(call)
        request_id = request.id
        if (version := call.header("a2a-version") or "0.3").split(".")[:2] != VERSION.split("."):
            raise RpcError(WRONG_VERSION, f"This is A2A {version[:20]}. Send {VERSION}, with the header A2A-Version.")
        return await _Methods(call, agent_id, request).answer()
    except RpcError as error:
        return json_reply(_error(request_id, error.code, error))
    except tuple(CODES) as error:
        return json_reply(_error(request_id, next(CODES[kind] for kind in CODES if isinstance(error, kind)), error))


def _read(call: Call) -> RpcRequest:
    code = PARSE_ERROR
    try:
        call.body(RootModel[JsonValue])
        code = INVALID_REQUEST
        return call.body(RpcRequest)
    except Invalid as error:
        raise RpcError(code, str(error)) from None


def _error(request_id: str | int | None, code: int, cause: Exception) -> bytes:
    return to_json({"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": str(cause)}})


class _Methods:
    def __init__(self, call: Call, agent_id: str, request: RpcRequest) -> None:
        self._call, self._scope, self._agent_id, self._request = call, call.scope, agent_id, request

    async def answer(self) -> Response:
        match method := self._request.method:
            case "SendMessage":
                return await self._send(self._params(SendMessageRequest))
            case "SendStreamingMessage":
                return await self._stream(await self._accept(self._params(SendMessageRequest)))
            case "GetTask":
                asked = self._params(TaskRequest)
                task = await task_of(self._scope, await self._run(asked.id), asked.history_length)
                return json_reply(self._result(task))
            case "CancelTask":
                return await self._cancel(await self._run(self._params(TaskRequest).id))
            case "SubscribeToTask":
                if (run := await self._run(self._params(TaskRequest).id)).status != "running":
                    raise RpcError(UNSUPPORTED, "This task has ended. GetTask gives its result.")
                return await self._stream(Position(run))
        raise RpcError(NOT_OFFERED.get(method, NO_METHOD), f"This server does not offer the method {method[:100]!r}.")

    def _params(self, shape: type[P]) -> P:
        return parse_input(shape, to_json(self._request.params))

    def _result(self, result: object) -> bytes:
        return to_json({"jsonrpc": "2.0", "id": self._request.id, "result": result}, exclude_none=True)

    async def _run(self, task_id: str) -> StoredRun:
        run = await find_run(self._scope, task_id)
        if run is None or run.agent_id != self._agent_id:
            raise RpcError(NO_TASK, f"This agent has no task with the id {task_id!r}.")
        return run

    async def _accept(self, sent: SendMessageRequest) -> Position:
        if sent.configuration.task_push_notification_config:
            raise RpcError(NO_PUSH, "This server sends no push notifications. Use SubscribeToTask or GetTask.")
        if sent.message.task_id:
            return await answer_task(self._call, await self._run(sent.message.task_id), sent.message)
        return await start_task(self._call, self._agent_id, sent.message)

    async def _send(self, sent: SendMessageRequest) -> Response:
        async def needs_input(run: StoredRun) -> bool:
            return run.parked is not None and any(await awaited_from_client(self._scope, run))

        run = (await self._accept(sent)).run
        if not sent.configuration.return_immediately:
            run = await wait_for_ending(self._scope, run.run_id, self._scope.platform.pace.sync_seconds, needs_input)
        return json_reply(self._result({"task": await task_of(self._scope, run, sent.configuration.history_length)}))

    async def _cancel(self, run: StoredRun) -> Response:
        if run.status == "running":
            cancelling = partial(cancel_run, self._call.runtime, self._scope, run.run_id)
            await audited_as(self._call, CANCEL, {"id": run.run_id}, None, cancelling)
        if (run := await self._run(run.run_id)).status != "cancelled":
            raise RpcError(NOT_CANCELABLE, f"This task has already ended ({run.status}).")
        return json_reply(self._result(await task_of(self._scope, run)))

    async def _stream(self, position: Position) -> Stream:
        translator = TaskUpdates(position.run)

        def frames_of(update: updates.Update | SkerryError) -> Iterator[bytes]:
            if isinstance(update, SkerryError) and not isinstance(update, updates.RunFailed):
                yield frame(_error(self._request.id, INTERNAL_ERROR, update))
                return
            for each in translator.of(update):
                yield frame(self._result({"statusUpdate" if each.status else "artifactUpdate": each}))

        task = await task_of(self._scope, position.run)
        first = [frame(self._result({"task": task}))]
        return updates.translated(self._scope, position, first, frames_of)
