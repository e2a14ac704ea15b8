"""Requests that are made for a user, or by one."""

import asyncio
import math
import time
from collections.abc import Callable
from importlib import import_module

from pydantic import Field, ValidationError

from chalicelib.api.call import Call
from chalicelib.api.cors import admit_origin
from chalicelib.platform.errors import Forbidden, Invalid, Unauthorized
from chalicelib.resources.base import CamelModel, invalid_input
from chalicelib.resources.principal import Permission, Principal, UserId
from chalicelib.resources.profiles import PROFILES, JwtSettings, UserGrant
from chalicelib.resources.scope import Scope
from chalicelib.resources.user_tokens import read_token
from chalicelib.resources.users import note_user, until_erased


class UserHeaders(CamelModel):
    user_id: UserId | None = Field(None, alias="X-User-Id")
    group_id: UserId | None = Field(None, alias="X-Group-Id")


def _user_headers(call: Call) -> UserHeaders:
    """An empty header is refused: a backend that has lost its user's id must not get its key's full rights."""
    try:
        return UserHeaders.model_validate({name: call.header(name.lower()) for name in ("X-User-Id", "X-Group-Id")})
    except ValidationError as error:
        raise invalid_input(error) from None


def for_named_user(call: Call, principal: Principal) -> Principal:
    """A backend's principal, narrowed to the user whom its request names."""
    named = _user_headers(call)
    if named.group_id and not named.user_id:
        raise Invalid.field("X-Group-Id", "send X-User-Id with it")
    return principal.model_copy(update=dict(named))


async def signed_in_user(call: Call, token: str | None, active_profile_id: str) -> Scope | None:
    """The scope of a user token or a JWT, or None if the token is neither."""
    if claims := read_token(call.platform, token or ""):
        admit_origin(call, claims.origins or (), "the token's origins")  # first, so that the page can read a 401
        if claims.expires_at <= time.time():
            raise Unauthorized("The token has expired. Ask for a new one.")
        user = _user(claims.user_id, claims.group_id, claims)
        scope = Scope(call.platform, claims.profile_id, user, expires_at=claims.expires_at)
        await PROFILES.get(scope, scope.profile_id)
        return await _as_named(call, scope, claims.user_id, claims.issued_at)
    if not (token and token.startswith("eyJ") and token.count(".") == 2):  # the base64 of a JSON object
        return None
    jwts = await asyncio.to_thread(import_module, "chalicelib.api.jwts")
    profile_id, settings = await _trusting(call, active_profile_id, lambda each: jwts.is_for(each, token))
    admit_origin(call, settings.origins or (), "the profile's jwt.origins")
    found = await jwts.verify(call.platform, settings, token)
    scope = Scope(call.platform, profile_id, _user(found.sub, found.group, settings), expires_at=found.exp)
    return await _as_named(call, scope, found.sub, found.iat)


def _user(user_id: str, group_id: str | None, grant: UserGrant) -> Principal:
    return Principal(kind="user", user_id=user_id, group_id=group_id, agent_ids=tuple(grant.agent_ids))


async def _trusting(call: Call, active_id: str, fits: Callable[[JwtSettings], bool]) -> tuple[str, JwtSettings]:
    """The profile that a JWT is for. It need not be the active one, so switching profiles signs nobody out."""
    scope, chosen = Scope(call.platform, active_id), call.header("x-profile-id")
    first = await PROFILES.find(scope, chosen or active_id)
    if first and first.jwt and fits(first.jwt):
        return first.id, first.jwt
    others = (
        [] if chosen else [(each.id, each.jwt) for each in await PROFILES.all(scope) if each.jwt and fits(each.jwt)]
    )
    if not others:
        raise Unauthorized("The token's issuer and audience are not those of a profile's jwt.")
    if len(others) > 1:
        raise Unauthorized("Several profiles accept this token. Name one in the header X-Profile-Id.")
    return others[0]


async def _as_named(call: Call, scope: Scope, user_id: str, issued_at: float) -> Scope:
    """A user's token says who they are and where, and no header can say otherwise."""
    own = {"X-User-Id": user_id, "X-Group-Id": scope.principal.group_id, "X-Profile-Id": scope.profile_id}
    for name, value in own.items():
        if call.header(name.lower()) not in (None, value):
            raise Forbidden(f"The header {name} differs from what the user's token says.")
    return await _fenced(scope, user_id, issued_at)


async def _fenced(scope: Scope, user_id: str, issued_at: float = math.inf) -> Scope:
    if fenced := await until_erased(scope, user_id, issued_at):
        return fenced
    raise Unauthorized("This token has been revoked. Ask for a new one.")


async def track_user(call: Call, scope: Scope, needs: Permission) -> Scope:
    """Fences a request for a user with their erasure, and lists the user if the request is going to write."""
    principal = scope.principal
    if principal.user_id is None:
        return scope
    if principal.kind != "user":  # a token was fenced when it was checked
        scope = await _fenced(scope, principal.user_id)
    if call.request.method not in ("GET", "HEAD") and principal.can(needs):
        await note_user(scope, principal.user_id, principal.group_id)
    return scope
