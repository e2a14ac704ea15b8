"""Connectors, and the OAuth flows that make them and that sign in to MCP servers."""

from html import escape

from chalice.app import Response
from pydantic import Field

from chalicelib.api.access import ANYONE
from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.platform.errors import SkerryError
from chalicelib.resources.base import CamelModel
from chalicelib.resources.connections import CONNECTIONS, Connection, ScopeName
from chalicelib.resources.mcp_servers import MCP_SERVERS
from chalicelib.resources.paging import Page, Paging, page_of
from chalicelib.tools.connectors import flow
from chalicelib.tools.connectors.tokens import Health, check_health
from chalicelib.tools.connectors.vendors import VENDORS, is_registered
from chalicelib.tools.mcp.loading import load_sdk
from chalicelib.tools.mcp.sign_in import SignInOptions

routes = Routes(__name__)

PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{title}</title>
<body style="font: 1.1rem/1.5 system-ui; max-width: 34rem; margin: 20vh auto; padding: 1rem">
<h1>{title}</h1><p>{text}</p></body></html>"""
PAGE_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}


class CatalogEntry(CamelModel):
    id: str
    name: str
    category: str
    default_scopes: list[str]
    configured: bool = Field(description="Whether this server has an OAuth app for it.")


class SignIn(CamelModel):
    scopes: list[ScopeName] | None = Field(None, max_length=50, description="In place of the default scopes.")


@routes.get("/v1/connectors/catalog", needs="config:read", envelope="catalog")
async def list_catalog(call: Call, query: Paging) -> Page[CatalogEntry]:
    """List the services that can be connected."""
    entries = [
        CatalogEntry(
            id=vendor.id,
            name=vendor.name,
            category=vendor.category,
            default_scopes=[*vendor.identity_scopes, *vendor.scopes],
            configured=is_registered(call.platform, vendor),
        )
        for vendor in VENDORS
    ]
    return await page_of(entries, lambda entry: entry.id, query)


@routes.get("/v1/connectors", needs="config:read", envelope="connectors")
async def list_connectors(call: Call, query: Paging) -> Page[Connection]:
    """List the connected accounts."""
    return await CONNECTIONS.page(call.scope, query)


@routes.get("/v1/connectors/{id}", needs="config:read", envelope="connector")
async def get_connector(call: Call, id: str) -> Connection:
    """One connected account."""
    return await CONNECTIONS.get(call.scope, id)


@routes.post("/v1/connectors/{id}/test", needs="config:write", envelope="health", streams=True)
async def check_connector(call: Call, id: str) -> Health:
    """Try the connection at its provider, refreshing its token if that is due."""
    return await check_health(call.scope, id)


@routes.delete("/v1/connectors/{id}", needs="config:write")
async def delete_connector(call: Call, id: str) -> None:
    """Forget a connection and its tokens."""
    await CONNECTIONS.delete(call.scope, id, call.if_match)


@routes.post("/auth/{id}/start", needs="config:write")
async def start_sign_in(call: Call, id: str, body: SignIn) -> flow.Started:
    """Begin to connect an account at the provider with this id."""
    return await flow.start(call.scope, id, call.base_url, body.scopes)


@routes.get("/auth/{id}/callback", needs="public", access=ANYONE, replies={200: ("text/html",), 400: ("text/html",)})
async def finish_sign_in(call: Call, id: str, query: flow.Outcome) -> Response:
    """Where the provider sends the browser back."""
    try:
        connection = await flow.finish(call.platform, id, query)
    except SkerryError as error:
        return _page("Not connected", str(error), 400)
    who = connection.email or connection.account or "The account"
    return _page("Connected", f"{who} is connected to Skerry. You can close this page.", 200)


@routes.post("/v1/mcp-servers/{id}/sign-in", needs="config:write", streams=True)
async def start_mcp_sign_in(call: Call, id: str, body: SignInOptions) -> flow.Started:
    """Begin to sign in to a remote MCP server, with the OAuth that it names itself."""
    server = await MCP_SERVERS.get(call.scope, id)
    await load_sdk()
    from chalicelib.tools.mcp import oauth

    return await oauth.start(call.scope, server, call.base_url, body)


@routes.get(
    "/auth/mcp/{id}/callback", needs="public", access=ANYONE, replies={200: ("text/html",), 400: ("text/html",)}
)
async def finish_mcp_sign_in(call: Call, id: str, query: flow.Outcome) -> Response:
    """Where an MCP server's authorization server sends the browser back. The id stands for that issuer."""
    await load_sdk()
    from chalicelib.tools.mcp import oauth

    try:
        server = await oauth.finish(call.platform, id, query)
    except SkerryError as error:
        return _page("Not signed in", str(error), 400)
    return _page("Signed in", f"Skerry can now use {server.name}. You can close this page.", 200)


@routes.delete("/v1/mcp-servers/{id}/sign-in", needs="config:write")
async def sign_out_of_mcp_server(call: Call, id: str) -> None:
    """Drop an MCP server's tokens, and ask their issuer to revoke them."""
    await load_sdk()
    from chalicelib.tools.mcp import oauth

    await oauth.sign_out(call.scope, id)
    await call.runtime.mcp.stop(call.scope, id)


def _page(title: str, text: str, status: int) -> Response:
    return Response(PAGE.format(title=title, text=escape(text)).encode(), {**PAGE_HEADERS}, status)
