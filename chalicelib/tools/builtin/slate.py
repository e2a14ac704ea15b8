"""The `slate` tool: versioned documents on the thread."""

from typing import Literal

from pydantic import Field, JsonValue

from chalicelib.resources.slate import Slate, id_of
from chalicelib.tools.decorator import tool
from chalicelib.tools.tool import ToolAction, ToolContext, ToolError
from chalicelib.tools.windows import WindowInput, window

ACTIONS = {
    "read": "Reads a document, or an earlier version of it.",
    "write": "Creates a document, or replaces all its text.",
    "edit": "Replaces one passage of a document.",
    "list": "Lists the thread's documents.",
}


class Request(WindowInput):
    action: Literal["read", "write", "edit", "list"]
    name: str = Field("document", min_length=1, max_length=200)
    content: str | None = Field(None, description="write: the whole text.")
    old_text: str | None = Field(None, description="edit: a passage that occurs exactly once.")
    new_text: str | None = Field(None, description="edit: what replaces it.")
    version: int | None = Field(None, ge=1, description="read: default the latest.")


@tool(
    name="slate",
    contained=True,
    category="documents",
    actions=[ToolAction(id=name, display_name=name.title(), description=text) for name, text in ACTIONS.items()],
    input_model=Request,
)
async def use_slate(context: ToolContext, given: Request) -> JsonValue:
    """Reads, writes, edits and lists documents that the user sees beside this conversation."""
    if context.thread_id is None:
        raise ToolError("Documents belong to a thread: give a threadId.")
    slate, document_id = Slate(context.scope, context.thread_id), id_of(given.name)
    if given.action == "list":
        return {"documents": [document.to_json() for document in await slate.documents()]}
    if given.action != "write" and not await slate.find(document_id):
        names = ", ".join(repr(document.name) for document in await slate.documents()) or "none"
        raise ToolError(f"There is no document named {given.name!r}. The documents are: {names}.")
    if given.action == "read":
        found = await slate.read(document_id, given.version)
        return {
            "name": found.name,
            "version": found.version,
            **window(found.content, given.offset, given.length, context.anonymize),
        }

    async def compose() -> str:
        if given.action == "edit":
            return _edited((await slate.read(document_id)).content, given)
        if given.content is None:
            raise ToolError("write needs content.")
        return given.content

    return (await slate.save(given.name, compose, context.run_id)).to_json()


def _edited(text: str, given: Request) -> str:
    if not given.old_text or given.new_text is None:
        raise ToolError("edit needs oldText and newText.")
    if (count := text.count(given.old_text)) != 1:
        raise ToolError(f"oldText occurs {count} times and must occur exactly once, so nothing was changed.")
    return text.replace(given.old_text, given.new_text)
