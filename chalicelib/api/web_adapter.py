"""The streaming function: the gateway behind the Lambda Web Adapter, which turns each event back into HTTP."""

import json
import os

import uvicorn

from chalicelib.api.application import Application, Event
from chalicelib.api.exchange import AsgiMessage
from chalicelib.api.gateway import UVICORN_OPTIONS, Gateway, proxy_event

CONTEXT_HEADER = "x-amzn-request-context"


class AdapterGateway(Gateway):
    stream_seconds = 840  # ends in order before Lambda's 900 s, and the client reconnects

    def event_for(self, scope: AsgiMessage) -> Event:
        """The adapter's header replaces or follows any of that name that a client sent, and the last one counts."""
        event = proxy_event(scope)
        if given := event["headers"].pop(CONTEXT_HEADER, None):
            context = json.loads(given)
            event["requestContext"] |= {name: context[name] for name in ("stage", "requestId", "identity")}
        return event


def serve(app: Application) -> None:
    uvicorn.run(
        AdapterGateway(app, host_names=None),
        host="127.0.0.1",
        port=int(os.environ["AWS_LWA_PORT"]),
        **UVICORN_OPTIONS,
        timeout_keep_alive=86_400,  # a timer that ran out while Lambda was frozen would race the next request
    )
