"""A thread's messages. Each is an item, keyed by its run's turn and its place in that run."""

from collections.abc import AsyncIterator, Iterator
from typing import Literal, TypeVar

from pydantic import Field, JsonValue

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.table import Key, Table, walk
from chalicelib.providers.messages import Message, Text, Thinking, ToolResult
from chalicelib.resources.base import CamelModel, Time, new_id, now
from chalicelib.resources.paging import Page, Paging, take_page
from chalicelib.resources.threads import thread_partition
from chalicelib.tools.lifecycle import read_arguments

PREFIX = "message#"


class ShownCall(CamelModel):
    id: str
    name: str
    input: JsonValue = Field(description="The arguments, or their text when it is not a JSON object.")


class ThreadMessage(CamelModel):
    """A message as clients see it: no signatures and no page context."""

    id: str
    role: Literal["user", "assistant", "tool"]
    content: str
    attachments: list[str] | None = Field(None, description="The ids of the files that came with it.")
    thinking: str | None = None
    tool_calls: list[ShownCall] | None = None
    tool_call_id: str | None = None
    is_error: bool | None = None
    run_id: str
    created_at: Time


def shown_input(arguments: str) -> JsonValue:
    try:
        return read_arguments(arguments)
    except SkerryError:
        return arguments


class Said(CamelModel):
    """What a model needs of an entry. Every turn reads the whole thread, so it parses no more than this."""

    message: Message
    page_context: str | None = None
    attachments: list[str] | None = None
    by_visitor: bool | None = None
    """On the user message that opens a turn."""

    def for_model(self) -> Message:
        if not self.page_context:
            return self.message
        page = Text(text=f"<page_context>\n{self.page_context}\n</page_context>\n\n")
        return Message(role=self.message.role, parts=[page, *self.message.parts])


class Entry(Said):
    id: str = Field(default_factory=lambda: new_id("msg"))
    run_id: str
    created_at: Time = Field(default_factory=now)

    def shown(self) -> ThreadMessage:
        parts = self.message.parts
        result = next((part for part in parts if isinstance(part, ToolResult)), None)
        calls = [ShownCall(id=c.id, name=c.name, input=shown_input(c.arguments)) for c in self.message.tool_calls]
        return ThreadMessage(
            id=self.id,
            role=self.message.role,
            content=result.content if result else self.message.text,
            attachments=self.attachments or None,
            thinking="".join(part.text for part in parts if isinstance(part, Thinking)) or None,
            tool_calls=calls or None,
            tool_call_id=result.call_id if result else None,
            is_error=result.is_error if result else None,
            run_id=self.run_id,
            created_at=self.created_at,
        )


def message_key(thread_id: str, turn: int, place: int) -> Key:
    return Key(thread_partition(thread_id), f"{PREFIX}{turn:08d}#{place:06d}")


S = TypeVar("S", bound=Said)


async def _opening(table: Table, thread_id: str, turn: int, shape: type[S]) -> list[S]:
    """What a turn starts from: all earlier turns, and its own user message."""
    partition, first_reply = message_key(thread_id, turn, 1)
    items = await table.query(partition, prefix=PREFIX, before=first_reply)
    said = [shape.model_validate_json(item.value) for item in items]
    return list(_visitors_turns(said)) if said and said[-1].by_visitor else said


def _visitors_turns(said: list[S]) -> Iterator[S]:
    """The owner's turns on a visitor's thread are private: a model that saw them could repeat them."""
    theirs = False
    for each in said:
        if each.message.role == "user":
            theirs = bool(each.by_visitor)
        if theirs:
            yield each


async def opening_entries(table: Table, thread_id: str, turn: int) -> list[Entry]:
    return await _opening(table, thread_id, turn, Entry)


async def said_so_far(table: Table, thread_id: str, turn: int) -> list[Said]:
    return await _opening(table, thread_id, turn, Said)


async def messages(table: Table, thread_id: str, paging: Paging) -> Page[ThreadMessage]:
    async def rows() -> AsyncIterator[tuple[str, ThreadMessage]]:
        partition = thread_partition(thread_id)
        async for item in walk(table, partition, prefix=PREFIX, after=paging.position, batch=paging.batch):
            yield item.key.sort, Entry.model_validate_json(item.value).shown()

    return await take_page(rows(), paging)
