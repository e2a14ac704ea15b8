"""The console and the API reference."""

from chalice.app import Response

from chalicelib.api.access import STATIC
from chalicelib.api.call import Call
from chalicelib.api.pages import MEDIA_TYPES, asset_reply, page_reply
from chalicelib.api.routing import Routes

routes = Routes(__name__, STATIC)

PAGE = {200: ("text/html",)}
ASSET = {200: tuple(MEDIA_TYPES.values()), 304: ()}


@routes.get("/", replies=PAGE)
async def get_console(call: Call) -> Response:
    """The console."""
    return page_reply(call, "Skerry", "app.js", ["base", "shell", "chat", "manage"])


@routes.get("/reference", replies=PAGE)
async def get_reference(call: Call) -> Response:
    """The API reference, drawn from the OpenAPI document."""
    return page_reply(call, "Skerry API reference", "reference.js", ["base", "reference"])


@routes.get("/console/{first}", replies=ASSET)
async def get_file(call: Call, first: str) -> Response:
    """One of the console's files."""
    return asset_reply(call, first)


@routes.get("/console/{first}/{second}", replies=ASSET)
async def get_file_in_folder(call: Call, first: str, second: str) -> Response:
    """One of the console's files."""
    return asset_reply(call, f"{first}/{second}")
