"""The web sites that a knowledge base follows."""

from contextlib import suppress

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.knowledge.index.state import IndexStore
from chalicelib.knowledge.sites.records import Source, SourceFields, SourceStore, sources_of
from chalicelib.knowledge.sites.sources import add_source, change_source, delete_source, request_sync, with_progress
from chalicelib.platform.errors import NotFound
from chalicelib.resources.knowledge import BASES
from chalicelib.resources.paging import Page, Paging
from chalicelib.resources.patch import Patch

routes = Routes(__name__)


@routes.get("/v1/knowledge/bases/{id}/sources", needs="config:read", envelope="sources")
async def list_sources(call: Call, id: str, query: Paging) -> Page[Source]:
    """List the sites that a base follows, oldest first."""
    await BASES.get(call.scope, id)
    page, sources = await sources_of(id).page(call.scope, query), []
    for source in page.items:
        with suppress(NotFound):  # it was deleted just now
            sources.append(await with_progress(IndexStore(call.scope, id), source))
    return Page(sources, page.next_cursor)


@routes.post("/v1/knowledge/bases/{id}/sources", needs="config:write", envelope="source", status=201)
async def create_source(call: Call, id: str, body: SourceFields) -> Source:
    """Follow a site or a sitemap. Its first sync starts at once."""
    base = IndexStore(call.scope, id)
    return await with_progress(base, await add_source(base, body))


@routes.get("/v1/knowledge/bases/{id}/sources/{source_id}", needs="config:read", envelope="source")
async def get_source(call: Call, id: str, source_id: str) -> Source:
    """One source, with the progress of its latest sync."""
    await BASES.get(call.scope, id)
    return await with_progress(IndexStore(call.scope, id), await sources_of(id).get(call.scope, source_id))


@routes.patch("/v1/knowledge/bases/{id}/sources/{source_id}", needs="config:write", envelope="source")
async def patch_source(call: Call, id: str, source_id: str, body: Patch[SourceFields]) -> Source:
    """Change a source. A change to anything but its schedule starts a new sync."""
    base = IndexStore(call.scope, id)
    return await with_progress(base, await change_source(SourceStore(base, source_id), body, call.if_match))


@routes.delete("/v1/knowledge/bases/{id}/sources/{source_id}", needs="config:write")
async def remove_source(call: Call, id: str, source_id: str) -> None:
    """Delete a source. A job then removes its pages from the base."""
    await delete_source(SourceStore(IndexStore(call.scope, id), source_id), call.if_match)


@routes.post("/v1/knowledge/bases/{id}/sources/{source_id}/sync", needs="config:write", envelope="source", status=202)
async def sync_source(call: Call, id: str, source_id: str) -> Source:
    """Sync a source now. If a sync is under way, no second one starts."""
    base = IndexStore(call.scope, id)
    return await with_progress(base, await request_sync(SourceStore(base, source_id)))
