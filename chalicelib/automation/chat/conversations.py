"""Giving a chat message to the triggers that take it, and posting their answers back."""

import hashlib
import logging
from functools import partial

from chalicelib.automation.chat.adapters import SERVICES
from chalicelib.automation.chat.service import Answer, ChatMessage, Origin
from chalicelib.automation.firing import CANNOT_START, idempotency_for, misfire, spec_for, stage_firing, thread_for
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Unavailable
from chalicelib.platform.table import Key, Put, until_settled, version_of
from chalicelib.resources.adapters import ADAPTERS, conversations_of
from chalicelib.resources.alerts import raise_alert
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, MessagingBinding
from chalicelib.resources.triggers import TRIGGERS, StoredTrigger
from chalicelib.runs.engine.records import StoredRun, run_key
from chalicelib.runs.outbox import Post, stage_post

log = logging.getLogger(__name__)


class ReturnAddress(CamelModel):
    adapter_id: str
    origin: Origin
    first: bool


def _plain(channel: str | None) -> str:
    return (channel or "").strip().removeprefix("#").casefold()


def takes(trigger: StoredTrigger, message: ChatMessage) -> bool:
    wanted = _plain(trigger.messaging_channel_filter)
    return not wanted or wanted in (_plain(message.origin.channel_id), _plain(message.channel_name))


async def dispatch(scope: Scope, triggers: list[StoredTrigger], message: ChatMessage) -> list[StoredRun]:
    """Safe to repeat: each trigger gives the same run again."""
    runs: list[StoredRun] = []
    for trigger in triggers:
        try:
            if run := await until_settled(partial(_start, scope, trigger.id, message, first=not runs)):
                runs.append(run)
        except CANNOT_START as error:
            await raise_alert(scope, misfire(trigger, error))
    return runs


async def _start(scope: Scope, trigger_id: str, message: ChatMessage, *, first: bool) -> StoredRun | None:
    trigger, origin = await TRIGGERS.find(scope, trigger_id), message.origin
    if not (trigger and trigger.enabled and takes(trigger, message)):
        return None
    idempotency = idempotency_for(trigger, origin.message_id)
    if earlier := await idempotency.earlier_run(scope):
        return earlier
    channel = message.channel_name or origin.channel_id
    values = {"message.text": message.text, "message.user": message.user, "message.channel": channel}
    spec, batch = await spec_for(scope, trigger, values), scope.batch()

    binding = MessagingBinding(adapter_id=str(trigger.messaging_adapter_id), conversation_id=origin.conversation_id)
    key = Key(conversations_of(trigger.id), hashlib.sha256(binding.encode()).hexdigest())
    bound = await scope.table.get(key)
    thread = await THREADS.find(scope, bound.value.decode()) if bound else None
    if thread is None or thread.deleted_at:
        thread = thread_for(trigger, spec).model_copy(update={"messaging_binding": binding})
        batch.add(Put(key, thread.id.encode(), version_of(bound)))

    run = stage_firing(batch, scope, trigger, spec, idempotency, thread)
    address = ReturnAddress(adapter_id=binding.adapter_id, origin=origin, first=first)
    batch.add(Put(run_key(run.run_id, "reply"), scope.platform.vault.seal(address.model_dump_json()).encode()))
    await batch.commit()
    return run


async def post_answer(batch: Batch, scope: Scope, run: StoredRun) -> None:
    item = await scope.table.get(run_key(run.run_id, "reply")) if run.trigger_id else None
    if item is None:
        return
    try:
        address = ReturnAddress.model_validate_json(scope.platform.vault.open(item.value.decode()))
    except Unavailable as error:  # the run must still end
        log.warning("The answer of run %s is not posted: %s", run.run_id, error)
        return
    if adapter := await ADAPTERS.find(scope, address.adapter_id):
        answer = Answer(address.origin, run, address.first)
        common = {"purpose": "chat reply", "run_id": run.run_id, "trigger_id": run.trigger_id}
        chain: Post | None = None
        for post in reversed(SERVICES[adapter.type].posts(scope.platform, adapter.opened(scope), answer)):
            chain = post.model_copy(update={**common, "then": chain})
        if chain:
            stage_post(batch, scope, chain)
