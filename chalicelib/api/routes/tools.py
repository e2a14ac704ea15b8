"""Tools: what there is, calling one outside a run, and the documents that `slate` keeps."""

from pydantic import Field, JsonValue

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.providers.gate import ModelGate
from chalicelib.resources.base import CamelModel, CamelModelWithNulls, JsonObject
from chalicelib.resources.paging import Page, Paging, page_of
from chalicelib.resources.slate import Slate, SlateDocument, WholeDocument
from chalicelib.resources.threads import THREADS, ContentsQuery, TrashOption, get_readable
from chalicelib.tools import lifecycle
from chalicelib.tools.catalogue import ToolInfo, Toolkit, describe, toolkits
from chalicelib.tools.policy import Policy
from chalicelib.tools.tool import Source, ToolContext

routes = Routes(__name__)


class ToolQuery(Paging):
    source: Source | None = None


class Invocation(CamelModel):
    input: JsonObject = Field(default_factory=dict)
    thread_id: str | None = None


class Invoked(CamelModelWithNulls):
    result: JsonValue


class VersionQuery(TrashOption):
    version: int | None = Field(None, ge=1, description="The latest if unset.")


async def _context(call: Call, thread_id: str | None = None) -> ToolContext:
    gate = await ModelGate.for_thread(call.runtime.models, call.scope, thread_id)
    return ToolContext(scope=call.scope, models=gate, thread_id=thread_id, anonymize=gate.anonymization)


@routes.get("/v1/toolkits", needs="config:read", envelope="toolkits")
async def list_toolkits(call: Call, query: Paging) -> Page[Toolkit]:
    """List the built-in tools by category, and each connected MCP server's tools."""
    kits = toolkits(await Policy.of(call.scope), await call.runtime.tools.all(await _context(call)))
    return await page_of(kits, lambda kit: f"{kit.source}/{kit.id}", query)


@routes.get("/v1/tools", needs="config:read", envelope="tools")
async def list_tools(call: Call, query: ToolQuery) -> Page[ToolInfo]:
    """List tools by name."""
    policy, tools = await Policy.of(call.scope), await call.runtime.tools.all(await _context(call))
    wanted = [describe(policy, tool) for tool in tools if query.source in (None, tool.source)]
    return await page_of(wanted, lambda tool: tool.name, query)


@routes.get("/v1/tools/{id}", needs="config:read", envelope="tool")
async def get_tool(call: Call, id: str) -> ToolInfo:
    """One tool, by name."""
    return describe(await Policy.of(call.scope), await call.runtime.tools.get(await _context(call), id))


@routes.post("/v1/tools/{id}/invoke", needs="config:write", streams=True)
async def invoke_tool(call: Call, id: str, body: Invocation) -> Invoked:
    """Call a tool outside any run."""
    context = await _context(call, body.thread_id)
    tool = await call.runtime.tools.get(context, id)
    if body.thread_id is not None:
        await THREADS.get(call.scope, body.thread_id)
    return Invoked(result=await lifecycle.invoke(tool, context, body.input))


async def _slate(call: Call, thread_id: str, option: TrashOption) -> Slate:
    return Slate(call.scope, (await get_readable(call.scope, thread_id, option)).id)


@routes.get("/v1/threads/{id}/documents", needs="threads:read", envelope="documents")
async def list_slate_documents(call: Call, id: str, query: ContentsQuery) -> Page[SlateDocument]:
    """List a thread's slate documents by name, without their text."""
    return await page_of(await (await _slate(call, id, query)).documents(), lambda document: document.name, query)


@routes.get("/v1/threads/{id}/documents/{document_id}", needs="threads:read", envelope="document", streams=True)
async def get_slate_document(call: Call, id: str, document_id: str, query: VersionQuery) -> WholeDocument:
    """One version of a slate document, with its text."""
    return await (await _slate(call, id, query)).read(document_id, query.version)


@routes.get("/v1/threads/{id}/documents/{document_id}/versions", needs="threads:read", envelope="versions")
async def list_slate_versions(call: Call, id: str, document_id: str, query: ContentsQuery) -> Page[SlateDocument]:
    """List a slate document's versions, oldest first."""
    versions = await (await _slate(call, id, query)).versions(document_id)
    return await page_of(versions, lambda document: f"{document.version:08d}", query)
