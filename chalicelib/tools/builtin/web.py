"""The `web_browsing` tool."""

from __future__ import annotations

import asyncio
import codecs
from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic import Field, JsonValue

from chalicelib.knowledge.extraction.files import extract
from chalicelib.knowledge.formats.media_types import essence
from chalicelib.platform.egress import MAX_URL_LENGTH, cause_of, egress
from chalicelib.platform.ports import Platform
from chalicelib.providers.gate import ModelGate
from chalicelib.tools.decorator import tool
from chalicelib.tools.tool import ToolContext, ToolError
from chalicelib.tools.windows import WindowInput, window

if TYPE_CHECKING:
    import httpx2

MAX_BYTES = 20 * 2**20
FETCH_SECONDS = 30
HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Skerry)", "Accept": "text/html, text/*;q=0.9, */*;q=0.8"}

READ_AS = {"iso8859-1": "cp1252", "ascii": "cp1252", "punycode": "utf-8", "idna": "utf-8"}
"""The first two as browsers do. The others are no charsets, and Python takes quadratic time over them."""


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


def _in_utf8(reply: httpx2.Response, media_type: str) -> bytes:
    """Unlike a file, a page says what its charset is, in a header or a meta tag."""
    from bs4.dammit import EncodingDetector

    if media_type.startswith("text/") or media_type.endswith("xml"):
        declared = reply.charset_encoding or EncodingDetector.find_declared_encoding(
            reply.content[:2048], is_html="html" in media_type
        )
        with suppress(LookupError, ValueError):
            charset = codecs.lookup(declared or "").name
            return reply.content.decode(READ_AS.get(charset, charset), "replace").encode()
    return reply.content


@tool(display_name="Web browsing", category="web", repeatable=True, timeout_seconds=120, input_model=Visit)
async def web_browsing(context: ToolContext, given: Visit) -> JsonValue:
    """Reads a web page or a PDF as Markdown. It runs no JavaScript. Use offset to read on in a long page."""
    reply = await _fetch(context.scope.platform, given.url.strip())
    media_type = essence(reply.headers.get("content-type", ""))
    data = await asyncio.to_thread(_in_utf8, reply, media_type)
    # A path such as /wiki/Node.js names no file, so it counts only when the site gives no type.
    name = reply.url.path.rpartition("/")[2] if media_type in ("", "application/octet-stream") else ""
    page = await extract(ModelGate(context.models, context.scope), data, media_type, name, base_url=str(reply.url))
    if not page.text:
        raise ToolError(f"The page was fetched, but it gives no text. {page.error}")
    shown = {"url": str(reply.url), **window(page.text, given.offset, given.length)}
    return {**shown, "warning": page.error} if page.error else shown
