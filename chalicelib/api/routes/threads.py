"""Threads, their messages and their trash."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from chalice.app import Response
from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.replies import event_stream, frame
from chalicelib.api.routing import EVENT_STREAM, Routes
from chalicelib.api.run_replies import Position, resume_after
from chalicelib.assistant.desk import erase_waiting_alert
from chalicelib.resources import threads
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.base import CamelModel, CamelModelWithNulls
from chalicelib.resources.changes import Change, follow_changes
from chalicelib.resources.indexes import Order
from chalicelib.resources.paging import Page, Paging
from chalicelib.resources.patch import Patch
from chalicelib.resources.repository import OwnedQuery
from chalicelib.resources.threads import THREADS, Thread, ThreadFields
from chalicelib.runs.engine.branching import fork
from chalicelib.runs.engine.erasure import Emptied, empty_trash, erase_from_trash
from chalicelib.runs.engine.messages import ThreadMessage, messages

routes = Routes(__name__)

MOST_PASSED_OVER = 500


class ThreadQuery(OwnedQuery):
    archived: bool | None = None
    escalated: bool | None = None
    handling: threads.Handling | None = None
    mode_id: str | None = None
    eval_id: str | None = None
    visitor_id: str | None = None
    parent_thread_id: str | None = Field(None, description="Threads of child runs are listed only under their parent.")
    sort: Order = Field("created", description="The time by which the latest come first.")
    q: str | None = Field(
        None,
        max_length=1000,
        description="Words that the title must all contain, in any case. With `q` or `sort=updated`, a page ends "
        f"once it has passed over {MOST_PASSED_OVER} threads, so it can be short or empty and still have a nextCursor.",
    )

    def admits(self, thread: Thread) -> bool:
        """Checks what the indexes of `THREADS` do not."""
        return (
            not thread.deleted_at
            and self.parent_thread_id == thread.parent_thread_id
            and self.eval_id == thread.eval_id
            and all(word in thread.title.casefold() for word in (self.q or "").casefold().split())
        )


class WholeThread(Thread):
    messages: Sequence[ThreadMessage]


class Fork(CamelModel):
    before_message_id: str | None = Field(None, description="This message and the later ones are left out.")


class ActiveThread(CamelModelWithNulls):
    thread_id: str | None


class ChangesQuery(CamelModel):
    records: bool = Field(False, description="Also say which other lists have changed, such as `triggers`.")


class Count(CamelModel):
    count: int


@routes.get("/v1/threads", needs="threads:read", envelope="threads")
async def list_threads(call: Call, query: ThreadQuery) -> Page[Thread]:
    """List threads, newest first, without their messages."""
    most = MOST_PASSED_OVER if query.q or query.sort == "updated" else None
    return await THREADS.page(
        call.scope, query, query.admits, newest_first=True, order=query.sort, most_passed_over=most
    )


@routes.post("/v1/threads", needs="threads:write", envelope="thread", status=201, audited=False)
async def create_thread(call: Call, body: ThreadFields) -> WholeThread:
    """Create an empty thread."""
    if call.principal.agent_ids and "mode_id" not in body.model_fields_set and not call.principal.can_run(body.mode_id):
        body.mode_id = call.principal.agent_ids[0]
    await AGENTS.get(call.scope, body.mode_id)
    thread = await threads.create_thread(call.scope, body)
    return WholeThread(**dict(thread), messages=[])


@routes.get("/v1/threads/{id}", needs="threads:read", envelope="thread", streams=True)
async def get_thread(call: Call, id: str, query: threads.TrashOption) -> WholeThread:
    """One thread with all its messages."""
    thread = await threads.get_readable(call.scope, id, query)
    return WholeThread(**dict(thread), messages=(await messages(call.scope, thread, Paging())).items)


@routes.get("/v1/threads/{id}/messages", needs="threads:read", envelope="messages", streams=True)
async def list_messages(call: Call, id: str, query: threads.ContentsQuery) -> Page[ThreadMessage]:
    """List a thread's messages, oldest first."""
    return await messages(call.scope, await threads.get_readable(call.scope, id, query), query)


@routes.post("/v1/threads/{id}/fork", needs="threads:write", envelope="thread", status=201, streams=True, audited=False)
async def fork_thread(call: Call, id: str, body: Fork) -> WholeThread:
    """Copy a thread's conversation, or the start of it, into a new thread."""
    return await get_thread(call, (await fork(call.scope, id, body.before_message_id)).id, threads.TrashOption())


@routes.patch("/v1/threads/{id}", needs="threads:write", envelope="thread")
async def patch_thread(call: Call, id: str, body: Patch[ThreadFields]) -> Thread:
    """Change a thread."""
    if body.changes.get("modeId") is not None:
        await AGENTS.get(call.scope, body.merged(ThreadFields()).mode_id)
    return await THREADS.update(call.scope, id, body.apply, call.if_match)


@routes.delete("/v1/threads/{id}", needs="threads:write")
async def delete_thread(call: Call, id: str) -> None:
    """Move a thread to the trash. Runs that it has accepted still finish."""
    await threads.move_to_trash(call.scope, id, call.if_match)
    await erase_waiting_alert(call.scope, id)


@routes.post("/v1/threads/{id}/restore", needs="threads:write", envelope="thread")
async def restore_thread(call: Call, id: str) -> Thread:
    """Take a thread out of the trash."""
    return await threads.restore(call.scope, id)


@routes.post("/v1/threads/{id}/erase", needs="threads:write")
async def erase_one(call: Call, id: str) -> None:
    """Erase a thread that is in the trash and not protected, with its messages, runs and events."""
    await erase_from_trash(call.runtime, call.scope, id)


@routes.get("/v1/threads/trash", needs="threads:read", envelope="threads")
async def list_trash(call: Call, query: Paging) -> Page[Thread]:
    """List the threads in the trash."""
    return await threads.trash(call.scope, query)


@routes.get("/v1/threads/trash/count", needs="threads:read")
async def count_trash(call: Call) -> Count:
    """How many threads are in the trash."""
    return Count(count=await threads.trash_count(call.scope))


@routes.post("/v1/threads/trash/empty", needs="threads:write", streams=True)
async def erase_trash(call: Call) -> Emptied:
    """Erase the threads in the trash, except protected ones, with their messages, runs and events."""
    return await empty_trash(call.runtime, call.scope)


@routes.get("/v1/threads/active", needs="threads:read")
async def get_active_thread(call: Call) -> ActiveThread:
    """The thread that the apps show, or null."""
    return ActiveThread(thread_id=await threads.active_thread_id(call.scope))


@routes.put("/v1/threads/active", needs="threads:write", audited=False)
async def set_active_thread(call: Call, body: ActiveThread) -> ActiveThread:
    """Choose the thread that the apps show."""
    await threads.set_active_thread(call.scope, body.thread_id)
    return body


async def _may_see(call: Call, change: bytes) -> bool:
    if not call.principal.sees_only_visitors:
        return True
    return bool(await THREADS.find(call.scope, Change.model_validate_json(change).thread_id))


@routes.get("/v1/changes", needs="threads:read", replies={200: (EVENT_STREAM,)}, streams=True)
async def stream_changes(call: Call, query: ChangesQuery) -> Response:
    """Changes to threads and runs from now on: ids and statuses only. Last-Event-ID resumes it."""
    since = resume_after(call, Position())

    async def frames() -> AsyncGenerator[bytes, None]:
        end_at, opening = time.monotonic() + call.platform.pace.stream_seconds, b": listening\n\n"
        async with aclosing(follow_changes(call.scope, records=query.records, since=since)) as looks:
            while opening or time.monotonic() < end_at:
                looked_at, changes = time.time(), await anext(looks)
                yield opening + b"".join([frame(change) for change in changes if await _may_see(call, change)])
                opening = b""
        yield b"id: %d\n\n" % looked_at

    return event_stream(frames())
