"""A chat service's delivery. The reply waits for storage alone: Slack and Discord allow it three seconds."""

import time
from contextlib import suppress

from chalicelib.automation.chat.adapters import SERVICES
from chalicelib.automation.chat.conversations import dispatch, takes
from chalicelib.automation.chat.service import ChatMessage
from chalicelib.automation.inbound import Inbound, wrong_signature
from chalicelib.platform.errors import SkerryError, Unavailable
from chalicelib.platform.table import ConditionFailed, Delete, Key, Put, erase
from chalicelib.resources.adapters import ADAPTERS, StoredAdapter
from chalicelib.resources.alerts import Alert, raise_alert
from chalicelib.resources.base import CamelModel, JsonObject, new_id
from chalicelib.resources.scope import Scope
from chalicelib.resources.triggers import TRIGGERS
from chalicelib.runs.engine.records import StoredRun
from chalicelib.runs.runtime import Delivery, Runtime

NAME_CHANNEL_JOB = "name-channel"
REMEMBER_SECONDS = 3600
PATIENCE_SECONDS = 600


class Held(CamelModel):
    """A message that waits for its channel's name."""

    adapter_id: str
    message: ChatMessage
    received_at: float


def _name_key(scope: Scope, adapter_id: str, channel_id: str) -> Key:
    return Key(scope.partition(f"channel-names#{adapter_id}"), channel_id)


def _held_key(scope: Scope, held_id: str) -> Key:
    return Key(scope.partition("held-messages"), held_id)


async def receive(scope: Scope, adapter_id: str, request: Inbound) -> tuple[int, JsonObject]:
    adapter = await ADAPTERS.get(scope, adapter_id)
    service, fields = SERVICES[adapter.type], adapter.opened(scope)
    if any(getattr(fields, name) is None for name in service.needs):
        raise wrong_signature("This adapter has a socket, and nothing to check the signature of a delivery with.")
    message = service.read(fields, request)
    if not isinstance(message, ChatMessage):
        return 200, message
    return service.acknowledge(await accept(scope, adapter_id, message))


async def accept(scope: Scope, adapter_id: str, message: ChatMessage) -> list[StoredRun]:
    """Stores the message's runs, or the message itself while its channel's name is not known. Safe to repeat."""
    triggers = await TRIGGERS.listening(scope, adapter_id)
    if message.channel_name is None and not all(takes(trigger, message) for trigger in triggers):
        if known := await scope.table.get(_name_key(scope, adapter_id, message.origin.channel_id)):
            message.channel_name = known.value.decode().removeprefix("#")
        else:
            batch, held_id = scope.batch(), new_id("held")
            held = Held(adapter_id=adapter_id, message=message, received_at=time.time())
            batch.add(Put(_held_key(scope, held_id), held.encode()))
            batch.start(NAME_CHANNEL_JOB, scope.subject(held_id))
            await batch.commit()
            triggers = [trigger for trigger in triggers if takes(trigger, message)]
    return await dispatch(scope, triggers, message)


async def name_channel(runtime: Runtime, delivery: Delivery) -> float | None:
    scope, held_id = Scope.of_subject(runtime.platform, delivery.job.subject)
    if (item := await scope.table.get(_held_key(scope, held_id))) is None:
        return None
    held = Held.model_validate_json(item.value)
    message, channel_id = held.message, held.message.origin.channel_id
    adapter = await ADAPTERS.find(scope, held.adapter_id)
    if adapter and (look_up := SERVICES[adapter.type].channel_name):
        try:
            message.channel_name = await look_up(scope.platform, adapter.opened(scope), channel_id)
        except SkerryError as error:
            waited = time.time() - held.received_at
            if isinstance(error, Unavailable) and waited < PATIENCE_SECONDS:
                return time.time() + max(waited, 1)
            await raise_alert(scope, _unnamed(adapter, channel_id, error))
        else:
            await dispatch(scope, await TRIGGERS.listening(scope, adapter.id), message)
            key, name = _name_key(scope, adapter.id, channel_id), f"#{message.channel_name}".encode()
            await scope.table.transact(Put(key, name, expires_at=time.time() + REMEMBER_SECONDS))
    with suppress(ConditionFailed):  # by its version, or a long message would stay in its blob
        await scope.table.transact(Delete(item.key, item.version))
    return None


async def drop_held_messages(scope: Scope) -> int:
    partition = _held_key(scope, "").partition
    count = len(await scope.table.query(partition))
    await erase(scope.table, partition)
    return count


def _unnamed(adapter: StoredAdapter, channel_id: str, error: SkerryError) -> Alert:
    message = (
        f"The adapter {adapter.id!r} could not learn the name of the channel {channel_id}, so a message there matched "
        f"no #name filter: {error}. Give the app the scopes channels:read and groups:read, or filter by channel id."
    )
    return Alert(id=f"unnamed-channel-{adapter.id}", type="channel_lookup_failed", message=message)
