"""The console and the API reference."""

from chalice.app import Response

from chalicelib.api.access import STATIC
from chalicelib.api.call import Call
from chalicelib.api.pages import MEDIA_TYPES, asset_reply, page_reply
from chalicelib.api.routing import Routes

routes = Routes(__name__, STATIC)

PAGE = {200: ("text/html",)}
ASSET = {200: tuple(MEDIA_TYPES.values()), 304: ()}


async def _upload_folders(call: Call) -> list[str]:
    """Where presigned uploads go, if not to this server. Signing sends nothing, and the signature is dropped."""
    if call.platform.presigner is None:
        return []
    url = await call.platform.presigner.put_url("uploads/any", 1, 1)
    return [url.partition("?")[0].removesuffix("any")]


@routes.get("/", needs="public", replies=PAGE)
async def get_console(call: Call) -> Response:
    """The console."""
    styles = ["base", "shell", "talk", "chat", "manage"]
    return page_reply(call, "Skerry", "app.js", styles, reaches=await _upload_folders(call))


@routes.get("/reference", needs="public", replies=PAGE)
async def get_reference(call: Call) -> Response:
    """The API reference, drawn from the OpenAPI document."""
    return page_reply(call, "Skerry API reference", "reference.js", ["base", "reference"])


@routes.get("/console/{first}", needs="public", replies=ASSET)
async def get_file(call: Call, first: str) -> Response:
    """One of the console's files."""
    return asset_reply(call, first)


@routes.get("/console/{first}/{second}", needs="public", replies=ASSET)
async def get_file_in_folder(call: Call, first: str, second: str) -> Response:
    """One of the console's files."""
    return asset_reply(call, f"{first}/{second}")
