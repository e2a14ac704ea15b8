"""A public assistant's chat page, and the script that puts it on a site."""

from chalice.app import Response

from chalicelib.api.call import Call
from chalicelib.api.pages import asset_reply, page_reply
from chalicelib.api.routing import Routes
from chalicelib.api.visitor_access import STRANGER, published_for

routes = Routes(__name__, STRANGER)


@routes.get("/v1/public/{id}/chat", needs="public", replies={200: ("text/html",)})
async def get_chat_page(call: Call, id: str) -> Response:
    """A public assistant's chat page. Only its allowedOrigins may frame it."""
    _, agent, assistant = await published_for(call)
    return page_reply(call, agent.name, "visitor.js", ["base", "talk"], framed_by=assistant.allowed_origins)


@routes.get("/v1/public/{id}/embed.js", needs="public", replies={200: ("text/javascript",), 304: ()})
async def get_embed_script(call: Call, id: str) -> Response:
    """A script that adds a button to a site, which opens the chat page."""
    return asset_reply(call, "embed.js")
