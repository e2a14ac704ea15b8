"""Lists the tools of an MCP server, and calls one."""

import base64
import mimetypes
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import JsonValue
from pydantic_core import from_json, to_json

from chalicelib.resources.attachments import save_attachment
from chalicelib.resources.base import JsonObject
from chalicelib.tools.mcp.client import McpClient
from chalicelib.tools.openapi import Operation
from chalicelib.tools.tool import ToolContext, ToolError

if TYPE_CHECKING:
    from mcp_types import ContentBlock

    from chalicelib.tools.mcp.sdk import Session

MAX_PAGES = 100


@dataclass(frozen=True, kw_only=True)
class ListedTool:
    name: str
    title: str | None
    description: str
    input_schema: JsonObject
    reads_only: bool
    destroys: bool
    operation: Operation | None = None
    base_url: str = ""
    """With `operation`, for a tool from an OpenAPI document."""


async def list_tools(client: McpClient) -> list[ListedTool]:
    from mcp_types import ToolAnnotations

    async def every_page(session: "Session") -> list[ListedTool]:
        tools: list[ListedTool] = []
        cursor = None
        for _ in range(MAX_PAGES if session.client.server_capabilities.tools else 0):
            page = await session.client.list_tools(cursor=cursor)
            for tool in page.tools:
                hints, schema = tool.annotations or ToolAnnotations(), client.endpoint.hide(tool.input_schema)
                assert isinstance(schema, dict)
                listed = ListedTool(
                    name=tool.name,
                    title=tool.title or hints.title,
                    description=str(client.endpoint.hide(tool.description or tool.name)),
                    input_schema=schema,
                    reads_only=bool(hints.read_only_hint),
                    destroys=not hints.read_only_hint and bool(hints.destructive_hint),
                )
                tools.append(listed)
            if not (cursor := page.next_cursor):
                break
        return tools

    return await client.ask(every_page)


async def call_tool(client: McpClient, context: ToolContext, name: str, arguments: JsonObject) -> JsonValue:
    result = await client.ask(lambda session: session.client.call_tool(name, arguments))
    texts = [block.text for block in result.content if block.type == "text"]
    data = result.structured_content
    says_more = data is not None and not _repeats(texts, data)
    if result.is_error:
        lines = [*texts, to_json(client.endpoint.hide(data)).decode()] if says_more else texts
        raise ToolError(str(client.endpoint.hide("\n".join(lines) or "The tool failed, and gave no reason.")))
    shown: JsonObject = {"content": [await _block(context, name, block) for block in result.content]}
    if says_more or (data is not None and not context.run_id):
        shown["structuredContent"] = data
    return client.endpoint.hide(shown)


def _repeats(texts: list[str], data: JsonValue) -> bool:
    """Whether the text holds all of the structured result, which the model then need not read twice."""
    values = [_json_or_text(text) for text in texts]
    # The official SDK wraps a value that is no object in `result`, and gives each item of a list a block.
    bare = data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data
    return bool(texts) and (data in values or bare in (*texts, *values, texts, values) or data == {"content": texts[0]})


def _json_or_text(text: str) -> object:
    try:
        return from_json(text)
    except ValueError:
        return text


async def _block(context: ToolContext, name: str, block: "ContentBlock") -> JsonValue:
    from mcp_types import AudioContent, BlobResourceContents, EmbeddedResource, ImageContent

    match block:
        case ImageContent(data=data, mime_type=kind) | AudioContent(data=data, mime_type=kind):
            pass
        case EmbeddedResource(resource=BlobResourceContents(blob=data) as resource):
            kind = resource.mime_type or "application/octet-stream"
        case _:
            return block.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"meta", "annotations"})
    try:
        content = base64.b64decode(data)
    except ValueError:
        return {"type": "text", "text": "The tool returned a file that is not valid base64, so it was left out."}
    return await attach(context, name, content, kind)


async def attach(context: ToolContext, name: str, data: bytes, content_type: str) -> JsonObject:
    """Stores a tool's bytes as an attachment, and returns what the model is told of it."""
    attachment = await save_attachment(
        context.scope,
        thread_id=context.thread_id,
        data=context.secrets.hide_bytes(data),
        content_type=content_type,
        file_name=name + (mimetypes.guess_extension(content_type) or ""),
        type="tool_output",
    )
    return {
        "type": "attachment",
        "attachmentId": attachment.id,
        "fileName": attachment.file_name,
        "contentType": attachment.content_type,
        "size": attachment.size,
    }
