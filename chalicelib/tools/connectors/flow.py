"""The authorization code flow. A caller with a credential starts it; a browser with only `state` finishes it."""

import base64
import hashlib
import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import TypeVar
from urllib.parse import urlencode

from pydantic import Field

from chalicelib.platform.errors import Invalid
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import ConditionFailed, Delete, Key, Put, until_settled
from chalicelib.resources.base import CamelModel, Time, now
from chalicelib.resources.connections import CONNECTIONS, StoredConnection
from chalicelib.resources.scope import Scope
from chalicelib.tools.connectors.oauth import Grant, Identity, identify, request_grant
from chalicelib.tools.connectors.vendors import app_for

P = TypeVar("P", bound=CamelModel)

LIFETIME = timedelta(minutes=10)


class Started(CamelModel):
    authorization_url: str = Field(description="Open this in a browser. It works once.")
    redirect_uri: str = Field(description="The OAuth app must list this as a redirect URI.")
    expires_at: Time


class Outcome(CamelModel):
    """What the vendor sends the browser back with."""

    state: str = ""
    code: str | None = None
    error: str | None = None
    iss: str | None = None


class Pending(CamelModel):
    profile_id: str
    redirect_uri: str
    scopes: list[str]
    sealed_verifier: str


def pending_key(provider: str, state: str) -> Key:
    """The key holds the provider, so that one vendor's code is never taken to another."""
    return Key(f"oauth#{hashlib.sha256(state.encode()).hexdigest()}", provider)


async def start(scope: Scope, provider: str, base_url: str, scopes: Sequence[str] | None) -> Started:
    vendor, registration = app_for(scope.platform, provider)
    state, verifier, expires_at = secrets.token_urlsafe(32), secrets.token_urlsafe(48), now() + LIFETIME
    pending = Pending(
        profile_id=scope.profile_id,
        redirect_uri=f"{base_url}/auth/{vendor.id}/callback",
        scopes=list(dict.fromkeys([*vendor.identity_scopes, *(vendor.scopes if scopes is None else scopes)])),
        sealed_verifier=scope.platform.vault.seal(verifier),
    )
    await scope.table.transact(Put(pending_key(provider, state), pending.encode(), expires_at=expires_at.timestamp()))
    params = {
        "response_type": "code",
        "client_id": registration.client_id,
        "redirect_uri": pending.redirect_uri,
        "state": state,
        "code_challenge": base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("="),
        "code_challenge_method": "S256",
        **({"scope": vendor.scope_separator.join(pending.scopes)} if pending.scopes else {}),
        **vendor.authorize_params,
    }
    endpoint = registration.authorize_url or vendor.authorize_url
    url = f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(params)}"
    return Started(authorization_url=url, redirect_uri=pending.redirect_uri, expires_at=expires_at)


async def finish(platform: Platform, provider: str, outcome: Outcome) -> StoredConnection:
    app = app_for(platform, provider)
    pending = await take_pending(platform, provider, outcome.state, Pending)
    if outcome.error or not outcome.code:
        raise Invalid(f"{app.vendor.name} did not grant access ({(outcome.error or 'it sent no code')[:100]}).")
    grant = await request_grant(
        platform,
        app,
        grant_type="authorization_code",
        code=outcome.code,
        redirect_uri=pending.redirect_uri,
        code_verifier=platform.vault.open(pending.sealed_verifier),
    )
    identity = await identify(platform, app, grant.access_token)
    scope = Scope(platform, pending.profile_id)
    return await until_settled(lambda: _save(scope, provider, identity, grant, pending.scopes))


async def take_pending(platform: Platform, provider: str, state: str, shape: type[P]) -> P:
    """Gives what was stored when a sign-in began, to one caller only."""
    if item := await platform.table.get(key := pending_key(provider, state)):
        with suppress(ConditionFailed):
            await platform.table.transact(Delete(key, item.version))
            return shape.model_validate_json(item.value)
    raise Invalid("This sign-in is unknown, was already used, or is over ten minutes old. Start it again.")


async def _save(scope: Scope, provider: str, identity: Identity, grant: Grant, scopes: list[str]) -> StoredConnection:
    """An account that is connected again keeps its id, so whatever refers to it works again."""
    connection_id = f"{provider}_{hashlib.sha256(identity.id.encode()).hexdigest()[:16]}"
    old = await CONNECTIONS.find(scope, connection_id)
    connection = old or StoredConnection(id=connection_id, provider=provider, scopes=[], sealed_access_token="")
    connection.email, connection.account, connection.scopes = identity.email, identity.name, scopes
    connection, batch = grant.applied_to(scope.platform, connection), scope.batch()
    saved = (
        CONNECTIONS.stage(batch, scope, connection) if old else await CONNECTIONS.stage_new(batch, scope, connection)
    )
    await batch.commit()
    return saved
