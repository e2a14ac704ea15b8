"""The streaming function: the gateway behind the Lambda Web Adapter, which turns each event back into HTTP."""

import json
import os

import uvicorn
from chalice.app import Response

from chalicelib.api.application import Application, Event
from chalicelib.api.exchange import AsgiMessage, Exchange
from chalicelib.api.gateway import UVICORN_OPTIONS, Gateway, proxy_event
from chalicelib.api.routing import EVENT_STREAM
from chalicelib.platform.ports import LAMBDA

CONTEXT_HEADER = "x-amzn-request-context"
FROM_API_GATEWAY = ("stage", "requestId", "identity", "path", "resourcePath")


class AdapterGateway(Gateway):
    stream_seconds = LAMBDA.longest_stream_seconds + 10  # whatever is left ends in order before Lambda's 900 s

    def event_for(self, scope: AsgiMessage) -> Event:
        """The adapter's header replaces or follows any of that name that a client sent, and the last one counts."""
        event = proxy_event(scope)
        if given := event["headers"].pop(CONTEXT_HEADER, None):
            context = json.loads(given)
            event["requestContext"] |= {name: context.get(name) for name in FROM_API_GATEWAY}
        return event

    async def _respond(self, event: Event, exchange: Exchange) -> Response:
        """Lambda may never end a streamed reply that has no body, so one gets a blank line, which clients pass over."""
        response = await super()._respond(event, exchange)
        if response.status_code == 204:  # it cannot have a body, and here it only says that there is nothing to resume
            response.status_code, response.headers["Content-Type"] = 200, EVENT_STREAM
        if not response.body and (response.status_code != 200 or response.headers.get("Content-Type") == EVENT_STREAM):
            response.body = b"\n"
        return response


def serve(app: Application) -> None:
    uvicorn.run(
        AdapterGateway(app, host_names=None),
        host="127.0.0.1",
        port=int(os.environ["AWS_LWA_PORT"]),
        **UVICORN_OPTIONS,
        timeout_keep_alive=86_400,  # a timer that ran out while Lambda was frozen would race the next request
    )
