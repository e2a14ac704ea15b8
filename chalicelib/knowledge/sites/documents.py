"""The documents that a source's pages become."""

import base64
import hashlib
from dataclasses import dataclass, replace
from urllib.parse import unquote

from chalicelib.knowledge.documents import NewDocument, add_documents, delete_document, find_by_external_id
from chalicelib.knowledge.index.state import CLOSED, IndexStore
from chalicelib.knowledge.sites.records import Page, SourceStore, Sync
from chalicelib.knowledge.sites.urls import origin_of
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import ABSENT, Check, Delete
from chalicelib.resources.knowledge import StoredDocument

MAX_NAME = 500


@dataclass(frozen=True)
class Content:
    title: str
    content_type: str
    data: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.title.encode() + b"\0" + self.data).hexdigest()[:24]


class PageDocuments:
    """Its writes raise `Unauthorized` once the sync is replaced or the base is deleted."""

    def __init__(self, store: SourceStore, sync: Sync) -> None:
        self._store, self._sync = store, sync

    @property
    def _base(self) -> IndexStore:
        base = self._store.base
        fences = (Check(self._store.key("sync"), self._sync.version), Check(base.key(CLOSED), ABSENT))
        return IndexStore(replace(base.scope, fences=fences), base.base_id)

    def batch(self) -> Batch:
        return self._base.scope.batch()

    async def find(self, url: str) -> StoredDocument | None:
        return await find_by_external_id(self._store.base, self._store.external_id(url))

    async def put(self, url: str, content: Content) -> None:
        name = content.title or unquote(url.removeprefix(origin_of(url))).strip("/") or url
        document = NewDocument(
            file_name=name[:MAX_NAME] if content.title else name[-MAX_NAME:],
            external_id=self._store.external_id(url),
            source_url=url,
            content_type=content.content_type,
            data_url=f"data:;base64,{base64.b64encode(content.data).decode()}",
        )
        await add_documents(self._base, [document])

    async def remove(self, page: Page) -> bool:
        """Removes a page's document and then its record. Returns whether it had had a document."""
        if document := await self.find(page.url):
            try:
                await delete_document(self._base, document.id, None)
            except NotFound:
                document = None
        batch = self.batch()
        batch.add(Delete(self._store.page_key(page.url), page.version))
        await batch.commit()
        return document is not None
