"""Knowledge bases, their documents, and search."""

from typing import Annotated, Literal

from chalice.app import Response
from pydantic import Field, JsonValue, StringConstraints

from chalicelib.api.call import Call
from chalicelib.api.replies import json_reply
from chalicelib.api.routing import Routes
from chalicelib.knowledge import bases
from chalicelib.knowledge.documents import NewDocument, add_documents, delete_base, delete_document, text_of_document
from chalicelib.knowledge.index.state import IndexStore
from chalicelib.knowledge.service import MAX_QUERY, Results
from chalicelib.resources.base import CamelModel
from chalicelib.resources.knowledge import BASES, MAX_UPLOADS, Document, KnowledgeBase, NewBase, documents_of
from chalicelib.resources.paging import Page, Paging
from chalicelib.resources.patch import Patch
from chalicelib.tools.windows import WindowInput, window

routes = Routes(__name__)


class NewDocuments(CamelModel):
    documents: list[NewDocument] = Field(min_length=1, max_length=MAX_UPLOADS)


class _EitherUpload(CamelModel):
    """Tells one document from many before either is checked, so that an error names the right fields."""

    documents: JsonValue = None


class DocumentReply(CamelModel):
    document: Document


class DocumentsReply(CamelModel):
    documents: list[Document]


class DocumentsQuery(Paging):
    status: Literal["indexing", "ready", "failed"] | None = None


class Search(CamelModel):
    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_QUERY)]
    limit: int = Field(10, ge=1, le=100, description="The most documents to return.")
    filter: dict[str, str | Annotated[list[str], Field(max_length=100)]] = Field(
        default_factory=dict,
        max_length=16,
        description="For each name, a hit's metadata has this value, or one of the values in this list.",
    )


class TextWindow(CamelModel):
    content: str
    offset: int
    length: int = Field(description="The next window starts at `offset + length`.")
    total_length: int


@routes.get("/v1/knowledge/bases", needs="config:read", envelope="bases")
async def list_bases(call: Call, query: Paging) -> Page[KnowledgeBase]:
    """List the knowledge bases, oldest first."""
    return await BASES.page(call.scope, query)


@routes.post("/v1/knowledge/bases", needs="config:write", envelope="base", status=201)
async def create_base(call: Call, body: NewBase) -> KnowledgeBase:
    """Create a knowledge base."""
    return await bases.create_base(call.runtime.knowledge, call.scope, body)


@routes.get("/v1/knowledge/bases/{id}", needs="config:read", envelope="base")
async def get_base(call: Call, id: str) -> bases.BaseWithIndex:
    """One knowledge base, with the state of its index."""
    return await bases.describe_base(call.runtime.knowledge, IndexStore(call.scope, id))


@routes.patch("/v1/knowledge/bases/{id}", needs="config:write", envelope="base")
async def patch_base(call: Call, id: str, body: Patch[NewBase]) -> KnowledgeBase:
    """Change a knowledge base. With a new language or model, its index is rebuilt in the background."""
    return await bases.change_base(call.runtime.knowledge, IndexStore(call.scope, id), body, call.if_match)


@routes.delete("/v1/knowledge/bases/{id}", needs="config:write")
async def remove_base(call: Call, id: str) -> None:
    """Delete a knowledge base, and erase its documents."""
    await delete_base(IndexStore(call.scope, id), call.if_match)


@routes.post(
    "/v1/knowledge/bases/{id}/documents",
    needs="config:write",
    reads=NewDocument | NewDocuments,
    replies={201: (DocumentReply, DocumentsReply)},
    streams=True,
)
async def upload_documents(call: Call, id: str) -> Response:
    """Add one document, or many as `{documents: [...]}`. Their text is indexed after the reply."""
    many = call.body(_EitherUpload).documents is not None
    uploads = call.body(NewDocuments).documents if many else [call.body(NewDocument)]
    added: list[Document] = [*await add_documents(IndexStore(call.scope, id), uploads)]
    return json_reply((DocumentsReply(documents=added) if many else DocumentReply(document=added[0])).encode(), 201)


@routes.get("/v1/knowledge/bases/{id}/documents", needs="config:read", envelope="documents", streams=True)
async def list_documents(call: Call, id: str, query: DocumentsQuery) -> Page[Document]:
    """List a base's documents, oldest first."""
    await BASES.get(call.scope, id)
    return await documents_of(id).page(call.scope, query, lambda document: query.status in (None, document.status))


@routes.get("/v1/knowledge/bases/{id}/documents/{document_id}", needs="config:read", envelope="document")
async def get_document(call: Call, id: str, document_id: str) -> Document:
    """One document."""
    await BASES.get(call.scope, id)
    return await documents_of(id).get(call.scope, document_id)


@routes.get("/v1/knowledge/bases/{id}/documents/{document_id}/text", needs="config:read")
async def read_document_text(call: Call, id: str, document_id: str, query: WindowInput) -> TextWindow:
    """Read a window of the text that was extracted from a document."""
    await BASES.get(call.scope, id)
    document = await documents_of(id).get(call.scope, document_id)
    found = await text_of_document(IndexStore(call.scope, id), document)
    return TextWindow.model_validate(window(found.text, query.offset, query.length))


@routes.delete("/v1/knowledge/bases/{id}/documents/{document_id}", needs="config:write")
async def remove_document(call: Call, id: str, document_id: str) -> None:
    """Delete a document. It is gone from results at once, and its text is then erased."""
    await delete_document(IndexStore(call.scope, id), document_id, call.if_match)


@routes.post("/v1/knowledge/bases/{id}/search", needs="config:read")
async def search_base(call: Call, id: str, body: Search) -> Results:
    """Find the documents that best match a query, by words and by meaning."""
    await BASES.get(call.scope, id)
    wanted = {name: [value] if isinstance(value, str) else value for name, value in body.filter.items()}
    return await call.runtime.knowledge.search(call.scope, [id], body.query, body.limit, wanted)
