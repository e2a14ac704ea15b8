"""Going back in a conversation: replacing a message and all that follows it, or forking the thread there."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from chalicelib.platform.errors import Conflict, Invalid, NotFound
from chalicelib.platform.table import Check, Item, Key, Put, Write, put_all, walk
from chalicelib.resources import attachments
from chalicelib.resources.anonymization import PLACEHOLDERS_PREFIX
from chalicelib.resources.base import new_id, now
from chalicelib.resources.scope import Scope
from chalicelib.resources.slate import Slate
from chalicelib.resources.threads import THREADS, StoredThread, restore, thread_partition
from chalicelib.runs.engine.cuts import Cut, put_cut
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.index import find_run
from chalicelib.runs.engine.messages import SUMMARY_MARK, StoredMessage, conversation, message_key, read_message
from chalicelib.runs.engine.records import StoredRun
from chalicelib.runs.engine.start import Submission, title_of
from chalicelib.runs.runtime import Runtime
from chalicelib.tools.long_results import RESULT_PREFIX

_INHERITED = {"title", "mode_id", "last_used_model", "thread_variables", "thread_tool_overrides", "turns"}
"""What a fork takes of its thread. Approvals were given for that thread alone."""


async def _find_message(scope: Scope, thread_id: str, message_id: str) -> tuple[Key, StoredMessage]:
    async for item in conversation(scope.table, thread_id):
        if SUMMARY_MARK not in item.key.sort and (stored := read_message(item, StoredMessage)).id == message_id:
            return item.key, stored
    raise NotFound(f"This thread has no message with the id {message_id[:200]!r}. A later run may have replaced it.")


async def replacing(scope: Scope, submission: Submission, message_id: str) -> Submission:
    """Has the run take the place of a user's message and all that follows. Call `stop_replaced` once it is accepted."""
    thread = submission.thread
    key, old = await _find_message(scope, thread.id, message_id)
    if old.message.role != "user":
        raise Invalid.field("replaceFrom", "this must be the id of a user's message")
    if thread.title == title_of(old.message.text):
        thread = thread.model_copy(update={"title": title_of(submission.spec.input.message)})

    def writes(run: StoredRun) -> list[Write]:
        return [*submission.writes(run), put_cut(thread.id, Cut(key.sort, message_key(thread.id, run.turn, 0).sort))]

    return replace(submission, thread=thread, writes=writes)


async def stop_replaced(runtime: Runtime, scope: Scope, run: StoredRun) -> None:
    """Cancels the unfinished runs before this one, so that none acts on a request that has been taken back."""
    pending = thread.pending if (thread := await THREADS.find(scope, run.thread_id)) else []
    earlier = pending[: pending.index(run.run_id)] if run.run_id in pending else []
    for run_id in reversed(earlier):  # last first, so that no cancel starts the next
        with suppress(NotFound):
            await cancel_run(runtime, scope, run_id)


async def fork(scope: Scope, thread_id: str, before_message_id: str | None) -> StoredThread:
    """A new thread with copies of the finished turns, their files and their documents, which outlives the original.

    It is in the trash until it is whole, so a crash shows nobody half a conversation.
    """
    source = await THREADS.get(scope, thread_id)
    if source.visitor_id:
        raise Conflict("A visitor's conversation cannot be forked: the copy would outlive their erasure.")
    end, until = await _fork_point(scope, source, before_message_id)
    names = (*_INHERITED, "user_id", "group_id", "metadata", "anonymizer_snapshot", "anonymized")
    inherited = {name: getattr(source, name) for name in names}
    copy = await THREADS.create(scope, StoredThread(id=new_id("thr"), deleted_at=now(), **inherited))
    new_ids = await attachments.copy_attachments(scope, source.id, copy.id, until)
    await Slate(scope, source.id).copy_to(Slate(scope, copy.id), until)
    items = [item async for item in conversation(scope.table, source.id) if item.key.sort < end.sort]
    for prefix in (RESULT_PREFIX, attachments.PASSED_PREFIX, PLACEHOLDERS_PREFIX):
        items += [item async for item in walk(scope.table, thread_partition(source.id), prefix=prefix)]
    puts = [_copied(item, copy.id, new_ids) for item in items]
    await put_all(scope.table, puts, Check(THREADS.key(scope, copy.id), copy.version))
    return await restore(scope, copy.id)


async def _fork_point(scope: Scope, thread: StoredThread, message_id: str | None) -> tuple[Key, datetime]:
    """The key and the time of the first message that is left out."""
    points = [(message_key(thread.id, thread.turns, 0), now())]
    if thread.pending and (unfinished := await find_run(scope, thread.pending[0])):
        points.append((message_key(thread.id, unfinished.turn, 0), points[0][1]))
    if message_id is not None:
        key, message = await _find_message(scope, thread.id, message_id)
        points.append((key, message.created_at))
    return min(points)


def _copied(item: Item, thread_id: str, new_ids: dict[str, str]) -> Put:
    """An attachment's id is changed wherever it stands, since a tool's result may name it too."""

    def renamed(text: str) -> str:
        return re.sub("|".join(map(re.escape, new_ids)), lambda found: new_ids[found[0]], text) if new_ids else text

    return Put(Key(thread_partition(thread_id), renamed(item.key.sort)), renamed(item.value.decode()).encode())
