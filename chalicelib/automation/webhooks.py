"""Deliveries to a webhook trigger."""

from chalicelib.automation.firing import CANNOT_START, fire, misfire
from chalicelib.automation.inbound import Inbound
from chalicelib.platform.errors import Conflict
from chalicelib.resources.alerts import raise_alert
from chalicelib.resources.scope import Scope
from chalicelib.resources.triggers import TRIGGERS
from chalicelib.runs.engine.records import StoredRun


async def deliver(scope: Scope, trigger_id: str, request: Inbound) -> StoredRun | None:
    """None for an event that the trigger does not take."""
    trigger = await TRIGGERS.get(scope, trigger_id)
    request.require_signature(scope.platform.vault.open(str(trigger.sealed_secret)))
    event = request.headers.get("x-github-event")
    if event == "ping" or (trigger.events and not {event, "*"} & set(trigger.events)):
        return None
    if not trigger.enabled:
        raise Conflict("This trigger is disabled.", code="trigger_disabled")
    causes = {cause for name in ("idempotency-key", "x-github-delivery") if (cause := request.headers.get(name))}
    uses_body = "webhook.body" in trigger.model_dump_json(include={"prompt", "graph"})
    values = {"webhook.body": request.text() if uses_body else "", "webhook.event": event or ""}
    try:
        return await fire(scope, trigger_id, values, *causes)
    except CANNOT_START as error:
        await raise_alert(scope, misfire(trigger, error))
        raise
