"""A thread's documents. Every version is kept, in the thread's partition, so they go when it does."""

import hashlib
from collections.abc import Awaitable, Callable
from datetime import datetime

from chalicelib.platform.errors import NotFound, TooLarge
from chalicelib.platform.table import ABSENT, Delete, Key, Put, erase, until_settled, walk
from chalicelib.resources.base import CamelModel, Time, now
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import thread_partition

MAX_CHARACTERS = 1_000_000


class SlateDocument(CamelModel):
    id: str
    name: str
    version: int
    total_length: int
    updated_at: Time
    run_id: str | None = None


class WholeDocument(SlateDocument):
    content: str


def id_of(name: str) -> str:
    """A name may hold anything, and an id must fit in a path."""
    return f"doc_{hashlib.sha256(name.encode()).hexdigest()[:24]}"


class Slate:
    def __init__(self, scope: Scope, thread_id: str) -> None:
        self._scope, self._table, self._partition = scope, scope.table, thread_partition(thread_id)

    def _key(self, kind: str, document_id: str, version: int) -> Key:
        return Key(self._partition, f"slate-{kind}#{document_id}#{version:08d}")

    def _latest_key(self, document_id: str) -> Key:
        return Key(self._partition, f"slate#{document_id}")

    async def _listed(self, prefix: str) -> list[SlateDocument]:
        items = walk(self._table, self._partition, prefix=prefix)
        return [SlateDocument.model_validate_json(item.value) async for item in items]

    async def documents(self) -> list[SlateDocument]:
        return sorted(await self._listed("slate#"), key=lambda document: document.name)

    async def find(self, document_id: str) -> SlateDocument | None:
        item = await self._table.get(self._latest_key(document_id[:100]))
        return SlateDocument.model_validate_json(item.value) if item else None

    async def get(self, document_id: str) -> SlateDocument:
        if latest := await self.find(document_id):
            return latest
        raise NotFound(f"This thread has no document with the id {document_id[:100]!r}.")

    async def versions(self, document_id: str) -> list[SlateDocument]:
        return await self._listed(f"slate-version#{(await self.get(document_id)).id}#")

    async def read(self, document_id: str, version: int | None = None) -> WholeDocument:
        latest = await self.get(document_id)
        version = version or latest.version
        if version <= latest.version and (item := await self._table.get(self._key("text", document_id, version))):
            return WholeDocument.model_validate_json(item.value)
        raise NotFound(f"The document {latest.name!r} has versions 1 to {latest.version}.")

    async def save(self, name: str, compose: Callable[[], Awaitable[str]], run_id: str | None) -> SlateDocument:
        """`compose` runs again if another writer gets in first, so that parallel edits all take effect."""
        document_id = id_of(name)

        async def attempt() -> SlateDocument:
            latest = await self.find(document_id)
            content, version = await compose(), latest.version + 1 if latest else 1
            if len(content) > MAX_CHARACTERS:
                raise TooLarge(f"A document may have {MAX_CHARACTERS:,} characters, so nothing was changed.")
            document = SlateDocument(
                id=document_id, name=name, version=version, total_length=len(content), updated_at=now(), run_id=run_id
            )
            await self._store(WholeDocument(**dict(document), content=content))
            return document

        return await until_settled(attempt)

    async def remove(self, name: str) -> None:
        """With all its versions."""
        await self._table.transact(Delete(self._latest_key(id_of(name))))
        for kind in ("version", "text"):
            await erase(self._table, self._partition, f"slate-{kind}#{id_of(name)}#")

    async def copy_to(self, other: "Slate", until: datetime) -> None:
        """Copies every version that was saved before that time."""
        for listed in await self._listed("slate-version#"):
            if listed.updated_at < until:
                await other._store(await self.read(listed.id, listed.version))

    async def _store(self, whole: WholeDocument) -> None:
        listed, batch = whole.narrow_to(SlateDocument).encode(), self._scope.batch()
        batch.add(
            Put(self._key("version", whole.id, whole.version), listed, ABSENT),
            Put(self._key("text", whole.id, whole.version), whole.encode()),
            Put(self._latest_key(whole.id), listed),
        )
        await batch.commit()
