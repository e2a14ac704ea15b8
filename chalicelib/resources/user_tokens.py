"""Tokens for a user's browser. A token holds its own claims, encrypted, so issuing one stores nothing of the user."""

import time
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field, ValidationError

from chalicelib.platform.errors import Unavailable
from chalicelib.platform.ports import Platform
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.base import CamelModel, Time
from chalicelib.resources.origins import keep_origins
from chalicelib.resources.principal import UserId
from chalicelib.resources.profiles import UserGrant
from chalicelib.resources.scope import Scope
from chalicelib.resources.users import LONGEST_TOKEN_SECONDS

PREFIX = "ut_"


class NewUserToken(UserGrant):
    user_id: UserId
    group_id: UserId | None = None
    ttl_seconds: int = Field(3600, ge=1, le=LONGEST_TOKEN_SECONDS)


class UserToken(CamelModel):
    token: str
    expires_at: Time


class UserClaims(NewUserToken):
    kind: Literal["user"]
    """Nothing else that the vault has sealed can pass for a token."""
    profile_id: str
    issued_at: float

    @property
    def expires_at(self) -> float:
        return self.issued_at + self.ttl_seconds


async def issue_token(scope: Scope, asked: NewUserToken) -> UserToken:
    for agent_id in asked.agent_ids:
        await AGENTS.get(scope, agent_id)
    claims = UserClaims(kind="user", profile_id=scope.profile_id, issued_at=time.time(), **dict(asked))
    await keep_origins(scope.table, claims.origins or (), claims.expires_at)
    token = PREFIX + scope.platform.vault.seal(claims.encode().decode())
    return UserToken(token=token, expires_at=datetime.fromtimestamp(claims.expires_at, UTC))


def read_token(platform: Platform, token: str) -> UserClaims | None:
    """The claims of a token that this installation issued, even if it has expired."""
    try:
        sealed = token.removeprefix(PREFIX)
        return UserClaims.model_validate_json(platform.vault.open(sealed)) if sealed != token else None
    except (Unavailable, ValidationError, ValueError):
        return None
