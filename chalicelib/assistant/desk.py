"""The person at the desk: the queue, taking a conversation over, writing in it, and giving it back."""

from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta

from pydantic import Field

from chalicelib.assistant import sentences
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Conflict
from chalicelib.platform.table import ANY, Delete, Key, Put, until_settled
from chalicelib.providers.messages import Message, Text
from chalicelib.resources.alerts import ALERTS, Alert
from chalicelib.resources.assistants import WAIT_SECONDS, HelpDesk
from chalicelib.resources.base import CamelModel, now
from chalicelib.resources.changes import log_record_change
from chalicelib.resources.indexes import digest
from chalicelib.resources.keys import KEYS
from chalicelib.resources.languages import in_language
from chalicelib.resources.principal import SYSTEM
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, DeskRequest, StoredThread, thread_partition
from chalicelib.runs.engine.context import Finished, Outcome, RunContext
from chalicelib.runs.engine.messages import DESK_PREFIX, StoredMessage, find_opening, message_key
from chalicelib.runs.runtime import Delivery, Runtime

NOBODY_CAME_JOB = "nobody-came"
UNNAMED = "Support"
LONGEST_TEXT = 20_000


class Signed(CamelModel):
    name: str | None = Field(
        None, pattern=r"\S", max_length=100, description="What the visitor sees. By default it is the key's name."
    )


class StaffMessage(Signed):
    text: str = Field(pattern=r"\S", max_length=LONGEST_TEXT)
    internal: bool = Field(False, description="A note, which neither the visitor nor a model sees.")
    message_id: str | None = Field(None, min_length=1, max_length=200, description="A repeat is stored only once.")


def unless_with_staff(
    program: Callable[[RunContext], Awaitable[Outcome]],
) -> Callable[[RunContext], Awaitable[Outcome]]:
    """While a person has the conversation, a run only stores its message. One that had already begun goes on."""

    async def run(context: RunContext) -> Outcome:
        thread = context.thread
        is_owners_own = thread.visitor_id and not context.principal.visitor_id
        if thread.handling == "staff" and not is_owners_own and not context.steps.stored:
            return Finished("")
        return await program(context)

    return run


async def join_queue(scope: Scope, thread_id: str, desk: HelpDesk, contact: str | None, languages: list[str]) -> None:
    """A visitor who asks again keeps their place, and one who is with a person stays there."""
    assert desk.inbox, "only a desk with an inbox has a queue"
    scope, wait = scope.acting_as(SYSTEM), timedelta(seconds=desk.inbox.wait_seconds or WAIT_SECONDS)

    async def attempt() -> None:
        thread, batch = await THREADS.get(scope, thread_id), scope.batch()
        earlier = thread.desk_request if thread.handling != "bot" else None
        thread.desk_request = request = DeskRequest(
            help_desk_id=desk.id,
            help_desk_name=desk.title,
            contact=contact or (earlier.contact if earlier else None),
            asked_at=earlier.asked_at if earlier else now(),
        )
        if thread.handling == "bot":
            thread.handling, thread.overdue_at = "waiting", request.asked_at + wait
            thread.overdue_text = in_language(sentences.NOBODY_CAME, languages).format(desk=desk.title_in(languages))
            batch.schedule(NOBODY_CAME_JOB, scope.subject(thread_id), thread.overdue_at.timestamp())
            _stage_alert(batch, scope, thread, f"A visitor is waiting for {desk.title}.")
        THREADS.stage(batch, scope, thread)
        await batch.commit()

    await until_settled(attempt)


async def tell_nobody_came(runtime: Runtime, delivery: Delivery) -> float | None:
    scope, thread_id = Scope.of_subject(runtime.platform, delivery.job.subject)

    async def attempt() -> float | None:
        thread, batch = await THREADS.find(scope, thread_id), scope.batch()
        if not (thread and thread.overdue_at and thread.overdue_text and thread.desk_request):
            return None
        if thread.overdue_at > now():
            return thread.overdue_at.timestamp()
        desk, thread.overdue_at = thread.desk_request.help_desk_name, None
        notice = StoredMessage(author=SYSTEM, message=_saying(thread.overdue_text))
        if not thread.deleted_at:  # a thread in the trash is in no queue
            still = f"A visitor is still waiting for {desk}, and was told that nobody has come."
            _stage_alert(batch, scope, thread, still)
        _stage_turn(batch, scope, thread, notice)
        await batch.commit()
        return None

    return await until_settled(attempt)


async def write_message(scope: Scope, thread_id: str, given: StaffMessage) -> StoredMessage:
    """A message to the visitor takes the conversation over, unless someone has it. A note changes nothing else."""
    name = await _name_of(scope, given)
    receipt = Key(thread_partition(thread_id), f"sent#{digest((scope.principal.id, given.message_id))}")

    async def attempt() -> StoredMessage:
        thread, batch = await THREADS.get(scope, thread_id), scope.batch()
        if given.message_id:
            if earlier := await _sent_before(scope, thread_id, receipt, given):
                return earlier
            batch.add(Put(receipt, str(thread.turns).encode()))
        if not given.internal and thread.handling != "staff":
            _leave_queue(batch, scope, thread)
            thread.handling, thread.assignee = "staff", name
        message = StoredMessage(
            author=scope.principal, staff_name=name, internal=given.internal or None, message=_saying(given.text)
        )
        _stage_turn(batch, scope, thread, message)
        await batch.commit()
        return message

    return await until_settled(attempt)


async def take_over(scope: Scope, thread_id: str, given: Signed, if_match: str | None) -> StoredThread:
    changes = {"handling": "staff", "assignee": await _name_of(scope, given)}
    return await _hand_on(scope, thread_id, changes, if_match)


async def release(scope: Scope, thread_id: str, if_match: str | None) -> StoredThread:
    return await _hand_on(scope, thread_id, {"handling": "bot", "assignee": None, "escalated": None}, if_match)


async def erase_waiting_alert(scope: Scope, thread_id: str) -> None:
    await scope.table.transact(Delete(_alert_key(scope, thread_id)))


async def _hand_on(
    scope: Scope, thread_id: str, changes: Mapping[str, str | None], if_match: str | None
) -> StoredThread:
    async def attempt() -> StoredThread:
        thread, batch = await THREADS.get(scope, thread_id), scope.batch()
        thread.require_etag(if_match)
        _leave_queue(batch, scope, thread)
        changed = THREADS.stage(batch, scope, thread.model_copy(update=changes))
        await batch.commit()
        return changed

    return await until_settled(attempt)


async def _name_of(scope: Scope, given: Signed) -> str:
    if given.name:
        return " ".join(given.name.split())
    key = await KEYS.find(scope, scope.principal.id) if scope.principal.id else None
    return key.name if key else UNNAMED


async def _sent_before(scope: Scope, thread_id: str, receipt: Key, given: StaffMessage) -> StoredMessage | None:
    item = await scope.table.get(receipt)
    earlier = await find_opening(scope.table, thread_id, int(item.value)) if item else None
    if earlier and (earlier.message.text, bool(earlier.internal)) != (given.text, given.internal):
        raise Conflict("This messageId was used for a different message.", code="idempotency_conflict")
    return earlier


def _saying(text: str) -> Message:
    return Message(role="assistant", parts=[Text(text=text)])


def _stage_turn(batch: Batch, scope: Scope, thread: StoredThread, message: StoredMessage) -> None:
    """The thread's own write is conditional, so no run can take the same turn."""
    batch.add(Put(message_key(thread.id, thread.turns, 0), message.encode()))
    if not message.internal:
        batch.add(Put(Key(thread_partition(thread.id), f"{DESK_PREFIX}{thread.turns:08d}"), b"{}"))
    thread.turns += 1
    THREADS.stage(batch, scope, thread)


def _alert_key(scope: Scope, thread_id: str) -> Key:
    return ALERTS.key(scope, f"waiting-{thread_id}")


def _stage_alert(batch: Batch, scope: Scope, thread: StoredThread, message: str) -> None:
    """The write is not conditional, so that dismissing the alert cannot fail it."""
    about = {"id": _alert_key(scope, thread.id).sort, "thread_id": thread.id}
    ALERTS.stage(batch, scope, Alert(type="visitor_waiting", message=message, version=ANY, **about))


def _leave_queue(batch: Batch, scope: Scope, thread: StoredThread) -> None:
    if thread.handling == "waiting":
        thread.overdue_at = None
        batch.add(Delete(_alert_key(scope, thread.id)))
        log_record_change(batch, scope, "alerts")
