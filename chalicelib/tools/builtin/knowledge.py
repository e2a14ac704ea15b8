"""`search_knowledge` and `read_source`."""

from pydantic import Field, JsonValue

from chalicelib.knowledge.documents import text_of_document
from chalicelib.knowledge.index.state import IndexStore
from chalicelib.knowledge.service import MAX_QUERY, Knowledge
from chalicelib.platform.errors import Conflict
from chalicelib.resources.base import CamelModel, JsonObject
from chalicelib.resources.knowledge import BASES, Document, documents_of
from chalicelib.tools.decorator import tool
from chalicelib.tools.tool import Tool, ToolContext, ToolError
from chalicelib.tools.windows import WindowInput, window

SEARCH_KNOWLEDGE, READ_SOURCE = "search_knowledge", "read_source"


class Question(CamelModel):
    query: str = Field(min_length=1, max_length=MAX_QUERY, description="A question, or the words to look for.")
    limit: int = Field(5, ge=1, le=20, description="The most documents to return.")


class SourceWindow(WindowInput):
    document_id: str = Field(max_length=128, description="From search_knowledge.")


async def _base_ids(context: ToolContext) -> list[str]:
    """An agent reaches only the bases that it names. The owner, who calls with no agent, reaches them all."""
    if context.agent is None:
        return [base.id for base in await BASES.all(context.scope)]
    named = context.agent.default_settings.knowledge_base_ids or []
    if found := [base_id for base_id in named if await BASES.find(context.scope, base_id)]:
        return found
    raise ToolError("This agent has no knowledge base. Its owner can name one in defaultSettings.knowledgeBaseIds.")


def _citation(document: Document) -> JsonObject:
    link: JsonObject = {"sourceUrl": document.source_url} if document.source_url else {}
    return {"documentId": document.id, "name": document.file_name, **link}


@tool(
    category="knowledge",
    repeatable=True,
    contained=True,
    input_model=SourceWindow,
    input_schema=SourceWindow.model_json_schema(),
)
async def read_source(context: ToolContext, given: SourceWindow) -> JsonValue:
    """Reads a window of a document that search_knowledge found. Start near a passage's offset."""
    for base_id in await _base_ids(context):
        document = await documents_of(base_id).find(context.scope, given.document_id)
        if document and document.is_open_to(context.principal):
            try:
                found = await text_of_document(IndexStore(context.scope, base_id), document)
            except Conflict as error:
                raise ToolError(str(error)) from None
            return _citation(document) | window(found.text, given.offset, given.length, context.anonymize)
    raise ToolError(f"There is no document with the id {given.document_id!r}. Use a documentId from search_knowledge.")


def knowledge_tools(knowledge: Knowledge) -> list[Tool]:
    @tool(
        category="knowledge",
        repeatable=True,
        contained=True,
        input_model=Question,
        input_schema=Question.model_json_schema(),
    )
    async def search_knowledge(context: ToolContext, given: Question) -> JsonValue:
        """Searches the knowledge base. Gives the best documents, each with its passages that match."""
        base_ids = await _base_ids(context)
        results = await knowledge.search(context.scope, base_ids, given.query, given.limit, anonymize=context.anonymize)
        hits: list[JsonValue] = [
            _citation(hit) | hit.model_dump(mode="json", include={"description", "passages"}, exclude_none=True)
            for hit in results.documents
        ]
        return {"documents": hits, "retrieval": results.retrieval}

    return [search_knowledge, read_source]
