"""The tools `remember` and `forget`."""

from collections.abc import Set
from contextlib import suppress

from pydantic import Field, JsonValue

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import Check
from chalicelib.resources.base import CamelModel, Id
from chalicelib.resources.memories import Memories, MemoryFields
from chalicelib.resources.threads import THREADS, StoredThread
from chalicelib.tools.decorator import tool
from chalicelib.tools.tool import Tool, ToolContext, ToolError


class ForgetInput(CamelModel):
    id: Id = Field(description="The memory's id.")


async def _thread(context: ToolContext) -> StoredThread:
    if thread := await THREADS.find(context.scope, context.thread_id or ""):
        return thread
    raise ToolError("The thread has been erased.")


async def _memories(context: ToolContext) -> Memories:
    if memories := Memories.in_thread(context.scope, await _thread(context)):
        return memories
    raise ToolError("Only a visitor who has signed in has memories.")


@tool(category="memory", repeatable=True, input_model=MemoryFields)
async def remember(context: ToolContext, given: MemoryFields) -> JsonValue:
    """Keeps a lasting fact or preference of the user's for later conversations, as one short sentence.

    Keep only what the user has said themselves, and no passwords. To change a memory, also forget the old one.
    """

    async def while_thread_exists(batch: Batch) -> None:
        """A user's threads are erased before their memories, so a late call can leave nothing behind."""
        thread = await _thread(context)
        batch.add(Check(THREADS.key(context.scope, thread.id), thread.version))

    memory = await (await _memories(context)).add(context.scope, given.text, while_thread_exists)
    return {"id": memory.id, "text": memory.text}


@tool(category="memory", repeatable=True, input_model=ForgetInput)
async def forget(context: ToolContext, given: ForgetInput) -> JsonValue:
    """Deletes a memory that is wrong or out of date, or that the user wants forgotten."""
    with suppress(NotFound):
        await (await _memories(context)).delete(context.scope, given.id)
        return {"forgotten": given.id}
    return {"note": f"No memory has the id {given.id}. If you copied it exactly, it is already forgotten."}


MEMORY_TOOLS = (remember.name, forget.name)


async def memory_tools(context: ToolContext, wanted: Set[str] | None) -> list[Tool]:
    """Only an agent with memory has them, which leaves the two names free for plug-ins and functions."""
    return [remember, forget] if context.agent and context.agent.default_settings.memory else []
