"""Asking a vendor whose token this is."""

from contextlib import suppress
from typing import NamedTuple

from pydantic import JsonValue, RootModel

from chalicelib.platform.ports import Platform
from chalicelib.resources.base import CamelModel, JsonObject
from chalicelib.tools.connectors.vendors import App
from chalicelib.tools.services import call_service, read_reply
from chalicelib.tools.tool import ToolError

SLACK_REJECTIONS = ("invalid_auth", "token_revoked", "token_expired", "account_inactive")


class TokenRejected(ToolError):
    """The vendor did nothing, so the request is safe to make again with another token."""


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
