"""The owner's threads: what was said, with its files and documents, and no run.

No stored message is ever overwritten. Turns that arrive are added at the end, and those that they replace are cut, as
when an answer is regenerated, so the runs that this installation made on the thread stay whole.
"""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated

from pydantic import Field

from chalicelib.automation.sync.kind import Arrival, Busy, Kind, NotShared, copy_name, digest_of
from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import Damaged, parse, parse_if_sound
from chalicelib.platform.errors import Conflict, Invalid, NotFound
from chalicelib.platform.table import ABSENT, Check, ConditionFailed, Delete, Key, Put, put_all, version_of
from chalicelib.providers.messages import Message, Thinking, ToolCall, ToolResult
from chalicelib.resources import attachments
from chalicelib.resources.anonymization import Anonymization
from chalicelib.resources.attachments import ATTACHMENTS, AttachmentFields, StoredAttachment, thread_attachments
from chalicelib.resources.base import CamelModel, Id, JsonObject, Metadata, Name, Time, is_id, now
from chalicelib.resources.paging import Paging
from chalicelib.resources.profiles import PROFILES
from chalicelib.resources.scope import Scope
from chalicelib.resources.slate import MAX_CHARACTERS, Slate, id_of
from chalicelib.resources.threads import THREADS, StoredThread, stage_restoring, thread_partition
from chalicelib.resources.uploads import read_source
from chalicelib.runs.engine.cuts import Cut, put_cut
from chalicelib.runs.engine.messages import SUMMARY_MARK, StoredMessage, Unfinished, conversation, message_key, turn_of
from chalicelib.runs.engine.records import CallState
from chalicelib.runs.runtime import Runtime
from chalicelib.tools.long_results import OPENING, result_key

ARRIVING_SECONDS = 120
"""For so long at most, a thread that is being written is left out of other syncs."""


class NeedsFiles(Exception):
    def __init__(self, ids: list[str]) -> None:
        self.ids = ids


class SharedFields(CamelModel):
    """Approvals, usage and the choice of model are each installation's own."""

    title: str = Field(max_length=1000)
    mode_id: Id
    archived: bool = False
    protected: bool = False
    thread_variables: JsonObject | None = None
    thread_tool_overrides: dict[str, bool] | None = None
    metadata: Metadata | None = None
    anonymized: dict[str, Anonymization] | None = None


class SharedMessage(CamelModel):
    id: Name
    created_at: Time
    message: Message
    page_context: str | None = None
    attachments: list[Id] | None = None
    unfinished: Unfinished | None = None
    call_state: CallState | None = None
    staff_name: str | None = None
    internal: bool | None = None


class SharedFile(AttachmentFields):
    id: Id
    type: Name
    content_type: str = Field(max_length=255)
    size: int = Field(ge=0)
    created_at: Time


Turn = Annotated[list[SharedMessage], Field(min_length=1)]


class SharedThread(CamelModel):
    thread: SharedFields
    created_at: Time
    turns: list[Turn]
    files: list[SharedFile]
    documents: dict[Name, Annotated[str, Field(max_length=MAX_CHARACTERS)]]
    """The latest version of each, by its name."""
    long_results: dict[str, str]
    """By the id of the call."""


class StoreInProgress(CamelModel):
    """Files and documents are stored one by one. This tells a thread that has only some of them from an edited one."""

    thread_version: str
    changes: dict[str, int]
    before: dict[str, str]
    after: dict[str, str]


def _pieces(content: SharedThread) -> dict[str, str]:
    """The digest of each file and document."""
    files = {file.id: digest_of(file) for file in content.files}
    return files | {id_of(name): digest_of(text) for name, text in content.documents.items()}


def _progress_key(thread_id: str) -> Key:
    return Key(thread_partition(thread_id), "sync-progress")


def _arriving_key(thread_id: str) -> Key:
    return Key(thread_partition(thread_id), "sync-arriving")


async def _files(scope: Scope, thread_id: str) -> list[StoredAttachment]:
    return list((await thread_attachments(scope, thread_id, Paging())).items)


async def _turns(scope: Scope, thread_id: str) -> dict[int, Turn]:
    """By the numbers that they have here."""
    stored: dict[int, list[StoredMessage]] = {}
    async for item in conversation(scope.table, thread_id):
        if SUMMARY_MARK not in item.key.sort:
            stored.setdefault(turn_of(item.key), []).append(parse(item, StoredMessage))
    return {number: _shared_turn(messages) for number, messages in stored.items()}


def _shared_message(stored: StoredMessage) -> SharedMessage:
    """What was signed under the anonymiser holds placeholders, which stand for other values in another table."""
    for part in stored.message.parts:
        if isinstance(part, Thinking | ToolCall) and part.signature and part.signature.masking is not None:
            part.signature = None
    return stored.narrow_to(SharedMessage)


def _shared_turn(messages: list[StoredMessage]) -> Turn:
    """The first release marked no turn as unfinished. With no run and no mark, its request would seem to stand."""
    turn, last = [_shared_message(message) for message in messages], messages[-1]
    if last.run_id and last.message.role != "assistant" and not last.unfinished:
        closing = Message(role="assistant", parts=[])
        turn.append(SharedMessage(id=f"{last.id}_end", created_at=last.created_at, message=closing, unfinished="error"))
    return turn


async def _read(scope: Scope, thread: StoredThread, turns: list[Turn]) -> SharedThread:
    slate, long_results = Slate(scope, thread.id), {}
    parts = (part for turn in turns for each in turn for part in each.message.parts)
    for call_id in [
        part.call_id for part in parts if isinstance(part, ToolResult) and part.content.startswith(OPENING)
    ]:
        if item := await scope.table.get(result_key(thread.id, call_id)):
            long_results[call_id] = item.value.decode()
    return SharedThread(
        thread=thread.narrow_to(SharedFields),
        created_at=thread.created_at,
        turns=turns,
        files=[file.narrow_to(SharedFile) for file in await _files(scope, thread.id)],
        documents={each.name: (await slate.read(each.id)).content for each in await slate.documents()},
        long_results=long_results,
    )


def _derived_id(old_id: str, salt: str) -> str:
    """It keeps the part of the id that tells the time, so a copy is listed beside its original."""
    return old_id[:19] + digest_of([old_id, salt])[:12]


def _renamed(content: SharedThread, new_ids: Mapping[str, str]) -> SharedThread:
    """An attachment's id is changed wherever it stands, since a tool's result may name it too."""
    text = re.sub(r"att_[0-9a-f]{27}", lambda found: new_ids.get(found[0], found[0]), content.encode().decode())
    return SharedThread.model_validate_json(text)


class ThreadKind(Kind[StoredThread, SharedThread]):
    """A thread in the trash counts as deleted, and a deletion that arrives only moves a thread there."""

    records = THREADS
    shape = SharedThread

    async def find(self, scope: Scope, record_id: str) -> StoredThread | None:
        if (thread := await THREADS.find(scope, record_id)) is None:
            return None
        if not thread.stored:
            raise Damaged(THREADS.key(scope, record_id), "its title and settings are lost")
        if thread.user_id or thread.visitor_id or thread.messaging_binding or thread.parent_thread_id or thread.eval_id:
            raise NotShared("Only the owner's own threads are synced, and here this id is another thread's.")
        if thread.pending:
            raise Busy("A run is under way on it.")
        return thread

    async def was_erased(self, scope: Scope, record_id: str) -> bool:
        return await THREADS.was_deleted(scope, record_id)

    def name_of(self, record: StoredThread) -> str:
        return record.title

    async def stamp(self, scope: Scope, record: StoredThread) -> str:
        """Files and documents can change with no run, and so with no change to the thread's own record."""
        files = [file.version for file in await _files(scope, record.id)]
        documents = [each.to_json() for each in await Slate(scope, record.id).documents()]
        return digest_of([record.version, files, documents])

    async def share(self, scope: Scope, record: StoredThread) -> SharedThread | None:
        if record.deleted_at:
            content = None
        else:
            content = await _read(scope, record, list((await _turns(scope, record.id)).values()))
        if await scope.table.get(_arriving_key(record.id)):
            raise Busy("Another sync is writing it.")
        if version_of(await scope.table.get(key := THREADS.key(scope, record.id))) != record.version:
            raise ConditionFailed([key])
        return content

    async def part_of(self, scope: Scope, record: StoredThread, content: SharedThread) -> dict[str, int] | None:
        item = await scope.table.get(_progress_key(record.id))
        begun = parse_if_sound(item, StoreInProgress) if item else None
        if begun is None or begun.thread_version != record.version:
            return None
        pieces, before, after = _pieces(content), begun.before, begun.after
        is_between = all(pieces.get(each) in (before.get(each), after.get(each)) for each in pieces | before)
        return begun.changes if is_between else None

    async def check(self, arrival: Arrival[SharedThread]) -> None:
        ids, missing = [file.id for file in arrival.content.files], []
        if not (is_id("thr", arrival.id) and all(is_id("att", each) for each in ids)):
            raise Invalid("The id of the thread, or of one of its files, is not of the form that Skerry gives.")
        if ids != sorted(set(ids)):
            raise Invalid.field("files", "these must be in the order of their ids, and each only once")
        for file in arrival.content.files:
            here = await ATTACHMENTS.find(arrival.scope, file.id)
            if here and (here.thread_id, here.size) != (arrival.id, file.size):
                raise Conflict(f"Here the id {file.id} is another attachment's.")
            if not (here or file.id in arrival.parcel.files):
                missing.append(file.id)
        if missing:
            raise NeedsFiles(missing)

    def as_copy(self, record_id: str, content: SharedThread, tag: str) -> tuple[str, SharedThread]:
        thread_id = _derived_id(record_id, tag)
        copy = _renamed(content, {file.id: _derived_id(file.id, thread_id) for file in content.files})
        copy.thread.title = copy_name(copy.thread.title)
        copy.files.sort(key=lambda file: file.id)
        return thread_id, copy

    async def store(
        self, arrival: Arrival[SharedThread], old: StoredThread | None, stamp: str | None, batch: Batch
    ) -> list[str]:
        """New turns are written out of sight, behind a cut, and the last transaction shows them all at once."""
        scope, content = arrival.scope, arrival.content
        thread = old or await _create_in_trash(arrival)
        turns = await _turns(scope, thread.id)
        before = await _read(scope, thread, list(turns.values()))
        if old and await self.stamp(scope, old) != stamp:
            raise ConditionFailed([THREADS.key(scope, thread.id)])
        pairs = enumerate(zip(before.turns, content.turns, strict=False))
        common = next((at for at, (one, other) in pairs if one != other), min(len(turns), len(content.turns)))
        added, first = content.turns[common:], thread.turns

        def start_of(turn: int) -> str:
            return message_key(thread.id, turn, 0).sort

        opening, hiding = scope.batch(), put_cut(thread.id, Cut(start_of(first), start_of(first + len(added))))
        opening.add(Put(_arriving_key(thread.id), b"{}", expires_at=time.time() + ARRIVING_SECONDS))
        if added:
            opening.add(hiding)
            batch.add(Delete(hiding.key))
        thread = THREADS.stage(opening, scope, thread.model_copy(update={"turns": first + len(added)}))
        if not arrival.original:
            changes, pieces = arrival.parcel.version.latest, {"before": _pieces(before), "after": _pieces(content)}
            begun = StoreInProgress(thread_version=thread.version, changes=changes, **pieces)
            opening.add(put := Put(_progress_key(thread.id), begun.encode()))
            batch.add(Delete(put.key, put.version))
        await opening.commit()
        try:
            await _write_turns(arrival, thread, added, before)
            await _write_files(arrival, before)
            await _write_documents(arrival, before)
            if replaced := list(turns)[common:]:
                batch.add(put_cut(thread.id, Cut(start_of(replaced[0]), start_of(first))))
            changed = thread.model_copy(update=dict(content.thread) | {"created_at": content.created_at})
            stage_restoring(batch, scope, changed)
            batch.add(Delete(_arriving_key(thread.id)))
            await batch.commit()
        except BaseException:
            await scope.table.transact(Delete(_arriving_key(thread.id)))
            raise
        return []

    async def remove(self, runtime: Runtime, scope: Scope, record: StoredThread, batch: Batch) -> None:
        THREADS.stage(batch, scope, record.model_copy(update={"deleted_at": now()}))
        await batch.commit()


async def _create_in_trash(arrival: Arrival[SharedThread]) -> StoredThread:
    """A thread's messages are stored under its id alone, so no two profiles may have the same id."""
    scope, partition = arrival.scope, thread_partition(arrival.id)
    for profile in await PROFILES.all(scope):
        if profile.id != scope.profile_id and await THREADS.find(Scope(scope.platform, profile.id), arrival.id):
            raise Conflict("Another profile of this installation has this thread, and only one can.")
    if await scope.table.query(partition, limit=1):
        raise Busy("A thread with its id is being written or erased.")
    batch, content = scope.batch(), arrival.content
    batch.add(Put(Key(partition, "sync-profile"), scope.profile_id.encode(), ABSENT))
    thread = StoredThread(id=arrival.id, title=content.thread.title, created_at=content.created_at, deleted_at=now())
    thread = await THREADS.stage_new(batch, scope, thread)
    await batch.commit()
    return thread


async def _write_turns(
    arrival: Arrival[SharedThread], thread: StoredThread, added: list[Turn], before: SharedThread
) -> None:
    scope, values = arrival.scope, dict[Key, bytes]()
    for number, turn in enumerate(added, thread.turns - len(added)):
        for place, each in enumerate(turn):
            values[message_key(thread.id, number, place)] = StoredMessage(**dict(each)).encode()
            values |= {attachments.passed_key(thread.id, file_id): b"{}" for file_id in each.attachments or ()}
    puts = [Put(key, value) for key, value in values.items()]
    for call_id, text in arrival.content.long_results.items():
        if before.long_results.get(call_id) != text:
            key = result_key(thread.id, call_id)
            puts.append(Put(key, text.encode(), version_of(await scope.table.get(key))))
    await put_all(scope.table, puts, Check(THREADS.key(scope, thread.id), thread.version))


async def _write_files(arrival: Arrival[SharedThread], before: SharedThread) -> None:
    """A file's text is extracted here when it is first read."""
    scope, had = arrival.scope, {file.id: file for file in before.files}
    originals = arrival.original.content.files if arrival.original else []
    sources = {_derived_id(file.id, arrival.id): file.id for file in originals}
    for file in arrival.content.files:
        if file.id not in had:
            data = await _bytes_of(arrival, sources.get(file.id, file.id))
            if len(data) != file.size:
                raise Invalid(f"The file {file.id} should have {file.size} bytes, and {len(data)} came.")
            await attachments.store(scope, StoredAttachment(thread_id=arrival.id, **dict(file)), data)
        elif had[file.id] != file:
            await ATTACHMENTS.update(scope, file.id, partial(StoredAttachment.model_copy, update=dict(file)))
    for file_id in had.keys() - {file.id for file in arrival.content.files}:
        with suppress(NotFound):
            await ATTACHMENTS.delete(scope, file_id)


async def _bytes_of(arrival: Arrival[SharedThread], file_id: str) -> bytes:
    if source := arrival.parcel.files.get(file_id):
        return (await read_source(arrival.scope, source))[0]
    return await attachments.read_blob(arrival.scope, file_id, "bytes")


async def _write_documents(arrival: Arrival[SharedThread], before: SharedThread) -> None:
    slate = Slate(arrival.scope, arrival.id)
    for name, text in arrival.content.documents.items():
        if before.documents.get(name) != text:
            await slate.save(name, partial(_given, text), None)
    for name in before.documents.keys() - arrival.content.documents.keys():
        await slate.remove(name)


async def _given(text: str) -> str:
    return text
