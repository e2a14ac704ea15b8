"""Alerts."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.resources.alerts import ALERTS, Alert
from chalicelib.resources.paging import Page, Paging

routes = Routes(__name__)


@routes.get("/v1/alerts", needs="config:read", envelope="alerts")
async def list_alerts(call: Call, query: Paging) -> Page[Alert]:
    """List alerts."""
    return await ALERTS.page(call.scope, query)


@routes.get("/v1/alerts/{id}", needs="config:read", envelope="alert")
async def get_alert(call: Call, id: str) -> Alert:
    """One alert."""
    return await ALERTS.get(call.scope, id)


@routes.delete("/v1/alerts/{id}", needs="config:write")
async def dismiss_alert(call: Call, id: str) -> None:
    """Dismiss an alert."""
    await ALERTS.delete(call.scope, id, call.if_match)
