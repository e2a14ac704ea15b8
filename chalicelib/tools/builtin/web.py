"""The `web_browsing` tool."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from pydantic import Field, JsonValue

from chalicelib.knowledge.extraction.files import extract
from chalicelib.knowledge.formats.media_types import essence
from chalicelib.platform.egress import MAX_URL_LENGTH, cause_of, egress
from chalicelib.platform.ports import Platform
from chalicelib.tools.decorator import tool
from chalicelib.tools.tool import ToolContext, ToolError
from chalicelib.tools.windows import WindowInput, window

if TYPE_CHECKING:
    import httpx2

MAX_BYTES = 20 * 2**20
FETCH_SECONDS = 30
HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Skerry)", "Accept": "text/html, text/*;q=0.9, */*;q=0.8"}


class Visit(WindowInput):
    url: str = Field(min_length=1, max_length=MAX_URL_LENGTH, description="A public http or https address.")


async def _fetch(platform: Platform, url: str) -> httpx2.Response:
    import httpx2

    try:
        async with (
            asyncio.timeout(FETCH_SECONDS),
            egress(platform, chosen_by="model", max_bytes=MAX_BYTES, headers=HEADERS, follow_redirects=True) as client,
        ):
            reply = await client.get(url if "://" in url else f"https://{url}")
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError, TimeoutError) as error:
        raise ToolError(f"The page cannot be fetched: {cause_of(error)}.") from None
    if not reply.is_success:
        raise ToolError(f"The site answered {reply.status_code} {reply.reason_phrase[:100]}.")
    return reply


@tool(display_name="Web browsing", category="web", repeatable=True, timeout_seconds=120, input_model=Visit)
async def web_browsing(context: ToolContext, given: Visit) -> JsonValue:
    """Reads a web page or a PDF as Markdown. It runs no JavaScript. Use offset to read on in a long page."""
    reply = await _fetch(context.scope.platform, given.url.strip())
    content_type = reply.headers.get("content-type", "")
    # A path such as /wiki/Node.js names no file, so it counts only when the site gives no type.
    name = reply.url.path.rpartition("/")[2] if essence(content_type) in ("", "application/octet-stream") else ""
    page = await extract(context.models, reply.content, content_type, name, base_url=str(reply.url))
    if not page.text:
        raise ToolError(f"The page was fetched, but it gives no text. {page.error}")
    shown = {"url": str(reply.url), **window(page.text, given.offset, given.length, context.anonymize)}
    return {**shown, "warning": page.error} if page.error else shown
