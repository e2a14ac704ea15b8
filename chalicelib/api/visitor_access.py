"""Who may call the routes under /public, and from which web pages."""

from chalicelib.api.access import Access, bearer_token, spend
from chalicelib.api.call import Call
from chalicelib.api.cors import admit_origin
from chalicelib.api.user_access import track_user
from chalicelib.assistant.publishing import Published, find_published
from chalicelib.assistant.visitors import Visitor
from chalicelib.platform.errors import Forbidden, NotFound
from chalicelib.resources.principal import Permission, Principal
from chalicelib.resources.scope import Scope

BODY_BYTES = 32 * 1024
REQUESTS_FACTOR = 3
"""Every request under /public, refused ones included, counts against this many times the limit on reads."""


async def published_for(call: Call) -> Published:
    return await find_published(call.platform, call.params["id"])


async def visitor_for(call: Call) -> Visitor:
    return Visitor.of_token(await published_for(call), bearer_token(call))


async def admit_anyone(call: Call) -> Published:
    """The CORS headers come first, so that a page can read the errors too."""
    per_minute = call.platform.settings.reads_per_minute * REQUESTS_FACTOR
    call.reply_headers["Vary"] = "Origin"
    try:
        published = await published_for(call)
        admit_origin(call, published.assistant.allowed_origins, "the assistant's allowedOrigins")
    except (NotFound, Forbidden):
        await spend(call, "visitor requests", per_minute)
        raise
    if call.request.method != "OPTIONS":  # a browser would hide the 429 of a preflight request
        await spend(call, "visitor requests", per_minute)
    return published


async def _admit_stranger(call: Call, needs: Permission) -> None:
    await admit_anyone(call)


async def _admit_visitor(call: Call, needs: Permission) -> Scope:
    visitor = Visitor.of_token(await admit_anyone(call), bearer_token(call))
    await visitor.record()
    return await track_user(call, visitor.scope, needs)


STRANGER = Access(_admit_stranger, body_bytes=BODY_BYTES)
VISITOR = Access(_admit_visitor, {"visitor": Principal(kind="visitor")}, BODY_BYTES)
