"""Memories: a user's under their id, and the caller's own under /memories."""

from pydantic import TypeAdapter, ValidationError

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.platform.errors import Invalid
from chalicelib.resources.memories import Memories, Memory, MemoryFields
from chalicelib.resources.paging import Page, Paging
from chalicelib.resources.patch import Patch
from chalicelib.resources.principal import UserId
from chalicelib.resources.users import note_user

routes = Routes(__name__)


def _of_user(user_id: str) -> Memories:
    try:
        return Memories(TypeAdapter(UserId).validate_python(user_id))
    except ValidationError:
        raise Invalid.field("id", "a user's id has up to 128 ASCII characters, and no spaces") from None


def _own(call: Call) -> Memories:
    return Memories(call.scope.principal.user_id)


@routes.get("/v1/users/{id}/memories", needs="memories:read", envelope="memories")
async def list_user_memories(call: Call, id: str, query: Paging) -> Page[Memory]:
    """List a user's memories, oldest first."""
    return await _of_user(id).page(call.scope, query)


@routes.post("/v1/users/{id}/memories", needs="memories:write", envelope="memory", status=201)
async def add_user_memory(call: Call, id: str, body: MemoryFields) -> Memory:
    """Add to a user's memories. A text that they already have gives that memory again."""
    memory = await _of_user(id).add(call.scope, body.text)
    await note_user(call.scope, id)
    return memory


@routes.patch("/v1/users/{id}/memories/{memory_id}", needs="memories:write", envelope="memory")
async def patch_user_memory(call: Call, id: str, memory_id: str, body: Patch[MemoryFields]) -> Memory:
    """Change one of a user's memories."""
    return await _of_user(id).update(call.scope, memory_id, body.apply, call.if_match)


@routes.delete("/v1/users/{id}/memories/{memory_id}", needs="memories:write")
async def delete_user_memory(call: Call, id: str, memory_id: str) -> None:
    """Delete one of a user's memories."""
    await _of_user(id).delete(call.scope, memory_id, call.if_match)


@routes.get("/v1/memories", needs="memories:read", envelope="memories")
async def list_memories(call: Call, query: Paging) -> Page[Memory]:
    """List the caller's own memories, oldest first. With no user, they are the profile owner's."""
    return await _own(call).page(call.scope, query)


@routes.post("/v1/memories", needs="memories:write", envelope="memory", status=201)
async def add_memory(call: Call, body: MemoryFields) -> Memory:
    """Add to the caller's own memories."""
    return await _own(call).add(call.scope, body.text)


@routes.patch("/v1/memories/{id}", needs="memories:write", envelope="memory")
async def patch_memory(call: Call, id: str, body: Patch[MemoryFields]) -> Memory:
    """Change one of the caller's own memories."""
    return await _own(call).update(call.scope, id, body.apply, call.if_match)


@routes.delete("/v1/memories/{id}", needs="memories:write")
async def delete_memory(call: Call, id: str) -> None:
    """Delete one of the caller's own memories."""
    await _own(call).delete(call.scope, id, call.if_match)
