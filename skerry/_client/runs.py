"""Starting runs and following them to their end."""

import uuid
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any, Self, TypedDict, Unpack

import httpx2
from pydantic import ValidationError
from pydantic.alias_generators import to_camel

from chalicelib.runs.engine.events import ClientToolRequested, RunEvent, StoredEvent, ToolApprovalRequired
from chalicelib.runs.engine.records import Run
from chalicelib.tools.tool import Tool

from .answering import Answerer, Approver, check_tools, run_path
from .connection import ApiError, Connection, ConnectionOptions, Token, check_options

INPUT_OPTIONS = ("attachments", "variables", "tab_context")


class RunOptions(TypedDict, total=False):
    """All but `idempotency_key` are fields of `POST /v1/runs`, or of its `input`."""

    thread_id: str | None
    idempotency_key: str
    attachments: list[str]
    variables: dict[str, Any]
    tab_context: str
    model: str
    output_schema: dict[str, Any]
    metadata: dict[str, str]
    secrets: dict[str, str]
    callback_url: str
    replace_from: str


class RunFailed(Exception):
    """The run ended in an error, or was cancelled."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.run = run

    def __str__(self) -> str:
        return self.run.error or "The run was cancelled."


class AsyncClient:
    """Runs agents on a Skerry server. A lost connection or a restart neither loses a run nor starts it twice."""

    def __init__(self, url: str, token: Token, **options: Unpack[ConnectionOptions]) -> None:
        self._connection = Connection(url, token, **options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.http.aclose()

    async def run(
        self,
        agent_id: str,
        message: str,
        *,
        tools: Sequence[Tool] = (),
        approve: Approver | None = None,
        **options: Unpack[RunOptions],
    ) -> Run:
        """Runs an agent to its end. Raises `RunFailed` unless the run completed."""
        run_id = None
        async for event in self.stream(agent_id, message, tools=tools, approve=approve, **options):
            run_id = event.run_id
        if run_id is None:
            raise ApiError("The run was erased before it began.", 404, "not_found")
        return await self._completed(run_id)

    def stream(
        self,
        agent_id: str,
        message: str,
        *,
        tools: Sequence[Tool] = (),
        approve: Approver | None = None,
        **options: Unpack[RunOptions],
    ) -> AsyncGenerator[RunEvent, None]:
        """Starts a run when it is first read, and yields each of the run's events once."""
        body = _new_run(agent_id, message, tools, options) | {"mode": "stream"}
        return self._answering(self._events(("POST", "/runs", body)), Answerer(self._connection, tools, approve))

    async def start(
        self, agent_id: str, message: str, *, tools: Sequence[Tool] = (), **options: Unpack[RunOptions]
    ) -> Run:
        """Starts a run and returns at once. Its tools are carried out by `wait` or `follow`."""
        accepted = await self._connection.send("POST", "/runs", _new_run(agent_id, message, tools, options))
        return await self.get(accepted["runId"])

    async def wait(self, run_id: str, *, tools: Sequence[Tool] = (), approve: Approver | None = None) -> Run:
        """Waits for a run's end. Raises `RunFailed` unless it completed."""
        async for _ in self.follow(run_id, tools=tools, approve=approve):
            pass
        return await self._completed(run_id)

    async def follow(
        self, run_id: str, *, after: int = 0, tools: Sequence[Tool] = (), approve: Approver | None = None
    ) -> AsyncGenerator[RunEvent, None]:
        """Yields a run's events whose `seq` is above `after`."""
        answerer = Answerer(self._connection, tools, approve)
        if after:
            await answerer.answer_pending(run_id)
        async with aclosing(self._answering(self._events(_events_request(run_id, after)), answerer)) as events:
            async for event in events:
                yield event

    async def get(self, run_id: str) -> Run:
        """The run as it is now."""
        return Run.model_validate((await self._connection.send("GET", run_path(run_id)))["run"])

    async def cancel(self, run_id: str) -> Run:
        """Ends a run at once. A finished one is returned unchanged."""
        return Run.model_validate((await self._connection.send("POST", run_path(run_id, "cancel")))["run"])

    async def request(self, method: str, path: str, json: object = None) -> Any:
        """Calls any route under /v1 and gives its JSON. A write whose reply was lost is not sent again."""
        return await self._connection.send(method, path, json, repeatable=method.upper() == "GET")

    async def _completed(self, run_id: str) -> Run:
        if (run := await self.get(run_id)).status != "completed":
            raise RunFailed(run)
        return run

    async def _answering(
        self, events: AsyncGenerator[RunEvent, None], answerer: Answerer
    ) -> AsyncGenerator[RunEvent, None]:
        async with aclosing(events):
            async for event in events:
                yield event
                if isinstance(event, ClientToolRequested | ToolApprovalRequired):
                    await answerer.answer_pending(event.run_id)

    async def _events(self, request: tuple[str, str, object]) -> AsyncGenerator[RunEvent, None]:
        """Repeats the request until an event has come, and from then on asks for what follows the last one."""
        backoff = self._connection.backoff()
        while True:
            try:
                async with self._connection.open(*request) as response:
                    backoff.reset()
                    async for frame in httpx2.EventSource(response, max_event_size=None):
                        if frame.event == "terminal":
                            return
                        if event := _known_event(frame):
                            request = _events_request(event.run_id, event.seq)
                            yield event
                raise ApiError("The stream of events broke off.", code="unreachable")
            except ApiError as error:
                await backoff.wait_or_raise(error)


def _events_request(run_id: str, after: int) -> tuple[str, str, object]:
    return "GET", f"{run_path(run_id, 'events')}?after={after}", None


def _known_event(frame: httpx2.ServerSentEvent) -> RunEvent | None:
    """A newer server may send types of event that this release lacks."""
    try:
        return StoredEvent(int(frame.id), frame.data.encode()).parse()
    except ValidationError as error:
        if error.errors()[0]["type"] == "union_tag_invalid":
            return None
        raise


def _new_run(agent_id: str, message: str, tools: Sequence[Tool], options: RunOptions) -> dict[str, Any]:
    check_options(options, RunOptions)
    check_tools(tools)
    rest: dict[str, Any] = dict(options)
    given = {"message": message, "messageId": rest.pop("idempotency_key", None) or str(uuid.uuid4())}
    given |= {to_camel(name): rest.pop(name) for name in INPUT_OPTIONS if name in rest}
    offered = [{"name": one.name, "description": one.description, "inputSchema": one.input_schema} for one in tools]
    body = {"agentId": agent_id, "input": given, "clientTools": offered or None}
    return body | {to_camel(name): value for name, value in rest.items()}
