"""The MCP specification's OAuth. The SDK takes each step, and what lies between two steps is stored, encrypted."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urlencode, urlsplit

from mcp.client.oauth import (
    AuthorizationRequiredError,
    BearerAuth,
    OAuthError,
    OAuthSteps,
    PendingAuthorization,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StepContext,
    Tokens,
    issuer_hash,
)

from chalicelib.platform.addresses import reach
from chalicelib.platform.egress import ChosenBy, Guard, egress
from chalicelib.platform.errors import Conflict, Invalid, SkerryError
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import Put, until_settled, version_of
from chalicelib.resources.base import CamelModel, now
from chalicelib.resources.connections import StoredConnection
from chalicelib.resources.mcp_servers import MCP_SERVERS, MCP_SIGN_INS, StoredMcpServer
from chalicelib.resources.scope import Scope
from chalicelib.tools.connectors.flow import LIFETIME, Outcome, Started, pending_key, take_pending
from chalicelib.tools.connectors.oauth import Grant, Revoked
from chalicelib.tools.mcp.sign_in import SignIn, SignInOptions, can_sign_in, drop_tokens, keeps_sign_in
from chalicelib.tools.services import TIMEOUT_SECONDS
from chalicelib.tools.tool import ToolError

log = logging.getLogger(__name__)

STEPS = OAuthSteps()
LONGEST_LIFETIME = 10**9


class Pending(CamelModel):
    profile_id: str
    server: StoredMcpServer
    """As it was when the sign-in began."""
    sealed_authorization: str


class Issuance(CamelModel):
    """What the SDK needs, besides the refresh token, to refresh or revoke tokens."""

    server_url: str
    blank_tokens: str

    def with_tokens(self, **tokens: str | None) -> Tokens:
        return Tokens.model_validate_json(self.blank_tokens).model_copy(update=tokens)


async def _who_chooses(server_url: str) -> ChosenBy:
    """The MCP server names the other addresses, so one on the internet may name only public ones."""
    url = urlsplit(server_url)
    with suppress(OSError, ValueError):
        addresses = await Guard("operator").addresses(url.hostname or "", url.port or 443)
        if all(reach(address) == "private" for address in addresses):
            return "operator"
    return "model"


@asynccontextmanager
async def _steps_at(platform: Platform, server_url: str) -> AsyncIterator[StepContext]:
    """Gives the SDK its way out through the guard, limits its time, and turns its errors into ours."""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            http = partial(egress, platform, chosen_by=await _who_chooses(server_url))
            yield StepContext(server_url=server_url, client_name="Skerry", http_client_factory=http)
    except TimeoutError:
        raise ToolError("The MCP server's sign-in service did not answer in time.", code="sign_in_failed") from None
    except PreRegistrationRequiredError as error:
        raise ToolError(
            f"{error.issuer[:200]} does not let apps register themselves. Register one there with the redirect URI "
            f"{error.redirect_uri}, and give its clientId and clientSecret.",
            code="client_id_needed",
        ) from None
    except OAuthError as error:
        cause = str(error).partition(". ")[0]  # the rest is advice about the SDK's own settings
        if isinstance(error, AuthorizationRequiredError):
            raise Revoked(f"{cause}.") from None
        advice = " Signing in needs HTTPS or a loopback address." * (error.reason == "insecure_server_url")
        raise ToolError(f"The sign-in failed. {cause}.{advice}", code="sign_in_failed") from None


async def start(scope: Scope, server: StoredMcpServer, base_url: str, options: SignInOptions) -> Started:
    vault = scope.platform.vault
    if not can_sign_in(server.opened(vault)):
        raise Invalid("Only a remote MCP server with no token, connector or Authorization header can be signed in to.")
    if options.client_secret and not options.client_id:
        raise Invalid.field("clientId", "give it with clientSecret")
    # Each issuer has a redirect URI of its own, so that one's code is never taken to another (RFC 9700, 4.4.2.2).
    settings = ServerSettings(redirect_uri=f"{base_url}/auth/mcp/{{issuer_hash}}/callback", scopes=options.scopes)
    async with _steps_at(scope.platform, server.url or "") as plain:
        context = replace(plain, settings=settings)
        discovery = await STEPS.discover(context)
        issuer, scopes = discovery.authorization_server.issuer, await STEPS.select_scopes(context, discovery)
        if options.client_id:
            client = RegisteredClient(issuer=issuer, client_id=options.client_id, client_secret=options.client_secret)
        else:
            client = await STEPS.get_client(context, discovery, scopes)
        authorization = await STEPS.start_authorization(context, discovery, client, scopes)
    sealed, expires_at = vault.seal(authorization.model_dump_json()), now() + LIFETIME
    pending = Pending(profile_id=scope.profile_id, server=server, sealed_authorization=sealed)
    key = pending_key(f"mcp/{issuer_hash(issuer)}", authorization.state)
    await scope.table.transact(Put(key, pending.encode(), expires_at=expires_at.timestamp()))
    return Started(authorization_url=authorization.url, redirect_uri=authorization.redirect_uri, expires_at=expires_at)


async def finish(platform: Platform, issuer_id: str, outcome: Outcome) -> StoredMcpServer:
    vault, pending = platform.vault, await take_pending(platform, f"mcp/{issuer_id}", outcome.state, Pending)
    scope, began, url = Scope(platform, pending.profile_id), pending.server, pending.server.url or ""
    authorization = PendingAuthorization.model_validate_json(vault.open(pending.sealed_authorization))
    callback_url = f"{authorization.redirect_uri}?{urlencode(outcome.to_json())}"
    async with _steps_at(platform, url) as context:
        tokens = await STEPS.finish_authorization(context, authorization, callback_url)
    blank = tokens.model_copy(update={"access_token": "none", "refresh_token": None, "extra": {}})
    connection = StoredConnection(id=began.id, provider="mcp", scopes=[], sealed_access_token="")
    connection.sealed_issuance = vault.seal(
        Issuance(server_url=url, blank_tokens=blank.model_dump_json()).model_dump_json()
    )
    connection = _grant(tokens).applied_to(platform, connection)

    async def save() -> StoredMcpServer:
        server, batch = await MCP_SERVERS.get(scope, began.id), scope.batch()
        if server.created_at != began.created_at or not keeps_sign_in(began.opened(vault), server.opened(vault)):
            raise Conflict("The MCP server was changed during the sign-in. Start it again.")
        connection.version = version_of(await scope.table.get(MCP_SIGN_INS.key(scope, server.id)))
        MCP_SIGN_INS.stage(batch, scope, connection)
        signed_in = MCP_SERVERS.stage(batch, scope, server.model_copy(update={"signed_in_at": now()}))
        await batch.commit()
        return signed_in

    return await until_settled(save)


def _grant(tokens: Tokens) -> Grant:
    seconds = tokens.expires_at and min(max(math.floor(tokens.expires_at - time.time()), 1), LONGEST_LIFETIME)
    return Grant(
        access_token=tokens.access_token,
        refresh_token=tokens.refresh_token,
        expires_in=int(seconds) if seconds else None,
        scope=" ".join(tokens.scopes),
    )


def _issuance(platform: Platform, connection: StoredConnection) -> Issuance:
    return Issuance.model_validate_json(platform.vault.open(connection.sealed_issuance or ""))


async def refresh(platform: Platform, connection: StoredConnection, refresh_token: str) -> Grant:
    issuance = _issuance(platform, connection)
    async with _steps_at(platform, issuance.server_url) as context:
        return _grant(await STEPS.refresh(context, issuance.with_tokens(refresh_token=refresh_token)))


async def sign_out(scope: Scope, server_id: str) -> None:
    """Drops the tokens, and then asks their issuer to revoke them, which need not succeed."""

    async def drop() -> StoredConnection | None:
        server, batch = await MCP_SERVERS.get(scope, server_id), scope.batch()
        if not server.signed_in_at:
            return None
        await drop_tokens(batch, scope, server_id)
        dropped = await MCP_SIGN_INS.find(scope, server_id)
        MCP_SERVERS.stage(batch, scope, server.model_copy(update={"signed_in_at": None}))
        await batch.commit()
        return dropped

    if connection := await until_settled(drop):
        try:
            await _revoke(scope.platform, connection)
        except SkerryError as error:
            log.warning("The tokens of the MCP server %r were dropped, but not revoked. %s", server_id, error)


async def _revoke(platform: Platform, connection: StoredConnection) -> None:
    issuance, sealed = _issuance(platform, connection), connection.sealed_refresh_token
    tokens = issuance.with_tokens(
        access_token=platform.vault.open(connection.sealed_access_token),
        refresh_token=sealed and platform.vault.open(sealed),
    )
    async with _steps_at(platform, issuance.server_url) as context:
        await STEPS.revoke(context, tokens)


def bearer_auth(sign_in: SignIn) -> BearerAuth:
    """Sends the current token with each request. One that gets a 401 did nothing, and goes again with a new token."""

    async def token(rejected: str | None = None) -> str:
        try:
            return await sign_in.token(rejected)
        except SkerryError as error:  # the SDK keeps the words of its own errors only
            raise OAuthError(str(error)) from None

    return BearerAuth(token, on_unauthorized=token)


def explain_refusal(error: OAuthError) -> str:
    if not (isinstance(error, AuthorizationRequiredError) and error.challenge):
        return str(error).removesuffix(".")
    if error.challenge.insufficient_scope:
        return f"it needs more scopes ({' '.join(error.challenge.scopes)[:300]}); sign in again and ask for them too"
    return "it rejects the access token; sign in again"
