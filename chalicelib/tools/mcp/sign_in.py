"""A profile's sign-in to a remote MCP server: when it may exist, and how its access token is kept working."""

from collections import deque
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated

from pydantic import Field

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import NotFound
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import Delete, version_of
from chalicelib.resources.base import CamelModel
from chalicelib.resources.connections import ScopeName, StoredConnection
from chalicelib.resources.mcp_servers import MCP_SIGN_INS, McpFields
from chalicelib.resources.scope import Scope
from chalicelib.tools.connectors.oauth import Grant, Revoked
from chalicelib.tools.connectors.tokens import TokenKind, access_token
from chalicelib.tools.mcp.loading import load_sdk

Credential = Annotated[str, Field(min_length=1, max_length=2000)]


class SignInOptions(CamelModel):
    scopes: list[ScopeName] | None = Field(None, max_length=50, description="In place of those that the server names.")
    client_id: Credential | None = Field(None, description="For a service where apps must be registered by hand.")
    client_secret: Credential | None = Field(None, repr=False)


def can_sign_in(fields: McpFields) -> bool:
    """A server with a credential of another kind cannot: the two would compete for one header."""
    has_header = any(name.lower() == "authorization" for name in fields.headers or {})
    has_credential = fields.auth_token or fields.oauth_connection_id or fields.credential_id or has_header
    return fields.server_type == "remote" and not (fields.spec_path or has_credential)


def keeps_sign_in(before: McpFields, after: McpFields) -> bool:
    """Tokens are for one address. A path or a header counts too, because one origin can serve many owners."""
    return can_sign_in(after) and (before.url, before.headers or {}) == (after.url, after.headers or {})


async def drop_tokens(batch: Batch, scope: Scope, server_id: str) -> None:
    key = MCP_SIGN_INS.key(scope, server_id)
    batch.add(Delete(key, version_of(await scope.table.get(key))))


async def _refresh(platform: Platform, connection: StoredConnection, refresh_token: str) -> Grant:
    await load_sdk()
    from chalicelib.tools.mcp.oauth import refresh

    return await refresh(platform, connection, refresh_token)


def _revoked(connection: StoredConnection) -> Revoked:
    return Revoked(
        f"The sign-in to the MCP server {connection.id!r} has expired or was revoked. Its owner must sign in again."
    )


_TOKENS = TokenKind(MCP_SIGN_INS, _refresh, _revoked, early_seconds=5)
"""The margin is small, because a request that is refused is sent again with a new token."""


@dataclass(frozen=True)
class SignIn:
    """Gives a connection its tokens. Two are equal until the owner signs in again, however often tokens change."""

    scope: Scope = field(compare=False)
    server_id: str
    since: datetime
    sent: deque[str] = field(default_factory=lambda: deque(maxlen=8), compare=False, repr=False)
    """The latest tokens, which are hidden in what the server sends back."""

    async def token(self, rejected: str | None = None) -> str:
        try:
            token = await access_token(self.scope, self.server_id, rejected=rejected, kind=_TOKENS)
        except NotFound:
            raise Revoked(f"The MCP server {self.server_id!r} has been signed out of.") from None
        if token not in self.sent:
            self.sent.append(token)
        return token
