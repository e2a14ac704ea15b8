"""CORS, for the pages that hold a user's or a visitor's token."""

from collections.abc import Collection

from chalicelib.api.call import Call
from chalicelib.platform.errors import Forbidden
from chalicelib.resources.origins import ANY_ORIGIN, is_kept, origin_of
from chalicelib.resources.profiles import PROFILES
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import DEFAULT_PROFILE_ID


def admit_origin(call: Call, listed: Collection[str], setting: str) -> None:
    """Refuses a page that is neither listed nor the server's own, and lets any other read the reply."""
    call.reply_headers["Vary"] = "Origin"
    if not (origin := call.header("origin")):
        return
    own = [call.base_url, *(f"{scheme}://{call.header('host')}" for scheme in ("http", "https"))]
    if ANY_ORIGIN not in listed and origin not in map(origin_of, [*listed, *own]):
        raise Forbidden(f"This page's origin is not in {setting}.", code="origin_not_allowed")
    _let_read(call, origin)


def _let_read(call: Call, origin: str) -> None:
    call.reply_headers |= {
        "Vary": "Origin",
        "Access-Control-Allow-Origin": origin,
        "Access-Control-Expose-Headers": "Retry-After, *",
    }


async def let_known_page_read(call: Call) -> bool:
    """For a request with no good token, from a page that some user's token may be for."""
    if not (origin := call.header("origin")):
        return False
    if not await is_kept(call.platform.table, origin):
        profiles = await PROFILES.all(Scope(call.platform, DEFAULT_PROFILE_ID))
        if not any({origin, ANY_ORIGIN} & {*(each.jwt.origins or ())} for each in profiles if each.jwt):
            return False
    _let_read(call, origin)
    return True


async def allow_preflight(call: Call) -> bool:
    """A preflight request has no token. The request that follows it is held to the origins of its own."""
    if not (call.header("access-control-request-method") and await let_known_page_read(call)):
        return False
    call.reply_headers |= {
        "Access-Control-Allow-Methods": "GET, POST, PUT, PATCH, DELETE",
        # Client libraries add headers of their own.
        "Access-Control-Allow-Headers": call.header("access-control-request-headers") or "Authorization, Content-Type",
        "Access-Control-Max-Age": "600",
    }
    return True
