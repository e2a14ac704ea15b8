"""Hands one Lambda event to its handler, outside Lambda."""

import asyncio
import base64
import time
from collections.abc import Mapping
from typing import Any

from chalice.app import CloudWatchEvent, SQSEvent
from pydantic import JsonValue

from chalicelib.api.application import Application, Event
from chalicelib.platform.errors import Invalid
from chalicelib.platform.jobs import Job, postpone
from chalicelib.resources.base import JsonObject
from chalicelib.resources.templates import fill
from chalicelib.runs.runtime import Delivery, Runtime
from chalicelib.workers.queue import deliver, handle_messages
from chalicelib.workers.tick import handle_tick

SECONDS_FOR_A_SERVER = 2
"""A server sweeps the due index twice a second."""


def filled(value: JsonValue, variables: Mapping[str, JsonValue]) -> Any:
    """Fills the `{{name}}` placeholders in every string of a JSON value."""
    if isinstance(value, dict):
        return {key: filled(inner, variables) for key, inner in value.items()}
    if isinstance(value, list):
        return [filled(inner, variables) for inner in value]
    return fill(value, variables) if isinstance(value, str) else value


async def invoke(app: Application, event: Event) -> JsonObject | None:
    """What the handler returns, with an HTTP reply's body decoded where it is text."""
    match event:
        case {"httpMethod": str(), "path": str()}:
            return _readable(await app.respond_buffered(_with_defaults(event)))
        case {"Records": [{"body": str(), "receiptHandle": str()}, *_]}:
            await handle_messages(app.runtime, SQSEvent(event, None))
        case {"source": "aws.events", "time": str()}:
            unused = dict.fromkeys(("version", "account", "region", "detail", "detail-type", "id", "resources"))
            await handle_tick(app.runtime, CloudWatchEvent(unused | event, None))
        case _:
            raise Invalid("This is no event of API Gateway (REST, proxy), SQS or EventBridge. See the folder events/.")
    return None


def _with_defaults(event: Event) -> Event:
    """Events written by hand leave out what API Gateway always sends."""
    query = {name: [value] for name, value in (event.get("queryStringParameters") or {}).items()}
    context = {"resourcePath": "/{proxy+}", "stage": "local", "identity": {"sourceIp": "127.0.0.1"}}
    return {
        **dict.fromkeys(("headers", "pathParameters", "stageVariables", "body")),
        "multiValueQueryStringParameters": query or None,
        **event,
        "requestContext": context | {"httpMethod": event["httpMethod"]} | (event.get("requestContext") or {}),
    }


def _readable(reply: dict[str, Any]) -> JsonObject:
    try:
        return reply | {"body": base64.b64decode(reply["body"]).decode(), "isBase64Encoded": False}
    except UnicodeError:
        return reply


class Errands:
    """The queue of a process that handles one event. Jobs go to a server on the same data, or else run here."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: list[Job] = []
        self._server_found: bool | None = None

    async def send(self, body: str) -> None:
        self._waiting.append(Job.model_validate_json(body))

    async def see_through(self, handler: asyncio.Future[JsonObject | None]) -> None:
        """Returns when the handler has, and all that followed from it is done or is the server's."""
        tasks: set[asyncio.Future[Any]] = {handler}
        while tasks or self._waiting:
            while self._waiting:
                if job := await self._unless_taken(self._waiting.pop(0)):
                    tasks.add(asyncio.create_task(deliver(self._runtime, Delivery(job))))
            if tasks:
                done, tasks = await asyncio.wait(tasks, timeout=0.05)
                await asyncio.gather(*done)

    async def _unless_taken(self, job: Job) -> Job | None:
        if self._server_found is False:
            return job
        platform, give_up_at = self._runtime.platform, time.monotonic() + SECONDS_FOR_A_SERVER
        due = await postpone(platform, job, time.time())
        while due and not self._server_found and time.monotonic() < give_up_at:
            await asyncio.sleep(0.05)
            self._server_found = await platform.table.get(due.key) is None
        return None if self._server_found else due
