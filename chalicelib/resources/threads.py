"""Threads and their trash. Messages are items of their own, in the thread's partition."""

from collections.abc import AsyncIterator, Callable
from typing import Literal

from pydantic import Field

from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import Damaged
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import ABSENT, Delete, Item, Key, Put, until_settled, walk
from chalicelib.resources.anonymization import Anonymization, AnonymizerSnapshot, combined
from chalicelib.resources.base import CamelModel, Id, JsonObject, Metadata, Time, new_id, now
from chalicelib.resources.changes import Change, log_change
from chalicelib.resources.indexes import BOTH_ORDERS, Index
from chalicelib.resources.paging import Page, Paging, take_page
from chalicelib.resources.principal import signed_id
from chalicelib.resources.repository import Owned, OwnedQuery, Record, Repository
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import ModelName
from chalicelib.resources.usage import Usage

UNTITLED = "New thread"
DAMAGED = "Damaged thread: its title and settings are lost"
TURNS_AFTER_DAMAGE = 10**7
"""Past any real count, so that a new turn overwrites no message."""

Handling = Literal["bot", "waiting", "staff"]


class ThreadFields(CamelModel):
    title: str = Field(UNTITLED, max_length=1000)
    mode_id: Id = "general"
    archived: bool = False
    protected: bool = Field(False, description="Emptying the trash leaves it there.")
    last_used_model: ModelName | None = None
    thread_variables: JsonObject | None = None
    thread_tool_overrides: dict[str, bool] | None = None
    metadata: Metadata | None = None


class SubAgentHistory(CamelModel):
    tool_call_id: str
    agent_id: str
    run_id: str
    thread_id: str
    status: str


class MessagingBinding(CamelModel):
    adapter_id: str
    conversation_id: str


class DeskRequest(CamelModel):
    help_desk_id: str
    help_desk_name: str
    contact: str | None = None
    asked_at: Time


class Thread(ThreadFields, Owned, Record):
    usage: Usage = Field(default_factory=Usage)
    thread_tool_approvals: list[str] | None = Field(None, description="Tools that run here without asking.")
    sub_agent_histories: list[SubAgentHistory] | None = None
    anonymizer_snapshot: AnonymizerSnapshot | None = None
    parent_thread_id: str | None = Field(None, description="Set on the thread of a sub-agent or a workflow's node.")
    scheduled_task_id: str | None = Field(None, description="The trigger that started it.")
    eval_id: str | None = Field(None, description="The evaluation that it is part of. Only that one's list shows it.")
    messaging_binding: MessagingBinding | None = None
    visitor_id: str | None = None
    escalated: bool | None = None
    handling: Handling = Field("bot", description="Under `staff`, a person answers and no model does.")
    assignee: str | None = Field(None, description="The name of the person who has it.")
    desk_request: DeskRequest | None = Field(None, description="The latest hand-over to a desk's inbox.")
    deleted_at: Time | None = None

    @property
    def is_a_visitors(self) -> bool:
        return self.visitor_id is not None


class StoredThread(Thread):
    turns: int = 0
    """How many runs it has accepted."""
    pending: list[str] = Field(default_factory=list)
    """Its unfinished runs, in order. Only the first may work."""
    overdue_text: str | None = None
    """What a waiting visitor is told if nobody comes, in their language."""
    overdue_at: Time | None = None
    """When a visitor who waits will be told that nobody has come."""
    anonymized: dict[str, Anonymization] | None = None
    """What each agent masked in its latest run here, by its id. Under "" is what its runs inherited."""

    def masked_by_others(self, agent_id: str | None) -> Anonymization | None:
        """An agent's own setting is left out, so that its owner can still narrow that or switch it off."""
        return combined(*(setting for key, setting in (self.anonymized or {}).items() if key != agent_id))


def thread_partition(thread_id: str) -> str:
    """Holds what belongs to a thread and goes when it does."""
    return f"thread#{thread_id}"


def visitors_topic(scope: Scope, visitor_id: str) -> str:
    """Signalled when a thread of the visitor's changes."""
    return scope.partition(f"visitor#{visitor_id}")


class Threads(Repository[StoredThread]):
    """`get` sees only threads that are not in the trash; `find` sees them all."""

    async def get(self, scope: Scope, record_id: str) -> StoredThread:
        thread = await super().get(scope, record_id)
        if thread.deleted_at:
            raise NotFound(f"The thread {record_id!r} is in the trash. Restore it first.")
        return thread

    async def update(
        self, scope: Scope, record_id: str, change: Callable[[StoredThread], StoredThread], if_match: str | None = None
    ) -> StoredThread:
        def checked(old: StoredThread) -> StoredThread:
            _require_allowed(scope, old, new := change(old))
            return new

        return await super().update(scope, record_id, checked, if_match)

    def stage(self, batch: Batch, scope: Scope, record: StoredThread) -> StoredThread:
        if record.version == ABSENT and (maker := scope.principal).user_id:  # a new thread is its maker's
            record = record.model_copy(update={"user_id": maker.user_id, "group_id": maker.group_id})
        if record.deleted_at:
            batch.add(Put(_trash_key(scope, record.id), b"{}"))
        if record.visitor_id:
            batch.signal(visitors_topic(scope, record.visitor_id))
        change = Change(type="THREAD_DELETED" if record.deleted_at else "THREAD_CHANGED", thread_id=record.id)
        log_change(batch, scope, change, record.user_id)
        return super().stage(batch, scope, record)

    def stage_removal(self, batch: Batch, scope: Scope, record: StoredThread) -> None:
        batch.add(Delete(_trash_key(scope, record.id)))
        log_change(batch, scope, Change(type="THREAD_DELETED", thread_id=record.id), record.user_id)
        super().stage_removal(batch, scope, record)

    def _read(self, item: Item) -> StoredThread:
        """A damaged thread's messages are items of their own, so it can still be read, trashed and erased."""
        try:
            thread = super()._read(item)
        except Damaged:
            return StoredThread(id=item.key.sort, title=DAMAGED, turns=TURNS_AFTER_DAMAGE, version=item.version)
        thread.user_id = thread.user_id or signed_id(thread.visitor_id)  # for one that is older than users are
        return thread


THREADS = Threads(
    "thread",
    StoredThread,
    "threads",
    Index("parent_thread_id", orders=BOTH_ORDERS),
    Index("eval_id"),
    Index("visitor_id", orders=BOTH_ORDERS),
    Index("user_id", orders=BOTH_ORDERS),
    Index("group_id", orders=BOTH_ORDERS),
    Index("handling", common=("bot",), orders=BOTH_ORDERS),
    Index("escalated", orders=BOTH_ORDERS),
    Index("archived", orders=BOTH_ORDERS),
    Index("mode_id"),
    Index(orders=("updated",)),
)


def _require_allowed(scope: Scope, old: ThreadFields | None, new: ThreadFields) -> None:
    """A user may switch a tool off. Removing such a switch would turn the tool on again."""
    before, after = (old and old.thread_tool_overrides) or {}, new.thread_tool_overrides or {}
    switches_on = any(after.get(name) not in (False, before.get(name)) for name in before.keys() | after.keys())
    if switches_on or new.last_used_model != (old.last_used_model if old else None):
        scope.principal.require("customize_runs")
    if old is None or new.mode_id != old.mode_id:
        scope.principal.require_agent(new.mode_id)


async def create_thread(scope: Scope, fields: ThreadFields) -> StoredThread:
    _require_allowed(scope, None, fields)
    return await THREADS.create(scope, StoredThread(id=new_id("thr"), **dict(fields)))


async def threads_of(scope: Scope, user_id: str) -> list[StoredThread]:
    """All of a user's threads, with those of sub-agents and those in the trash."""
    return list((await THREADS.page(scope, OwnedQuery(user_id=user_id))).items)


class TrashOption(CamelModel):
    include_trashed: bool = Field(False, description="Read the thread even if it is in the trash.")


async def get_readable(scope: Scope, thread_id: str, option: TrashOption) -> StoredThread:
    return (option.include_trashed and await THREADS.find(scope, thread_id)) or await THREADS.get(scope, thread_id)


class ContentsQuery(TrashOption, Paging):
    pass


def _trash_key(scope: Scope, thread_id: str) -> Key:
    return Key(scope.partition("trash"), thread_id)


async def move_to_trash(scope: Scope, thread_id: str, if_match: str | None = None) -> None:
    await THREADS.update(scope, thread_id, lambda thread: thread.model_copy(update={"deleted_at": now()}), if_match)


def stage_restoring(batch: Batch, scope: Scope, thread: StoredThread) -> StoredThread:
    batch.add(Delete(_trash_key(scope, thread.id)))
    return THREADS.stage(batch, scope, thread.model_copy(update={"deleted_at": None}))


async def restore(scope: Scope, thread_id: str) -> StoredThread:
    async def attempt() -> StoredThread:
        thread = await THREADS.find(scope, thread_id)
        if thread is None:
            raise THREADS.missing(thread_id)
        if thread.deleted_at:
            batch = scope.batch()
            thread = stage_restoring(batch, scope, thread)
            await batch.commit()
        return thread

    return await until_settled(attempt)


async def trash(scope: Scope, paging: Paging) -> Page[StoredThread]:
    if scope.principal.user_id:  # a user's own threads are fewer than everyone's trash
        return await THREADS.page(scope, paging, lambda thread: bool(thread.deleted_at), newest_first=True)

    async def rows() -> AsyncIterator[tuple[str, StoredThread]]:
        async for item in walk(scope.table, scope.partition("trash"), before=paging.position, descending=True):
            if thread := await THREADS.find(scope, item.key.sort):
                yield thread.id, thread

    return await take_page(rows(), paging)


async def trash_count(scope: Scope) -> int:
    if scope.principal.user_id or scope.principal.sees_only_visitors:
        return len((await trash(scope, Paging())).items)
    return sum([1 async for _ in walk(scope.table, scope.partition("trash"))])


def _active_key(scope: Scope) -> Key:
    user_id = scope.principal.user_id
    return Key(scope.user_partition(user_id, "state") if user_id else scope.partition("state"), "active-thread")


async def active_thread_id(scope: Scope) -> str | None:
    item = await scope.table.get(_active_key(scope))
    thread = await THREADS.find(scope, item.value.decode()) if item else None
    return thread.id if thread and not thread.deleted_at else None


async def set_active_thread(scope: Scope, thread_id: str | None) -> None:
    if thread_id is None:
        await scope.table.transact(Delete(_active_key(scope)))
    else:
        await scope.table.transact(Put(_active_key(scope), (await THREADS.get(scope, thread_id)).id.encode()))
