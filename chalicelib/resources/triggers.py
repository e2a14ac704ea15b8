"""Triggers, and the indexes that find one by its time, its webhook or its messaging adapter."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import unless_damaged
from chalicelib.platform.table import Delete, Key, Put, walk
from chalicelib.resources.base import CamelModel, Id, Name, Time
from chalicelib.resources.repository import Record, Repository
from chalicelib.resources.schedules import Schedule
from chalicelib.resources.scope import Scope
from chalicelib.resources.workflows import Graph

DUE = "triggers-due"
"""The partition of every profile's next fire times, in order."""


class TriggerTemplate(CamelModel):
    """What a trigger is in any installation."""

    name: Name
    kind: Literal["schedule", "webhook", "messaging"] = "schedule"
    prompt: str | None = None
    schedule: Schedule | None = None
    events: list[Name] | None = Field(None, max_length=200, description="The X-GitHub-Event values that start a run.")
    messaging_adapter_id: Id | None = None
    messaging_channel_filter: str | None = Field(None, max_length=500, description="A channel's `#name` or id.")
    approved_tools: list[Name] | None = Field(None, max_length=200, description="Its runs use these without asking.")


class TriggerFields(TriggerTemplate):
    mode_id: Id | None = None
    graph: Graph | None = Field(None, description="A workflow to run, in place of `prompt` and `modeId`.")
    enabled: bool = True
    callback_url: str | None = None


class LastRun(CamelModel):
    last_run_at: Time | None = None
    last_run_id: str | None = None


class Trigger(LastRun, TriggerFields, Record):
    next_run_at: Time | None = None
    webhook_path: str | None = None


class StoredTrigger(Trigger):
    sealed_secret: str | None = None
    zone: str | None = None
    """The time zone in which `next_run_at` was worked out."""
    indexed_at: list[Key] = Field(default_factory=list)
    """The index items that point here."""


def due_position(moment: datetime) -> str:
    return f"{max(int(moment.timestamp()), 0):012d}"


def webhook_key(trigger_id: str) -> Key:
    return Key(f"webhook#{trigger_id}", "owner")


def last_run_key(scope: Scope, trigger_id: str) -> Key:
    """Apart from the trigger, so that a burst of deliveries does not fight over its record."""
    return Key(scope.partition("last-runs"), trigger_id)


def _listeners(scope: Scope, adapter_id: str) -> str:
    return scope.partition(f"listeners#{adapter_id}")


def _index_keys(scope: Scope, trigger: StoredTrigger) -> list[Key]:
    if trigger.next_run_at:
        return [Key(DUE, f"{due_position(trigger.next_run_at)}#{trigger.id}")]
    if trigger.kind == "messaging" and trigger.enabled:
        return [Key(_listeners(scope, str(trigger.messaging_adapter_id)), trigger.id)]
    return [webhook_key(trigger.id)] if trigger.kind == "webhook" else []


class Triggers(Repository[StoredTrigger]):
    def stage(self, batch: Batch, scope: Scope, record: StoredTrigger) -> StoredTrigger:
        keys = _index_keys(scope, record)
        batch.add(*map(Delete, record.indexed_at), *(Put(key, scope.subject(record.id).encode()) for key in keys))
        return super().stage(batch, scope, record.model_copy(update={"indexed_at": keys}))

    def stage_removal(self, batch: Batch, scope: Scope, record: StoredTrigger) -> None:
        batch.add(*map(Delete, record.indexed_at), Delete(last_run_key(scope, record.id)))
        super().stage_removal(batch, scope, record)

    async def listening(self, scope: Scope, adapter_id: str) -> list[StoredTrigger]:
        rows = walk(scope.table, _listeners(scope, adapter_id))
        found = [await unless_damaged(self.find(scope, row.key.sort)) async for row in rows]
        return [trigger for trigger in found if trigger]

    async def with_last_run(self, scope: Scope, trigger: StoredTrigger) -> StoredTrigger:
        item = await scope.table.get(last_run_key(scope, trigger.id))
        return trigger.model_copy(update=dict(LastRun.model_validate_json(item.value))) if item else trigger


TRIGGERS = Triggers("trigger", StoredTrigger, "triggers")
