"""The `search_tools` tool: web search through SearXNG or Brave."""

import html

from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field, JsonValue, SecretStr

from chalicelib.platform.ports import Platform
from chalicelib.platform.settings import read_variables
from chalicelib.resources.base import CamelModel
from chalicelib.tools.decorator import tool
from chalicelib.tools.services import Endpoint, call_service, read_reply
from chalicelib.tools.tool import ToolContext, ToolError


class SearchSettings(BaseModel):
    model_config = ConfigDict(defer_build=True)

    searxng_url: Endpoint | None = None
    brave_api_key: SecretStr | None = None
    brave_base_url: Endpoint = "https://api.search.brave.com"


class Search(CamelModel):
    query: str = Field(min_length=1, max_length=400)
    limit: int = Field(8, ge=1, le=20, description="The most results.")


class Hit(CamelModel):
    title: str | None = None
    url: str | None = None
    snippet: str | None = Field(None, validation_alias=AliasChoices("content", "description"))
    published: str | None = Field(None, validation_alias=AliasChoices("publishedDate", "page_age"))


class _SearxngReply(CamelModel):
    results: list[Hit]
    unresponsive_engines: list[list[str]] = Field(default_factory=list)


class _BraveReply(CamelModel):
    type: str
    results: list[Hit] = Field(default_factory=list, validation_alias=AliasPath("web", "results"))


def has_search_service(platform: Platform) -> bool:
    return any(map(platform.settings.environ.get, ("SKERRY_SEARXNG_URL", "SKERRY_BRAVE_API_KEY", "BRAVE_API_KEY")))


async def _searxng(platform: Platform, url: str, given: Search) -> list[Hit]:
    endpoint = f"{url.removesuffix('/search')}/search"
    reply = await call_service(platform, "SearXNG", "GET", endpoint, params={"q": given.query, "format": "json"})
    if not reply.is_success:
        hint = " Its settings.yml must list json under search.formats." if reply.status_code == 403 else ""
        raise ToolError(f"SearXNG answered {reply.status_code}.{hint}")
    found = read_reply(_SearxngReply, "SearXNG", reply)
    if found.unresponsive_engines and not found.results:  # it answers 200 even when every engine failed
        failures = "; ".join(": ".join(failure) for failure in found.unresponsive_engines)
        raise ToolError(f"SearXNG has no results, perhaps only because engines failed ({failures}).")
    return found.results


async def _brave(platform: Platform, url: str, key: SecretStr, given: Search) -> list[Hit]:
    reply = await call_service(
        platform,
        "Brave Search",
        "GET",
        f"{url}/res/v1/web/search",
        params={"q": given.query, "count": given.limit, "text_decorations": "false"},
        headers={"X-Subscription-Token": key.get_secret_value()},
    )
    if not reply.is_success:
        hint = " Check SKERRY_BRAVE_API_KEY." if reply.status_code in (401, 403, 422) else ""
        raise ToolError(f"Brave Search answered {reply.status_code} {reply.reason_phrase[:50]}.{hint}")
    hits = read_reply(_BraveReply, "Brave Search", reply).results
    return [hit.model_copy(update={"snippet": html.unescape(hit.snippet or "")}) for hit in hits]


@tool(name="search_tools", display_name="Web search", category="web", repeatable=True, input_model=Search)
async def web_search(context: ToolContext, given: Search) -> JsonValue:
    """Searches the web, and gives each result's title, URL and snippet."""
    platform = context.scope.platform
    environ = platform.settings.environ
    key = environ.get("SKERRY_BRAVE_API_KEY") or environ.get("BRAVE_API_KEY", "")
    settings = read_variables(SearchSettings, {**environ, "SKERRY_BRAVE_API_KEY": key})
    if settings.searxng_url:
        hits = await _searxng(platform, settings.searxng_url, given)
    elif settings.brave_api_key:
        hits = await _brave(platform, settings.brave_base_url, settings.brave_api_key, given)
    else:
        raise ToolError(
            "Web search is not configured on this server. The operator can set SKERRY_SEARXNG_URL or BRAVE_API_KEY.",
            code="search_not_configured",
        )
    results: list[JsonValue] = [hit.to_json() for hit in hits if hit.url]
    return {"results": results[: given.limit]}
