"""What a load balancer and a monitor ask."""

import asyncio
import time
from typing import Literal

from chalice.app import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from chalicelib.api.access import STATIC
from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.platform import metrics
from chalicelib.platform.errors import StorageUnavailable, Unavailable
from chalicelib.platform.format import FORMAT_KEY
from chalicelib.platform.jobs import seconds_overdue
from chalicelib.resources.base import CamelModel

routes = Routes(__name__)

READY_SECONDS = 3


class Health(CamelModel):
    status: Literal["ok"] = "ok"


@routes.get("/health", needs="public", access=STATIC)
async def get_health(call: Call) -> Health:
    """Whether the process answers. It touches no storage."""
    return Health()


@routes.get("/ready", needs="public", access=STATIC)
async def get_ready(call: Call) -> Health:
    """Whether to send requests here: 503 while the storage does not answer, or the server is stopping."""
    if call.platform.stopping:
        raise Unavailable("The server is stopping.", code="stopping")
    try:
        await asyncio.wait_for(call.platform.table.get(FORMAT_KEY), READY_SECONDS)
    except (StorageUnavailable, TimeoutError):
        raise StorageUnavailable("The storage does not answer.") from None  # the cause would give its address away
    return Health()


@routes.get("/metrics", needs="config:read", replies={200: ("text/plain",)})
async def get_metrics(call: Call) -> Response:
    """This process's metrics, as Prometheus reads them."""
    metrics.QUEUE_AGE_SECONDS.set(await seconds_overdue(call.platform, time.time()))
    return Response(generate_latest(metrics.REGISTRY), {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
