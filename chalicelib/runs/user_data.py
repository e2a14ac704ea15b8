"""Exporting and erasing a user. Both go through `Runtime.user_data`, the one list of what is kept of a user."""

import base64
import time
from collections.abc import Sequence

from pydantic import Field

from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import Delete, walk
from chalicelib.resources.attachments import Attachment, read_blob, thread_attachments
from chalicelib.resources.base import CamelModel, JsonObject
from chalicelib.resources.paging import Paging
from chalicelib.resources.principal import LONGEST_USER_ID
from chalicelib.resources.scope import Scope
from chalicelib.resources.slate import Slate, WholeDocument
from chalicelib.resources.threads import Thread, thread_partition, threads_of
from chalicelib.resources.users import User, find_user, forget_user, mark_erased
from chalicelib.runs.engine.erasure import erase_thread
from chalicelib.runs.engine.index import RunQuery, list_runs
from chalicelib.runs.engine.messages import MESSAGE_PREFIX, StoredMessage, ThreadMessage, read_message
from chalicelib.runs.engine.records import Run
from chalicelib.runs.runtime import Delivery, Runtime

ERASE_USER_JOB = "erase-user"
EXPORTED_FILE_BYTES = 32 * 2**20


class ExportedThread(Thread):
    messages: Sequence[ThreadMessage] = Field(description="With those that were replaced, and the summaries.")
    documents: list[WholeDocument] = Field(description="Every version of each.")


class ExportedAttachment(Attachment):
    data_url: str | None = Field(None, description="Left out once the export holds 32 MB of files.")


async def export_user(runtime: Runtime, scope: Scope, user_id: str) -> JsonObject:
    scope = Scope(scope.platform, scope.profile_id)
    user = await find_user(scope, user_id)
    kept = {name: await kind.export(scope, user_id) for name, kind in runtime.user_data.items() if kind.export}
    if not (user or any(kept.values())):
        raise NotFound(f"Nothing is kept of a user with the id {user_id[:200]!r}.")
    sections: JsonObject = {name: [record.to_json() for record in records] for name, records in kept.items()}
    return {"user": (user or User(id=user_id)).to_json(), **sections}


async def erase_user(runtime: Runtime, scope: Scope, user_id: str) -> None:
    """Shuts the user out first. A job stands ready to finish the work if this call is cut short."""
    if len(user_id) > LONGEST_USER_ID:
        raise NotFound(f"No user has an id of more than {LONGEST_USER_ID} characters.")
    scope = Scope(scope.platform, scope.profile_id)
    batch = scope.batch()
    batch.add(mark_erased(scope, user_id))
    backstop = batch.schedule(ERASE_USER_JOB, scope.subject(user_id), time.time() + scope.platform.pace.lease_seconds)
    await batch.commit()
    await _erase_all(runtime, scope, user_id)
    await scope.table.transact(Delete(backstop.key))


async def finish_erasing_user(runtime: Runtime, delivery: Delivery) -> None:
    await _erase_all(runtime, *Scope.of_subject(runtime.platform, delivery.job.subject))


async def _erase_all(runtime: Runtime, scope: Scope, user_id: str) -> None:
    for kind in runtime.user_data.values():
        if kind.erase:
            await kind.erase(scope, user_id)
    await forget_user(scope, user_id)


async def erase_threads(runtime: Runtime, scope: Scope, user_id: str) -> None:
    """A thread takes its runs, events, files, documents and idempotency keys along, and its runs are cancelled."""
    while threads := await threads_of(scope, user_id):  # a run may start a sub-agent before it is stopped
        for thread in sorted(threads, key=lambda each: not each.pending):
            await erase_thread(runtime, scope, thread.id)


async def export_threads(scope: Scope, user_id: str) -> list[ExportedThread]:
    exported = []
    for thread in await threads_of(scope, user_id):
        items, slate = (
            walk(scope.table, thread_partition(thread.id), prefix=MESSAGE_PREFIX),
            Slate(scope, thread.id),
        )
        messages = [read_message(item, StoredMessage).shown() async for item in items]
        documents = [
            await slate.read(latest.id, version)
            for latest in await slate.documents()
            for version in range(1, latest.version + 1)
        ]
        exported.append(ExportedThread(**dict(thread), messages=messages, documents=documents))
    return exported


async def export_runs(scope: Scope, user_id: str) -> list[CamelModel]:
    pages = [await list_runs(scope, RunQuery(thread_id=thread.id)) for thread in await threads_of(scope, user_id)]
    return [run.narrow_to(Run) for page in pages for run in page.items]


async def export_attachments(scope: Scope, user_id: str) -> list[ExportedAttachment]:
    exported, room = [], EXPORTED_FILE_BYTES
    for thread in await threads_of(scope, user_id):
        for attachment in (await thread_attachments(scope, thread.id, Paging())).items:
            exported.append(file := ExportedAttachment(**dict(attachment)))
            if file.size <= room:
                room -= file.size
                data = base64.b64encode(await read_blob(scope, file.id, "bytes")).decode()
                file.data_url = f"data:{file.content_type.partition(';')[0]};base64,{data}"
    return exported
