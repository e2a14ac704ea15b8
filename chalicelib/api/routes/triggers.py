"""Triggers."""

import asyncio
from datetime import UTC, datetime
from itertools import islice

from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.api.run_replies import Accepted
from chalicelib.automation import triggers
from chalicelib.automation.firing import fire
from chalicelib.resources.base import CamelModel, Time, now
from chalicelib.resources.paging import Page, Paging
from chalicelib.resources.patch import Patch
from chalicelib.resources.profiles import profile_zone
from chalicelib.resources.schedule_times import times
from chalicelib.resources.schedules import Schedule
from chalicelib.resources.triggers import TRIGGERS, StoredTrigger, Trigger, TriggerFields

routes = Routes(__name__)

PLACEHOLDERS = {
    "webhook": ("webhook.body", "webhook.event"),
    "messaging": ("message.text", "message.user", "message.channel"),
}


class Issued(CamelModel):
    trigger: Trigger
    webhook_secret: str | None = Field(None, description="Shown only in this reply.")
    webhook_path: str | None = None
    webhook_url: str | None = None


class Firing(CamelModel):
    variables: dict[str, str] = Field(default_factory=dict, description="Values such as `webhook.body`.")


class Preview(CamelModel):
    schedule: Schedule
    after: Time | None = Field(None, ge=datetime(1980, 1, 1, tzinfo=UTC), le=datetime(3000, 1, 1, tzinfo=UTC))
    count: int = Field(5, ge=1, le=100)


class Times(CamelModel):
    times: list[Time]


def _issued(call: Call, trigger: StoredTrigger) -> Issued:
    if not trigger.sealed_secret:
        return Issued(trigger=trigger)
    secret, path = call.platform.vault.open(trigger.sealed_secret), trigger.webhook_path
    return Issued(trigger=trigger, webhook_secret=secret, webhook_path=path, webhook_url=f"{call.base_url}{path}")


@routes.get("/v1/triggers", needs="config:read", envelope="triggers")
async def list_triggers(call: Call, query: Paging) -> Page[Trigger]:
    """List triggers."""
    page = await TRIGGERS.page(call.scope, query)
    return Page([await TRIGGERS.with_last_run(call.scope, trigger) for trigger in page.items], page.next_cursor)


@routes.post("/v1/triggers", needs="config:write", status=201)
async def create_trigger(call: Call, body: TriggerFields) -> Issued:
    """Create a trigger. A webhook's secret is shown only now."""
    trigger = await triggers.create_trigger(call.scope, body)
    call.reply_headers["ETag"] = trigger.etag
    return _issued(call, trigger)


@routes.post("/v1/triggers/preview", needs="config:read")
async def preview_schedule(call: Call, body: Preview) -> Times:
    """The next times at which a schedule would fire."""
    coming = times(body.schedule.complete(), await profile_zone(call.scope), body.after or now())
    return Times(times=await asyncio.to_thread(lambda: list(islice(coming, body.count))))


@routes.get("/v1/triggers/{id}", needs="config:read", envelope="trigger")
async def get_trigger(call: Call, id: str) -> Trigger:
    """One trigger."""
    return await TRIGGERS.with_last_run(call.scope, await TRIGGERS.get(call.scope, id))


@routes.patch("/v1/triggers/{id}", needs="config:write", envelope="trigger")
async def patch_trigger(call: Call, id: str, body: Patch[TriggerFields]) -> Trigger:
    """Change a trigger."""
    return await TRIGGERS.with_last_run(call.scope, await triggers.change_trigger(call.scope, id, body, call.if_match))


@routes.delete("/v1/triggers/{id}", needs="config:write")
async def delete_trigger(call: Call, id: str) -> None:
    """Delete a trigger. Its threads stay."""
    await triggers.delete_trigger(call.scope, id, call.if_match)


@routes.post("/v1/triggers/{id}/fire", needs="config:write", status=202)
async def fire_trigger(call: Call, id: str, body: Firing) -> Accepted:
    """Run a trigger now, even a disabled one. Its schedule does not move."""
    trigger, key = await TRIGGERS.get(call.scope, id), call.header("idempotency-key")
    values = dict.fromkeys(PLACEHOLDERS.get(trigger.kind, ()), "") | body.variables
    return (await fire(call.scope, id, values, *([key] if key else []))).narrow_to(Accepted)


@routes.post("/v1/triggers/{id}/rotate-secret", needs="config:write")
async def rotate_secret(call: Call, id: str) -> Issued:
    """Give a webhook a new secret. The old one stops working at once."""
    return _issued(call, await TRIGGERS.with_last_run(call.scope, await triggers.rotate_secret(call.scope, id)))
