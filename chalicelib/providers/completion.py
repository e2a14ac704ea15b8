"""A whole model call: each model in turn, with its retries and concessions."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from chalicelib.providers.accounts import Target
from chalicelib.providers.attempt import attempt
from chalicelib.providers.concessions import concede
from chalicelib.providers.context import within
from chalicelib.providers.messages import Delta, ModelError, ModelRequest, Reply, Sink, ToolCall
from chalicelib.providers.refusals import Refusal
from chalicelib.providers.retries import Backoff, Patience
from chalicelib.providers.transport.clients import Clients


class Completion:
    def __init__(self, clients: Clients, patience: Patience, request: ModelRequest, sink: Sink | None) -> None:
        self._clients, self._patience, self._request, self._sink = clients, patience, request, sink
        self._shown = False
        self._call_ids = {
            part.id for message in request.messages for part in message.parts if isinstance(part, ToolCall)
        }

    async def run(self, names: Sequence[str], find: Callable[[str], Awaitable[Target]]) -> Reply:
        """When every model fails, the error has the code of the first, which is the one that was asked for."""
        # Not the errors themselves: their tracebacks would make a cycle that keeps the request in memory.
        causes: list[str] = []
        first_code = None
        for name in dict.fromkeys(names):
            try:
                return await self._ask(partial(find, name))
            except ModelError as failure:
                causes.append(f"{name}: {failure}")
                first_code = first_code or failure.code
        raise ModelError(" Then ".join(causes), code=first_code)

    async def _ask(self, find: Callable[[], Awaitable[Target]]) -> Reply:
        target, request, backoff = await find(), self._request, Backoff(self._patience)
        if not target.vendor.tools:
            request = replace(request, tools=[])
        if target.context_length:
            request = replace(request, messages=within(request, target.context_length))
        while True:
            if self._shown:
                self._show(Delta("restart"))
            try:
                return await attempt(
                    self._clients,
                    target,
                    request,
                    self._show,
                    call_ids=self._call_ids,
                    stall_seconds=self._patience.stall_seconds,
                )
            except Refusal as failure:
                if conceded := concede(target, request, failure):
                    target, request = conceded
                else:
                    await backoff.pause_or_raise(failure)
                    # If the built-in model's process has died, this starts it again, perhaps on another port.
                    target = (await find())._replace(vendor=target.vendor)

    def _show(self, delta: Delta) -> None:
        self._shown = delta.kind != "restart"
        if self._sink:
            self._sink(delta)
