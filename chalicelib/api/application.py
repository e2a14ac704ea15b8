"""The Chalice app: an API Gateway event in, a response out, for Lambda and the gateway alike."""

import asyncio
import base64
import logging
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, cast
from urllib.parse import unquote

from chalice.app import Chalice, Request, Response

from chalicelib.api.call import Call
from chalicelib.api.cors import allow_preflight
from chalicelib.api.exchange import Exchange, check_body_size
from chalicelib.api.proxies import take_off_mapping
from chalicelib.api.replies import ErrorBody, Stream, error_reply
from chalicelib.api.revocation import while_admitted
from chalicelib.api.routing import Route
from chalicelib.platform.errors import NotFound, SkerryError
from chalicelib.platform.eventloop import drive
from chalicelib.platform.logs import report
from chalicelib.platform.metrics import REQUEST_SECONDS, REQUESTS
from chalicelib.resources.scope import Scope
from chalicelib.runs.runtime import Runtime

log = logging.getLogger(__name__)

Event = dict[str, Any]

COMMON_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
BUFFERED_STREAM_SECONDS = 25
"""API Gateway gives up on a buffered integration after 29."""


class WrongMethod(SkerryError):
    status, code = 405, "method_not_allowed"


async def _admit(route: Route, call: Call) -> Scope | None:
    scope = await route.access.admit(call, route.needs)
    if scope and (parent := call.header("traceparent")):
        return replace(scope, trace_headers={"traceparent": parent, "tracestate": call.header("tracestate") or ""})
    return scope


async def _handle(route: Route, call: Call) -> Response:
    limit = route.access.body_bytes or call.platform.pace.body_bytes
    try:
        if call.exchange:
            check_body_size(int(call.header("content-length") or 0), limit)
            call.raw_body = await call.exchange.read_body(limit)
        else:
            body = call.request.raw_body
            call.raw_body = body if isinstance(body, bytes) else body.encode()
            check_body_size(len(call.raw_body), limit)
        return await while_admitted(call, route(call)) if route.streams else await route(call)
    finally:
        call.raw_body = b""  # a stream keeps its call for as long as it lasts
        if call.exchange:
            call.exchange.release_body()


def _may_be_a_users_preflight(method: str, path: str) -> bool:
    """A public assistant answers its own."""
    return method == "OPTIONS" and path.startswith("/v1/") and not path.startswith("/v1/public/")


def report_request(event: Event, route: Route | None, call: Call | None, status: int, seconds: float) -> None:
    """It names the route and not the path, which may hold a secret or a user's own id."""
    method, path = (route.method, route.path) if route else ("other", "unknown")
    REQUESTS.labels(method, path, status).inc()
    REQUEST_SECONDS.observe(seconds)
    scope = call.admitted if call else None
    report(
        "Answered.",
        {"ServerErrors": 1} if status >= 500 else None,
        request_id=(event.get("requestContext") or {}).get("requestId"),
        method=method,
        route=route and route.__name__,
        path=path,
        status=status,
        seconds=round(seconds, 4),
        profile_id=scope and scope.profile_id,
        caller=scope and scope.principal.kind,
        key_id=scope.principal.id if scope and scope.principal.kind == "key" else None,
    )


class Application(Chalice):
    """Chalice keeps the routes and describes the deployment. Dispatch is here, because handlers are coroutines and
    Chalice's own answers to a Content-Type, an unknown route or an error are not this API's.
    """

    def __init__(self, make_runtime: Callable[[], Runtime]) -> None:
        super().__init__("skerry", configure_logs=False, env={})
        self.api.binary_types = ["*/*"]
        self._make_runtime = make_runtime

    @cached_property
    def runtime(self) -> Runtime:
        """Made on first use. The emulator assigns its own."""
        return self._make_runtime()

    @cached_property
    def all_routes(self) -> list[Route]:
        return [cast(Route, entry.view_function) for methods in self.routes.values() for entry in methods.values()]

    def __call__(self, event: Event, context: Any) -> dict[str, Any]:
        return drive(self.respond_buffered(event))

    async def respond_buffered(self, event: Event) -> dict[str, Any]:
        """The reply as Lambda returns it. A stream ends early, and its client reconnects with Last-Event-ID."""
        response = await self.respond(event)
        if isinstance(response, Stream):
            with suppress(TimeoutError):
                async with asyncio.timeout(BUFFERED_STREAM_SECONDS), aclosing(response.chunks) as chunks:
                    async for chunk in chunks:
                        response.body += chunk
        return response.to_dict() | {"body": base64.b64encode(response.body).decode(), "isBase64Encoded": True}

    async def respond(self, event: Event, exchange: Exchange | None = None) -> Response:
        """With no exchange, the body is in the event."""
        headers, route, call, began = dict(COMMON_HEADERS), None, None, time.monotonic()
        try:
            take_off_mapping(event)
            call = Call(self.runtime, Request(event), {}, exchange, reply_headers=headers)
            method, path = event["httpMethod"], self._own_path(event["path"], call.base_path)
            if _may_be_a_users_preflight(method, path) and await allow_preflight(call):
                response = Response(b"", status_code=204)
            else:
                route, call.params = self._find_route(method, path, headers)
                call.admitted = await _admit(route, call)
                call.principal.require(route.needs)
                response = await _handle(route, call)
        except SkerryError as error:
            response = error_reply(error, route.error_shape if route else ErrorBody)
        except Exception:
            log.exception("A %s request met a fault in the server.", event.get("httpMethod"))
            fault = SkerryError("The request met a fault in the server; its log has the details.")
            response = error_reply(fault, route.error_shape if route else ErrorBody)
        report_request(event, route, call, response.status_code, time.monotonic() - began)
        response.headers = {**headers, **response.headers}
        return response

    def _own_path(self, path: str, base_path: str) -> str:
        """A proxy may pass the base path on, or not. One that could begin a route of ours must be taken off there."""
        if base_path and f"{path}/".startswith(f"{base_path}/") and base_path.split("/")[1] not in self._roots:
            return path.removeprefix(base_path) or "/"
        return path

    @cached_property
    def _roots(self) -> set[str]:
        return {path.split("/")[1] for path in self.routes}

    @cached_property
    def _patterns(self) -> dict[int, list[tuple[list[str], str]]]:
        """Each path's segments, by their number. Fixed segments sort before variables, and so win."""
        patterns: dict[int, list[tuple[list[str], str]]] = {}
        for path in sorted(self.routes):
            segments = path.strip("/").split("/")
            patterns.setdefault(len(segments), []).append((segments, path))
        return patterns

    def _find_route(self, method: str, path: str, headers: dict[str, str]) -> tuple[Route, dict[str, str]]:
        given = [unquote(segment) for segment in path.strip("/").split("/")]
        for segments, template in self._patterns.get(len(given), ()):
            if all(want == got or want[:1] == "{" for want, got in zip(segments, given, strict=True)):
                methods = self.routes[template]
                if entry := methods.get("GET" if method == "HEAD" else method):
                    params = {want[1:-1]: got for want, got in zip(segments, given, strict=True) if want[:1] == "{"}
                    return cast(Route, entry.view_function), params
                headers["Allow"] = ", ".join(methods)
                raise WrongMethod(f"{template} does not take {method}. It takes {headers['Allow']}.")
        raise NotFound(f"There is no route {path[:200]}.", code="unknown_route")
