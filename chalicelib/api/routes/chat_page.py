"""A public assistant's chat page, and the script that puts it on a site."""

from contextlib import suppress

from chalice.app import Response

from chalicelib.api.access import Access
from chalicelib.api.call import Call
from chalicelib.api.pages import asset_reply, page_reply
from chalicelib.api.routing import Routes
from chalicelib.api.visitor_access import STRANGER, admit_anyone, published_for
from chalicelib.assistant.checks import ORIGIN
from chalicelib.assistant.publishing import Published
from chalicelib.platform.errors import NotFound, RateLimited
from chalicelib.resources.alerts import ALERTS, Alert, raise_alert
from chalicelib.resources.origins import ANY_ORIGIN, origin_of
from chalicelib.resources.principal import Permission

routes = Routes(__name__, STRANGER)

OWN_COLOR = "#0f6b74"
"""The colour that `embed.js` is written with."""


async def _admit_in_handler(call: Call, needs: Permission) -> None:
    """A browser is refused with a page and not with JSON, so the handler admits the caller."""


async def _warn_of_unlisted_site(call: Call, published: Published) -> None:
    """Anyone can claim to be such a site, so an assistant has one alert for it, which is written once."""
    scope, agent, assistant = published
    site = "/".join((call.header("referer") or "").split("/")[:3])[:300]
    if call.header("sec-fetch-dest") != "iframe" or not ORIGIN.fullmatch(site):
        return
    if ANY_ORIGIN in assistant.allowed_origins or site in map(origin_of, assistant.allowed_origins):
        return
    if not await ALERTS.find(scope, alert_id := f"unlisted-site:{agent.id}"):
        message = f"{site} tried to show the chat of {agent.name}. If the site is yours, add it to the allowed origins."
        await raise_alert(scope, Alert(id=alert_id, type="site_not_allowed", message=message, agent_id=agent.id))


def _page(call: Call, published: Published | None) -> Response:
    """With no assistant the page only says so, and any site may frame it."""
    title, sites = (published.agent.name, published.assistant.allowed_origins) if published else ("Chat", [ANY_ORIGIN])
    return page_reply(call, title, "visitor.js", ["base", "talk"], framed_by=sites)


@routes.get("/v1/public/{id}/chat", needs="public", replies={200: ("text/html",)}, access=Access(_admit_in_handler))
async def get_chat_page(call: Call, id: str) -> Response:
    """A public assistant's chat page. Only its allowedOrigins may frame it."""
    try:
        published = await admit_anyone(call)
    except (NotFound, RateLimited) as error:
        if "text/html" not in (call.header("accept") or ""):
            raise
        reply = _page(call, None)
        with suppress(NotFound):
            reply = _page(call, await published_for(call))
        reply.status_code = error.status
        return reply
    await _warn_of_unlisted_site(call, published)
    return _page(call, published)


@routes.get("/v1/public/{id}/embed.js", needs="public", replies={200: ("text/javascript",), 304: ()})
async def get_embed_script(call: Call, id: str) -> Response:
    """A script that adds a button to a site, which opens the chat page."""
    color = (await published_for(call)).assistant.color
    return asset_reply(call, "embed.js", {OWN_COLOR: color or OWN_COLOR})
