"""Saving triggers."""

import secrets

from chalicelib.automation.graphs import require_valid
from chalicelib.automation.prompts import prompt_problem
from chalicelib.platform.egress import check_url
from chalicelib.platform.errors import Conflict, Invalid
from chalicelib.platform.table import erase, until_settled
from chalicelib.resources.adapters import conversations_of
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.base import new_id, now
from chalicelib.resources.patch import Patch
from chalicelib.resources.profiles import profile_zone
from chalicelib.resources.schedule_times import next_time
from chalicelib.resources.scope import Scope
from chalicelib.resources.triggers import TRIGGERS, StoredTrigger, TriggerFields


def checked(fields: TriggerFields) -> TriggerFields:
    """The checks that need no storage."""
    if fields.graph and (fields.prompt or fields.mode_id):
        raise Invalid.field("graph", "give a graph, or a prompt and a modeId, but not both")
    if not fields.graph:
        for path, value in (("prompt", fields.prompt), ("modeId", fields.mode_id)):
            if value is None:
                raise Invalid.field(path, "this is required, unless the trigger has a graph")
        if problem := prompt_problem(fields.prompt or ""):
            raise Invalid.field("prompt", problem)
    if fields.kind == "messaging" and not fields.messaging_adapter_id:
        raise Invalid.field("messagingAdapterId", "a messaging trigger needs this")
    if fields.callback_url is not None:
        check_url(fields.callback_url, "callbackUrl")
    if fields.kind != "schedule":
        if fields.schedule and fields.schedule.type != "manual":
            raise Invalid.field("schedule", f"a {fields.kind} trigger does not fire on a schedule")
        return fields
    if not fields.schedule:
        raise Invalid.field("schedule", 'this is required; {"type": "manual"} fires only through the API')
    return fields.model_copy(update={"schedule": fields.schedule.complete()})


async def _require_target(scope: Scope, fields: TriggerFields) -> None:
    if fields.graph:
        await require_valid(scope, fields.graph)
    else:
        await AGENTS.get(scope, str(fields.mode_id))


def _timed(trigger: StoredTrigger, default_zone: str) -> StoredTrigger:
    schedule = trigger.schedule if trigger.enabled else None
    next_run_at = next_time(schedule, default_zone, now()) if schedule else None
    return trigger.model_copy(update={"next_run_at": next_run_at, "zone": default_zone})


def new_secret() -> str:
    return secrets.token_hex(32)


def new_trigger(scope: Scope, fields: TriggerFields, default_zone: str) -> StoredTrigger:
    trigger = _timed(StoredTrigger(id=new_id("trg"), **dict(checked(fields))), default_zone)
    if trigger.kind == "webhook":
        trigger.webhook_path = f"/v1/webhooks/{trigger.id}"
        trigger.sealed_secret = scope.platform.vault.seal(new_secret())
    return trigger


async def create_trigger(scope: Scope, fields: TriggerFields) -> StoredTrigger:
    trigger = new_trigger(scope, fields, await profile_zone(scope))
    await _require_target(scope, fields)
    return await TRIGGERS.create(scope, trigger)


async def change_trigger(
    scope: Scope, trigger_id: str, patch: Patch[TriggerFields], if_match: str | None
) -> StoredTrigger:
    """Keeps the next fire time unless the schedule changes, so an edit just as it falls due loses no run."""

    async def attempt() -> StoredTrigger:
        old = await TRIGGERS.get(scope, trigger_id)
        old.require_etag(if_match)
        fields = patch.merged(old)
        if fields.kind != old.kind:
            raise Invalid.field("kind", "a trigger's kind cannot change; create another")
        new = old.model_copy(update=dict(checked(fields)))
        if (new.mode_id, new.graph) != (old.mode_id, old.graph):
            await _require_target(scope, new)
        if (new.schedule, new.enabled) != (old.schedule, old.enabled):
            new = _timed(new, await profile_zone(scope))
        batch = scope.batch()
        new = TRIGGERS.stage(batch, scope, new)
        await batch.commit()
        return new

    return await until_settled(attempt)


async def delete_trigger(scope: Scope, trigger_id: str, if_match: str | None) -> None:
    if (await TRIGGERS.delete(scope, trigger_id, if_match)).kind == "messaging":
        await erase(scope.table, conversations_of(trigger_id))


async def rotate_secret(scope: Scope, trigger_id: str) -> StoredTrigger:
    def rotated(trigger: StoredTrigger) -> StoredTrigger:
        if trigger.kind != "webhook":
            raise Conflict(f"This is a {trigger.kind} trigger. Only a webhook has a secret.", code="not_a_webhook")
        return trigger.model_copy(update={"sealed_secret": scope.platform.vault.seal(new_secret())})

    return await TRIGGERS.update(scope, trigger_id, rotated)


async def retime_triggers(scope: Scope) -> None:
    """Moves the schedules that follow the profile's time zone, if that has changed."""
    zone = await profile_zone(scope)
    for trigger in await TRIGGERS.all(scope):
        schedule = trigger.schedule
        if trigger.next_run_at and schedule and not (schedule.timezone or schedule.minutes) and trigger.zone != zone:
            await TRIGGERS.update(scope, trigger.id, lambda latest: _timed(latest, zone))
