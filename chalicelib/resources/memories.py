"""Memories: short facts about one person, which agents keep from one thread to the next."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from pydantic import StringConstraints

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Conflict, NotFound
from chalicelib.platform.table import Delete, Key, Put, erase, until_settled, version_of
from chalicelib.resources.base import CamelModel, new_id
from chalicelib.resources.repository import Record, Repository
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import Thread

_MEMORIES, _LATCH = "memories", "memory-latch"
MAX_MEMORIES = 1000
MemoryText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class MemoryFields(CamelModel):
    text: MemoryText


class Memory(MemoryFields, Record):
    pass


class Memories(Repository[Memory]):
    """One user's memories, or with no user the profile owner's. They leave no tombstones."""

    def __init__(self, user_id: str | None) -> None:
        super().__init__("memory", Memory, _MEMORIES)
        self.user_id = user_id

    @classmethod
    def in_thread(cls, scope: Scope, thread: Thread) -> "Memories | None":
        """Returns those of the user who reads the thread's answers. A visitor who has not signed in has none."""
        principal = scope.principal
        if principal.user_id or not thread.visitor_id:
            return cls(principal.user_id or thread.user_id)
        return None if principal.visitor_id else cls(None)

    def _partition_of(self, scope: Scope, name: str) -> str:
        """Every read and write comes through here, so none can reach another person's memories."""
        caller = scope.principal
        if (caller.user_id or caller.visitor_id) and (self.user_id is None or self.user_id != caller.user_id):
            raise NotFound(f"There is no user with the id {self.user_id!r}.")
        return scope.user_partition(self.user_id, name) if self.user_id else scope.partition(name)

    def key(self, scope: Scope, record_id: str) -> Key:
        return Key(self._partition_of(scope, _MEMORIES), record_id)

    def _latch(self, scope: Scope) -> Key:
        """Each addition replaces this item, so of two at once, one starts again and sees the other."""
        return Key(self._partition_of(scope, _LATCH), "latch")

    async def add(self, scope: Scope, text: str, fence: Callable[[Batch], Awaitable[None]] | None = None) -> Memory:
        """Returns the memory that already has this text, if there is one. `fence` adds the caller's own condition."""

        async def attempt() -> Memory:
            latch, known = await scope.table.get(self._latch(scope)), await self.all(scope)
            if same := next((memory for memory in known if _folded(memory.text) == _folded(text)), None):
                return same
            if len(known) >= MAX_MEMORIES:
                message = f"A person has at most {MAX_MEMORIES} memories. Forget one first."
                raise Conflict(message, code="too_many_memories")
            batch = scope.batch()
            if fence:
                await fence(batch)
            batch.add(Put(self._latch(scope), b"{}", version_of(latch)))
            added = self.stage(batch, scope, Memory(id=new_id("mem"), text=text))
            await batch.commit()
            return added

        return await until_settled(attempt)

    def stage_removal(self, batch: Batch, scope: Scope, record: Memory) -> None:
        batch.add(Delete(self.key(scope, record.id), record.version))


async def export_memories(scope: Scope, user_id: str) -> list[Memory]:
    return await Memories(user_id).all(scope)


async def erase_memories(scope: Scope, user_id: str) -> None:
    for name in (_MEMORIES, _LATCH):
        await erase(scope.table, scope.user_partition(user_id, name))


def _folded(text: str) -> list[str]:
    return text.casefold().rstrip(".").split()
