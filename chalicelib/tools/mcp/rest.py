"""A plain HTTP API as a server: each operation of its OpenAPI document is a tool."""

import asyncio
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import urljoin

from pydantic import JsonValue
from pydantic_core import from_json

from chalicelib.knowledge.formats.media_types import essence
from chalicelib.platform.egress import cause_of, check_url, egress
from chalicelib.platform.errors import Unavailable
from chalicelib.platform.ports import Platform
from chalicelib.resources.base import JsonObject
from chalicelib.resources.mcp_servers import McpFields
from chalicelib.tools.mcp.endpoint import Endpoint
from chalicelib.tools.mcp.saving import origin
from chalicelib.tools.mcp.tools import ListedTool, attach
from chalicelib.tools.openapi import MAX_DOCUMENT_BYTES, ApiDocument, read_openapi
from chalicelib.tools.openapi_request import build_request
from chalicelib.tools.tool import ToolContext, ToolError

TEXT_TYPES = re.compile(r"^$|^text/|json|xml|yaml|javascript|urlencoded")


async def list_operations(platform: Platform, fields: McpFields, endpoint: Endpoint) -> list[ListedTool]:
    if fields.spec_file:
        source = await asyncio.to_thread(_read_file, fields.spec_file)
    else:
        source = await _fetch(platform, endpoint)
    document = await asyncio.to_thread(_read_document, source)
    base_url = endpoint.url or urljoin("" if fields.spec_file else fields.spec_path or "", document.server_url or "/")
    check_url(base_url, "url")
    tools = []
    for whole in document.operations:
        asked = [
            each for each in whole.parameters if each.location != "header" or each.name.lower() not in endpoint.headers
        ]
        operation = whole.model_copy(update={"parameters": asked})
        listed = ListedTool(
            name=operation.id,
            title=operation.summary or None,
            description=f"{operation.method} {operation.path}. {operation.summary} {operation.description}".strip(),
            input_schema=operation.input_schema,
            reads_only=operation.reads_only,
            destroys=operation.method == "DELETE",
            operation=operation,
            base_url=base_url,
        )
        tools.append(listed)
    return tools


@lru_cache(maxsize=4)
def _read_document(source: bytes) -> ApiDocument:
    """A large document takes seconds. It is read once, even if the run that began it has stopped waiting."""
    return read_openapi(source)


def _read_file(name: str) -> bytes:
    path = Path(name).expanduser()
    try:
        if not path.is_file():  # a pipe or a device would never end
            raise Unavailable(f"specPath: there is no file {name!r}.")
        with path.open("rb") as file:
            return file.read(MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        raise Unavailable(f"specPath: {name!r} cannot be read: {error.strerror}.") from None


async def _fetch(platform: Platform, endpoint: Endpoint) -> bytes:
    import httpx2

    async def authorise(request: httpx2.Request) -> None:
        """Runs on each hop, as httpx would carry custom headers along a redirect to another origin."""
        for name in endpoint.headers:
            request.headers.pop(name, None)
        if origin(str(request.url)) == origin(endpoint.url):
            request.headers.update(endpoint.headers)

    hooks = {"request": [authorise]}
    try:
        async with egress(platform, chosen_by="operator", max_bytes=MAX_DOCUMENT_BYTES, event_hooks=hooks) as http:
            response = await http.get(endpoint.spec_path or "", follow_redirects=True)
    except httpx2.HTTPError as error:
        raise Unavailable(f"specPath could not be fetched: {cause_of(error)}.") from None
    if not response.is_success:
        raise Unavailable(f"specPath could not be fetched: it answered HTTP {response.status_code}.")
    return response.content


async def call_operation(
    context: ToolContext, endpoint: Endpoint, listed: ListedTool, arguments: JsonObject
) -> JsonValue:
    import httpx2

    assert listed.operation
    try:
        async with egress(context.scope.platform, chosen_by="operator", headers=endpoint.headers, timeout=None) as http:
            response = await http.send(
                build_request(http, endpoint.url or listed.base_url, listed.operation, arguments)
            )
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        unsent = listed.reads_only or isinstance(error, httpx2.ConnectError | httpx2.InvalidURL)
        doubt = "" if unsent else " It may have taken effect."
        raise ToolError(f"The request failed: {cause_of(error)}.{doubt}", in_doubt=not unsent) from None
    if not response.is_success:
        raise ToolError(f"The API answered HTTP {response.status_code}: {endpoint.hide_all(response.text)}")
    kind = essence(response.headers.get("content-type", ""))
    if "officedocument" in kind or not TEXT_TYPES.search(kind):
        return {"status": response.status_code, "body": await attach(context, listed.name, response.content, kind)}
    body: JsonValue = response.text
    if "json" in kind:
        with suppress(ValueError):
            body = from_json(response.content, allow_inf_nan=False)
    return {"status": response.status_code, "body": endpoint.hide(body)}
