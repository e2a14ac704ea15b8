"""Keeps access tokens working, refreshed by one worker at a time across all processes, and checks their health."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

from chalicelib.platform.ports import Platform
from chalicelib.platform.table import ConditionFailed
from chalicelib.resources.base import CamelModel, now
from chalicelib.resources.connections import CONNECTIONS, StoredConnection
from chalicelib.resources.repository import Repository
from chalicelib.resources.scope import Scope
from chalicelib.tools.connectors.oauth import Grant, Revoked, TokenRejected, identify, request_grant
from chalicelib.tools.connectors.vendors import app_for
from chalicelib.tools.services import TIMEOUT_SECONDS
from chalicelib.tools.tool import ToolError

T = TypeVar("T")

CLAIM_SECONDS = TIMEOUT_SECONDS + 10


@dataclass(frozen=True)
class TokenKind:
    """What sets a connector's tokens apart from those of a sign-in to an MCP server."""

    connections: Repository[StoredConnection]
    refresh: Callable[[Platform, StoredConnection, str], Awaitable[Grant]]
    """Spends a refresh token, within `TIMEOUT_SECONDS`."""
    revoked: Callable[[StoredConnection], Revoked]
    early_seconds: float
    """A token is refreshed this long before it expires."""


async def _ask_vendor(platform: Platform, connection: StoredConnection, refresh_token: str) -> Grant:
    app = app_for(platform, connection.provider)
    return await request_grant(platform, app, grant_type="refresh_token", refresh_token=refresh_token)


def _revoked(connection: StoredConnection) -> Revoked:
    return Revoked(
        f"The connection to {connection.email or connection.account or connection.id} has expired or was revoked. "
        f"Its owner must connect it again, with POST /auth/{connection.provider}/start."
    )


CONNECTOR_TOKENS = TokenKind(CONNECTIONS, _ask_vendor, _revoked, early_seconds=60)


def is_expired(connection: StoredConnection, within: float = 0) -> bool:
    return connection.expires_at is not None and connection.expires_at.timestamp() <= time.time() + within


async def access_token(
    scope: Scope, connection_id: str, *, rejected: str | None = None, kind: TokenKind = CONNECTOR_TOKENS
) -> str:
    """Returns a working access token. Pass one that the vendor has just refused as `rejected`, to get another."""
    first_seen = None
    while True:
        connection = await kind.connections.get(scope, connection_id)
        if connection.status != "active":
            raise kind.revoked(connection)
        token = scope.platform.vault.open(connection.sealed_access_token)
        first_seen = first_seen or connection.sealed_access_token
        just_renewed = connection.sealed_access_token != first_seen
        early = kind.early_seconds if connection.sealed_refresh_token else 0
        if just_renewed or (token != rejected and not is_expired(connection, early)):
            return token
        if connection.refreshing_until > time.time():
            await asyncio.sleep(scope.platform.pace.poll_seconds)
            continue
        try:
            await _despite_cancel(_refresh(scope, kind, connection))
        except ToolError:
            if token == rejected or is_expired(connection):
                raise
            return token


async def with_token(scope: Scope, connection_id: str, use: Callable[[str], Awaitable[T]]) -> T:
    """Calls `use` with a token. A token can die before its time, so one that is rejected is refreshed, once."""
    token = await access_token(scope, connection_id)
    try:
        return await use(token)
    except TokenRejected:
        return await use(await access_token(scope, connection_id, rejected=token))


async def _despite_cancel(work: Awaitable[None]) -> None:
    """Finishes `work` even if cancelled: half a refresh would lose the only refresh token that still works."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.shield(asyncio.gather(task, return_exceptions=True))
        raise


async def _refresh(scope: Scope, kind: TokenKind, seen: StoredConnection) -> None:
    async def store(change: Callable[[StoredConnection], StoredConnection]) -> None:
        def unless_reconnected(current: StoredConnection) -> StoredConnection:
            if current.sealed_access_token != seen.sealed_access_token:
                return current
            return change(current.model_copy(update={"refreshing_until": 0}))

        await kind.connections.update(scope, seen.id, unless_reconnected)

    with suppress(ConditionFailed):  # another worker claimed it first
        batch = scope.batch()
        kind.connections.stage(batch, scope, seen.model_copy(update={"refreshing_until": time.time() + CLAIM_SECONDS}))
        await batch.commit()
        try:
            if seen.sealed_refresh_token is None:
                raise kind.revoked(seen)
            grant = await kind.refresh(scope.platform, seen, scope.platform.vault.open(seen.sealed_refresh_token))
        except Revoked:
            await store(lambda current: current.model_copy(update={"status": "needs_reauthorization"}))
            return
        except Exception:
            await store(lambda current: current)
            raise
        await store(lambda old: grant.applied_to(scope.platform, old).model_copy(update={"last_refreshed_at": now()}))


class Health(CamelModel):
    status: Literal["healthy", "needs_reauthorization", "error"]
    is_token_expired: bool
    can_refresh: bool
    error: str | None = None


async def check_health(scope: Scope, connection_id: str) -> Health:
    """Asks the vendor whether a connection works, after a refresh if one is due."""
    app, problem = app_for(scope.platform, (await CONNECTIONS.get(scope, connection_id)).provider), None
    try:
        await with_token(scope, connection_id, partial(identify, scope.platform, app))
    except ToolError as error:
        problem = str(error)
    connection = await CONNECTIONS.get(scope, connection_id)
    active = connection.status == "active"
    return Health(
        status=("error" if problem else "healthy") if active else "needs_reauthorization",
        is_token_expired=is_expired(connection) or not active,
        can_refresh=active and connection.sealed_refresh_token is not None,
        error=problem,
    )
