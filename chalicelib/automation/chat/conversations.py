"""Giving a chat message to the triggers that take it, and posting their answers back."""

import hashlib
import logging
from functools import partial

from chalicelib.automation.chat.adapters import SERVICES
from chalicelib.automation.chat.service import Answer, ChatMessage, Origin
from chalicelib.automation.firing import CANNOT_START, firing, idempotency_for, misfire, trigger_scope
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Unavailable
from chalicelib.platform.table import Key, Put, version_of
from chalicelib.resources.adapters import ADAPTERS, conversations_of
from chalicelib.resources.alerts import raise_alert
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, MessagingBinding
from chalicelib.resources.triggers import TRIGGERS, StoredTrigger
from chalicelib.runs.engine.records import StoredRun, run_key
from chalicelib.runs.engine.start import Submission, start_run
from chalicelib.runs.outbox import Post, stage_post

log = logging.getLogger(__name__)


class _NotTaken(Exception):
    """The trigger, as it is now, does not take this message."""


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
        acting = trigger_scope(scope, trigger.id)
        prepare = partial(_submission, acting, trigger.id, message, first=not runs)
        try:
            runs.append(await start_run(acting, prepare, idempotency_for(trigger.id, message.origin.message_id)))
        except _NotTaken:
            continue
        except CANNOT_START as error:
            await raise_alert(scope, misfire(trigger, error))
    return runs


async def _submission(scope: Scope, trigger_id: str, message: ChatMessage, *, first: bool) -> Submission:
    """The trigger's run on the conversation's thread, with the address that its answer goes to."""
    trigger, origin = await TRIGGERS.find(scope, trigger_id), message.origin
    if not (trigger and trigger.enabled and takes(trigger, message)):
        raise _NotTaken
    channel = message.channel_name or origin.channel_id
    values = {"message.text": message.text, "message.user": message.user, "message.channel": channel}
    fired, binds = await firing(scope, trigger, values), []
    fired.spec.interactive = True

    binding = MessagingBinding(adapter_id=str(trigger.messaging_adapter_id), conversation_id=origin.conversation_id)
    key = Key(conversations_of(trigger.id), hashlib.sha256(binding.encode()).hexdigest())
    bound = await scope.table.get(key)
    thread = await THREADS.find(scope, bound.value.decode()) if bound else None
    if thread is None or thread.deleted_at:
        thread = fired.thread.model_copy(update={"messaging_binding": binding})
        binds.append(Put(key, thread.id.encode(), version_of(bound)))

    address = ReturnAddress(adapter_id=binding.adapter_id, origin=origin, first=first)
    sealed = scope.platform.vault.seal(address.model_dump_json()).encode()
    return Submission(
        fired.spec, thread, lambda run: [*fired.writes(run), *binds, Put(run_key(run.run_id, "reply"), sealed)]
    )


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
