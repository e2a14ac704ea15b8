"""Messaging adapters."""

from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.automation.chat.adapters import patched_adapter, stored_adapter, with_connection
from chalicelib.automation.triggers import new_secret
from chalicelib.resources.adapters import ADAPTERS, Adapter, AdapterFields, NewAdapter
from chalicelib.resources.base import CamelModel
from chalicelib.resources.paging import Page, Paging
from chalicelib.resources.patch import Patch

routes = Routes(__name__)


class CreatedAdapter(CamelModel):
    adapter: Adapter
    events_url: str
    signing_secret: str | None = Field(None, description="Made for an `http` adapter with none. Shown only now.")


@routes.get("/v1/messaging-adapters", needs="config:read", envelope="adapters")
async def list_adapters(call: Call, query: Paging) -> Page[Adapter]:
    """List messaging adapters."""
    page = await ADAPTERS.page(call.scope, query)
    return Page([with_connection(call.platform, adapter) for adapter in page.items], page.next_cursor)


@routes.post("/v1/messaging-adapters", needs="config:write", status=201)
async def create_adapter(call: Call, body: NewAdapter) -> CreatedAdapter:
    """Add a Slack app, a Discord application or a bridge."""
    made = new_secret() if body.type == "http" and not body.signing_secret else None
    body.signing_secret = body.signing_secret or made
    adapter = await ADAPTERS.create(call.scope, stored_adapter(call.scope, body.id, body))
    adapter = with_connection(call.platform, adapter)
    call.reply_headers["ETag"] = adapter.etag
    return CreatedAdapter(adapter=adapter, events_url=call.base_url + adapter.events_path, signing_secret=made)


@routes.get("/v1/messaging-adapters/{id}", needs="config:read", envelope="adapter")
async def get_adapter(call: Call, id: str) -> Adapter:
    """One messaging adapter."""
    return with_connection(call.platform, await ADAPTERS.get(call.scope, id))


@routes.patch("/v1/messaging-adapters/{id}", needs="config:write", envelope="adapter")
async def patch_adapter(call: Call, id: str, body: Patch[AdapterFields]) -> Adapter:
    """Change a messaging adapter."""
    adapter = await ADAPTERS.update(call.scope, id, lambda old: patched_adapter(call.scope, old, body), call.if_match)
    return with_connection(call.platform, adapter)


@routes.delete("/v1/messaging-adapters/{id}", needs="config:write")
async def delete_adapter(call: Call, id: str) -> None:
    """Delete a messaging adapter. Its triggers stay."""
    await ADAPTERS.delete(call.scope, id, call.if_match)
