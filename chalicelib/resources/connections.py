"""Accounts at other services that a profile has connected by OAuth."""

from typing import Annotated, Literal

from pydantic import Field

from chalicelib.resources.base import Time
from chalicelib.resources.repository import Record, Repository

ScopeName = Annotated[str, Field(pattern=r"^[^\s,]+$", max_length=300)]
ConnectionStatus = Literal["active", "needs_reauthorization"]


class Connection(Record):
    provider: str
    email: str | None = None
    account: str | None = Field(None, description="The user's or the workspace's name at the provider.")
    status: ConnectionStatus = "active"
    scopes: list[str]
    expires_at: Time | None = Field(None, description="When the access token expires, if it does.")
    last_refreshed_at: Time | None = None


class StoredConnection(Connection):
    sealed_access_token: str
    sealed_refresh_token: str | None = None
    sealed_issuance: str | None = None
    """For a sign-in to an MCP server: who issued the tokens, and to which client."""
    refreshing_until: float = 0
    """One worker's claim to spend the refresh token, which some vendors accept only once."""


CONNECTIONS = Repository("connector", StoredConnection, "connections")
