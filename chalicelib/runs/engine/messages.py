"""A thread's messages. Each is an item, keyed by its turn and its place in that turn. A turn need not be a run's."""

from collections.abc import AsyncIterator, Sequence
from typing import Literal, TypeVar

from pydantic import Field, JsonValue

from chalicelib.platform.damage import parse, parse_if_sound, unless_damaged
from chalicelib.platform.errors import SkerryError
from chalicelib.platform.table import Item, Key, Put, Table, put_all, walk
from chalicelib.providers.messages import Message, Text, Thinking, ToolResult
from chalicelib.resources.base import CamelModel, Time, new_id, now
from chalicelib.resources.paging import Page, Paging, take_page
from chalicelib.resources.principal import Principal
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, StoredThread, thread_partition
from chalicelib.runs.engine.cuts import is_cut, read_cuts
from chalicelib.runs.engine.records import CallState, RunSpec, StoredRun
from chalicelib.runs.engine.steps import state_by_error
from chalicelib.tools.lifecycle import read_arguments

MESSAGE_PREFIX = "message#"
DESK_PREFIX = "desk#"
"""A row for each turn that the desk wrote for the visitor, so that their history need not read every message."""
SUMMARY_MARK = "#summary-for-"
"""It is in the key of a summary, which lies among the messages and is for models only."""
LOST = "[This message was lost to damage in storage.]"

Unfinished = Literal["cancelled", "error", "too_long"]


class ShownCall(CamelModel):
    id: str
    name: str
    input: JsonValue = Field(description="The arguments, or their text when it is not a JSON object.")


class ThreadMessage(CamelModel):
    """A message as clients see it: no signatures and no page context."""

    id: str
    role: Literal["user", "assistant", "tool", "staff"]
    content: str
    name: str | None = Field(None, description="On a message of the staff, who wrote it.")
    internal: bool | None = Field(None, description="Set on a note, which is only for the staff.")
    attachments: list[str] | None = Field(None, description="The ids of the files that came with it.")
    thinking: str | None = None
    tool_calls: list[ShownCall] | None = None
    tool_call_id: str | None = None
    is_error: bool | None = None
    state: CallState | None = Field(None, description="On a tool's message, how its call ended.")
    stopped: bool | None = Field(None, description="Set on an answer that a cancel cut short.")
    run_id: str = Field(description="Empty for a message that no run wrote.")
    created_at: Time


def shown_input(arguments: str) -> JsonValue:
    try:
        return read_arguments(arguments)
    except SkerryError:
        return arguments


def shown_calls(message: Message) -> list[ShownCall] | None:
    return [ShownCall(id=c.id, name=c.name, input=shown_input(c.arguments)) for c in message.tool_calls] or None


class HistoryMessage(CamelModel):
    """What a model needs of a message. Every turn reads many, so it parses no more than this."""

    message: Message
    page_context: str | None = None
    attachments: list[str] | None = None
    author: Principal | None = None
    """Who wrote it. What a run's program wrote, with its models and tools, has no author."""
    run_id: str | None = None
    unfinished: Unfinished | None = None
    """Set on the message that closes the turn of a run that did not complete. It may have no parts."""
    summarised_in: int | None = None
    """Set on a summary, to the turn whose run made it."""
    staff_name: str | None = None
    """Set on what a person at the desk wrote. To a model it is in the assistant's role."""
    internal: bool | None = None

    @property
    def is_visitors(self) -> bool:
        return self.author is not None and self.author.kind == "visitor"

    @property
    def is_from_desk(self) -> bool:
        """Whether the desk wrote it for the visitor: a person's message, or the notice that nobody has come."""
        is_notice = self.author is not None and self.author.kind == "system" and self.message.role == "assistant"
        return is_notice or bool(self.staff_name and not self.internal)

    def for_model(self) -> Message:
        if self.staff_name:
            byline = f"[{self.staff_name}, a person at the support desk, wrote:]\n"
            return Message(role="assistant", parts=[Text(text=byline + self.message.text)])
        if not self.page_context:
            return self.message
        page = Text(text=f"<page_context>\n{self.page_context}\n</page_context>\n\n")
        return Message(role=self.message.role, parts=[page, *self.message.parts])


class StoredMessage(HistoryMessage):
    id: str = Field(default_factory=lambda: new_id("msg"))
    created_at: Time = Field(default_factory=now)
    call_state: CallState | None = None

    def shown(self) -> ThreadMessage:
        parts = self.message.parts
        result = next((part for part in parts if isinstance(part, ToolResult)), None)
        state = (self.call_state or state_by_error(result.content if result.is_error else None)) if result else None
        return ThreadMessage(
            id=self.id,
            role="staff" if self.staff_name else self.message.role,
            name=self.staff_name,
            internal=self.internal,
            content=result.content if result else self.message.text,
            attachments=self.attachments or None,
            thinking="".join(part.text for part in parts if isinstance(part, Thinking)) or None,
            tool_calls=shown_calls(self.message),
            tool_call_id=result.call_id if result else None,
            is_error=result.is_error if result else None,
            state=state,
            stopped=self.unfinished == "cancelled" or None,
            run_id=self.run_id or "",
            created_at=self.created_at,
        )


M = TypeVar("M", bound=HistoryMessage)


def read_message(item: Item, message_type: type[M]) -> M:
    """A note stands in for a damaged message. It has no author, so a turn that it opens is hidden from visitors."""
    if sound := parse_if_sound(item, message_type):
        return sound
    _, turn, place = item.key.sort.split("#")
    note = Message(role="assistant" if int(place) else "user", parts=[Text(text=LOST)])
    return message_type.model_validate({"id": f"msg_lost_{turn}_{place}", "message": note})


def message_key(thread_id: str, turn: int, place: int) -> Key:
    return Key(thread_partition(thread_id), f"{MESSAGE_PREFIX}{turn:08d}#{place:06d}")


def turn_of(key: Key) -> int:
    """The turn that a message's or a summary's key names."""
    return int(key.sort.split("#")[1])


def reply_id(run_id: str, message_index: int) -> str:
    """The id of the message that a delta names. It is known before the message is whole, and the same on any worker."""
    return f"msg_{run_id.removeprefix('run_')}_{message_index}"


def opening_message(run: StoredRun, spec: RunSpec) -> StoredMessage:
    """The message that a run answers."""
    return StoredMessage(
        id=spec.input.message_id or new_id("msg"),
        run_id=run.run_id,
        author=spec.principal,
        message=Message(role="user", parts=[Text(text=spec.input.message)] if spec.input.message.strip() else []),
        page_context=spec.input.tab_context,
        attachments=spec.input.attachments,
    )


async def seed_thread(scope: Scope, thread: StoredThread, history: Sequence[StoredMessage]) -> None:
    """Stores a new thread whose first turn is a history that the client has kept itself, written by no run.

    The thread comes first, so no message is orphaned.
    """
    await THREADS.create(scope, thread.model_copy(update={"turns": 1}))
    puts = [Put(message_key(thread.id, 0, place), message.encode()) for place, message in enumerate(history)]
    await put_all(scope.table, puts)


async def find_opening(table: Table, thread_id: str, turn: int) -> StoredMessage | None:
    """A turn's first message. A run's turn has none until a worker has claimed the run."""
    item = await table.get(message_key(thread_id, turn, 0))
    return parse(item, StoredMessage) if item else None


async def read_replies(table: Table, run: StoredRun) -> list[Message]:
    """The messages that follow the opening one in a run's turn."""
    partition, opening = message_key(run.thread_id, run.turn, 0)
    items = await table.query(partition, after=opening, prefix=opening.rpartition("#")[0])
    return [read_message(item, HistoryMessage).message for item in items if SUMMARY_MARK not in item.key.sort]


async def conversation(table: Table, thread_id: str, paging: Paging | None = None) -> AsyncIterator[Item]:
    """The messages and summaries that no later run has replaced."""
    cuts, paging = await read_cuts(table, thread_id), paging or Paging()
    partition = thread_partition(thread_id)
    async for item in walk(table, partition, prefix=MESSAGE_PREFIX, after=paging.position, batch=paging.batch):
        if not is_cut(cuts, item.key):
            yield item


async def messages(scope: Scope, thread: StoredThread, paging: Paging) -> Page[ThreadMessage]:
    async def is_hidden(item: Item) -> bool:
        """What the owner runs on a visitor's thread is not for the visitor, even when they come as a user."""
        if not (thread.visitor_id and scope.principal.user_id):
            return False
        opening = await unless_damaged(find_opening(scope.table, thread.id, turn_of(item.key)))
        return not (opening and (opening.is_visitors or opening.is_from_desk))

    async def rows() -> AsyncIterator[tuple[str, ThreadMessage]]:
        async for item in conversation(scope.table, thread.id, paging):
            if SUMMARY_MARK in item.key.sort or await is_hidden(item):
                continue
            stored = read_message(item, StoredMessage)
            if stored.internal and scope.principal.user_id:
                continue
            if stored.message.parts or not stored.unfinished:
                yield item.key.sort, stored.shown()

    return await take_page(rows(), paging)
