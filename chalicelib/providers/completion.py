"""A whole model call: each model in turn, and each streamed attempt at it."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import replace
from functools import partial

from chalicelib.platform.metrics import MODEL_ERRORS, MODEL_SECONDS, TOKENS
from chalicelib.providers.accounts import Target
from chalicelib.providers.admission import AdmittedCall, NoCapacity
from chalicelib.providers.errors import CUT, REFUSED, STALLED, CallFailed, vendor_error
from chalicelib.providers.fitting import Fitter, Lessons
from chalicelib.providers.history import repair
from chalicelib.providers.messages import Delta, ModelError, ModelRequest, Reply, Sink, ToolCall, ToolSpec
from chalicelib.providers.names import wire_tool_name
from chalicelib.providers.retries import Backoff, RetryPolicy
from chalicelib.providers.schemas import tool_schema
from chalicelib.providers.transport.clients import Clients
from chalicelib.providers.truncation import Outgrown
from chalicelib.providers.wire.draft import Draft, ReplyTooLarge, StreamError, storable

LINGER_SECONDS = 5
"""After the finish, how long to wait for the usage and for the end of the body, which frees the connection."""

Admit = Callable[[str], AbstractAsyncContextManager[AdmittedCall | None]]

_WRONG_SHAPE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


class Completion:
    def __init__(
        self, clients: Clients, policy: RetryPolicy, lessons: Lessons, request: ModelRequest, sink: Sink | None
    ) -> None:
        self._clients, self._policy, self._request, self._sink = clients, policy, request, sink
        self._lessons, self._shown = lessons, False
        self._call_ids = {
            part.id for message in request.messages for part in message.parts if isinstance(part, ToolCall)
        }

    async def run(self, names: Sequence[str], find: Callable[[str], Awaitable[Target]], admit: Admit) -> Reply:
        """When every model fails, the error has the code of the first, which is the one that was asked for.

        A model that has no room is passed over. If no other answers, the call waits for the first such one.
        A request that a vendor's policy forbids goes to no further model, and the error has that code.
        """
        # Not the errors themselves: their tracebacks would make a cycle that keeps the request in memory.
        causes: list[str] = []
        first_code, full = None, None
        for name in dict.fromkeys(names):
            try:
                async with admit(name) as admitted:
                    return await self._ask(partial(find, name), admitted)
            except NoCapacity as no_room:
                full = full or no_room.with_traceback(None)
            except Outgrown:
                raise
            except ModelError as failure:
                causes.append(f"{name}: {failure}")
                if failure.code == REFUSED:
                    first_code, full = REFUSED, None
                    break
                first_code = first_code or failure.code
        raise full or ModelError(" Then ".join(causes), code=first_code)

    async def _ask(self, find: Callable[[], Awaitable[Target]], admitted: AdmittedCall | None) -> Reply:
        target, backoff = await find(), Backoff(self._policy)
        fitter = Fitter(target, self._request, self._lessons)
        while True:
            if self._shown:
                self._show(Delta("restart"))
            began = time.monotonic()
            try:
                reply = await attempt(
                    self._clients,
                    target,
                    fitter.request(),
                    self._show,
                    call_ids=self._call_ids,
                    stall_seconds=self._policy.stall_seconds,
                )
                _count(target, reply, time.monotonic() - began)
                return fitter.accepted(reply)
            except CallFailed as failure:
                MODEL_ERRORS.labels(target.vendor.type, failure.code).inc()
                if not fitter.downgrade(failure):
                    if admitted:
                        await admitted.wait_if_full(failure)
                    await backoff.pause_or_raise(failure)
                    # If the built-in model's process has died, this starts it again, perhaps on another port.
                    target = await find()

    def _show(self, delta: Delta) -> None:
        self._shown = delta.kind != "restart"
        if self._sink:
            self._sink(delta)


def _count(target: Target, reply: Reply, seconds: float) -> None:
    MODEL_SECONDS.labels(target.vendor.type).observe(seconds)
    TOKENS.labels(target.vendor.type, "input").inc(reply.usage.input_tokens)
    TOKENS.labels(target.vendor.type, "output").inc(reply.usage.output_tokens)


async def attempt(
    clients: Clients, target: Target, request: ModelRequest, sink: Sink, *, call_ids: set[str], stall_seconds: float
) -> Reply:
    """Raises `CallFailed` unless the vendor said that the reply was finished."""
    client, draft = await clients.get(target.account), Draft()
    turns = repair(request.messages, target.vendor, target.name)
    events = client.stream(target, _adapted(request, target), turns, draft)

    now = asyncio.get_running_loop().time
    try:
        async with asyncio.timeout(stall_seconds) as deadline, aclosing(events):
            while (deltas := await _next_deltas(target, events)) is not None:
                for delta in deltas:
                    sink(delta)
                due = now() + (min(LINGER_SECONDS, stall_seconds) if draft.stop else stall_seconds)
                if abs(due - (deadline.when() or 0)) > stall_seconds / 100 and not deadline.expired():
                    deadline.reschedule(due)
    except TimeoutError:
        if not deadline.expired():
            raise
        if not draft.stop:
            raise CallFailed(
                f"{target.vendor.display_name} sent nothing for {stall_seconds:g} seconds. "
                "Try again, or raise SKERRY_MODEL_STALL_SECONDS for a slow model.",
                code=STALLED,
            ) from None
    except CallFailed as failure:
        if not (draft.stop and failure.code == CUT):
            raise

    if not draft.stop:
        raise CallFailed(f"{target.vendor.display_name} ended its stream before the reply was finished.", code=CUT)
    try:
        tool_names = {wire_tool_name(tool.name): tool.name for tool in request.tools}
        return draft.reply(target.name, draft.stop, tool_names, call_ids)
    except _WRONG_SHAPE:
        raise _unreadable(target) from None


def _adapted(request: ModelRequest, target: Target) -> ModelRequest:
    tools = [
        ToolSpec(wire_tool_name(name), storable(description), tool_schema(schema, target.vendor.tool_schemas))
        for name, description, schema in request.tools
    ]
    return replace(request, tools=tools, system=storable(request.system) if request.system.strip() else "")


async def _next_deltas(target: Target, events: AsyncIterator[list[Delta]]) -> list[Delta] | None:
    try:
        return await anext(events, None)
    except StreamError as failure:
        raise vendor_error(target.account, None, json.dumps({"error": failure.error})) from None
    except ReplyTooLarge as limit:
        message = f"The model's reply passed the limit of {limit}, and was dropped. Ask for less at a time."
        raise CallFailed(message, code="reply_too_large") from None
    except _WRONG_SHAPE:
        raise _unreadable(target) from None


def _unreadable(target: Target) -> CallFailed:
    """It counts as a cut, because half of an event is how a cut most often looks."""
    return CallFailed(f"{target.vendor.display_name} sent an event that cannot be read, so its reply is cut.", code=CUT)
