"""Calls a vendor's OAuth endpoints: one grants tokens, and the other says whose account a token opens."""

import re
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field, JsonValue, RootModel

from chalicelib.platform.ports import Platform
from chalicelib.resources.base import CamelModel, JsonObject, now
from chalicelib.resources.connections import StoredConnection
from chalicelib.tools.connectors.vendors import App
from chalicelib.tools.services import call_service, quoted, read_reply
from chalicelib.tools.tool import ToolError

DEAD_GRANTS = ("invalid_grant", "bad_refresh_token", "invalid_refresh_token", "token_revoked")
"""The standard's word, then GitHub's and Slack's."""

SLACK_REJECTIONS = ("invalid_auth", "token_revoked", "token_expired", "account_inactive")


class Revoked(ToolError):
    """The vendor no longer honours the grant, and only a new sign-in can mend that."""

    code = "needs_reauthorization"


class Grant(BaseModel):
    model_config = ConfigDict(defer_build=True)

    access_token: str = Field("", repr=False)
    refresh_token: str | None = Field(None, repr=False)
    expires_in: int | None = Field(None, lt=10**10)
    scope: str | None = None
    error: str | None = None
    error_description: str | None = None

    def applied_to(self, platform: Platform, connection: StoredConnection) -> StoredConnection:
        """What a reply leaves out stays as it was: Google repeats no refresh token."""
        renewed = connection.model_copy()
        renewed.status, renewed.refreshing_until = "active", 0
        renewed.sealed_access_token = platform.vault.seal(self.access_token)
        renewed.expires_at = now() + timedelta(seconds=self.expires_in) if self.expires_in else None
        if self.refresh_token:
            renewed.sealed_refresh_token = platform.vault.seal(self.refresh_token)
        if self.scope:
            renewed.scopes = re.findall(r"[^\s,]+", self.scope)
        return renewed


async def request_grant(platform: Platform, app: App, **fields: str) -> Grant:
    vendor, registration = app
    client_id, secret = registration.client_id, registration.client_secret.get_secret_value()
    basic = vendor.basic_auth and secret
    if not basic:
        fields |= {"client_id": client_id} | ({"client_secret": secret} if secret else {})
    reply = await call_service(
        platform,
        vendor.name,
        "POST",
        registration.token_url or vendor.token_url,
        headers=vendor.headers,
        auth=(client_id, secret) if basic else None,
        json=fields if vendor.json_body else None,
        data=None if vendor.json_body else fields,
    )
    # GitHub and Slack refuse with HTTP 200, so the body decides.
    grant = read_reply(Grant, vendor.name, reply)
    if reply.is_success and grant.access_token:
        return grant
    words = ": ".join(filter(None, (grant.error, grant.error_description))) or f"HTTP {reply.status_code}"
    cause = quoted(words, (secret, *map(fields.get, ("refresh_token", "code", "code_verifier"))))
    raise (Revoked if grant.error in DEAD_GRANTS else ToolError)(f"{vendor.name} gave no token ({cause}).")


class TokenRejected(ToolError):
    """The vendor refused a token and did nothing, so the request is safe to make again with another."""


class Identity(NamedTuple):
    id: str
    email: str | None
    name: str | None


class _ListedEmail(CamelModel):
    email: str
    primary: bool


async def identify(platform: Platform, app: App, token: str) -> Identity:
    vendor, url = app.vendor, app.registration.identity_url or app.vendor.identity_url
    headers = {**vendor.headers, "Authorization": f"Bearer {token}"}
    reply = await call_service(platform, vendor.name, "GET", url, headers=headers)
    found = read_reply(RootModel[JsonObject], vendor.name, reply).root if reply.is_success else {}
    if reply.status_code == 401 or found.get("error") in SLACK_REJECTIONS:
        raise TokenRejected(f"{vendor.name} rejects the access token.")
    ids = [_text_at(found, path) or "" for path in vendor.id_fields]
    if not all(ids):
        raise ToolError(f"{vendor.name} answered {reply.status_code}, and did not say whose account this is.")
    email = next(filter(None, (_text_at(found, path) for path in vendor.email_fields)), None)
    if email is None and vendor.lists_emails:
        with suppress(ToolError):  # an app may lack the permission, and the connection works without
            reply = await call_service(platform, vendor.name, "GET", f"{url}/emails", headers=headers)
            listed = read_reply(RootModel[list[_ListedEmail]], vendor.name, reply).root
            email = next((entry.email for entry in listed if entry.primary), None)
    return Identity("/".join(ids), email, _text_at(found, vendor.name_field))


def _text_at(value: JsonValue, path: str) -> str | None:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return str(value) if isinstance(value, str | int) else None
