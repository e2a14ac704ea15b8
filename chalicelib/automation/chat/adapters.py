"""Saving messaging adapters."""

from urllib.parse import urlsplit

from chalicelib.automation.chat.bridge import BRIDGE
from chalicelib.automation.chat.discord import DISCORD
from chalicelib.automation.chat.service import Service
from chalicelib.automation.chat.slack import SLACK
from chalicelib.platform.egress import check_url
from chalicelib.platform.errors import Invalid
from chalicelib.resources.adapters import AdapterFields, AdapterSecrets, AdapterSettings, AdapterType, StoredAdapter
from chalicelib.resources.patch import Patch
from chalicelib.resources.scope import Scope

SERVICES: dict[AdapterType, Service] = {"slack": SLACK, "discord": DISCORD, "http": BRIDGE}


def stored_adapter(scope: Scope, adapter_id: str, fields: AdapterFields) -> StoredAdapter:
    for name in SERVICES[fields.type].needs:
        if getattr(fields, name) is None:
            raise Invalid.field(str(AdapterFields.model_fields[name].alias), f"a {fields.type} adapter needs this")
    for path, url in (("apiUrl", fields.api_url), ("replyUrl", fields.reply_url)):
        if url is not None:
            check_url(url, path)
    return StoredAdapter(
        id=adapter_id,
        events_path=f"/v1/messaging/{adapter_id}/events",
        sealed_secrets=scope.platform.vault.seal(fields.narrow_to(AdapterSecrets).model_dump_json()),
        **dict(fields.narrow_to(AdapterSettings)),
    )


def patched_adapter(scope: Scope, old: StoredAdapter, patch: Patch[AdapterFields]) -> StoredAdapter:
    fields = patch.merged(old.opened(scope))
    if fields.type != old.type:
        raise Invalid.field("type", "an adapter's type cannot change; create another")
    new = stored_adapter(scope, old.id, fields)
    moved = urlsplit(new.api_url or "")[:2] != urlsplit(old.api_url or "")[:2]
    if moved and fields.bot_token and "botToken" not in patch.changes:
        raise Invalid.field("botToken", "give this again, as the stored one is not sent to another host")
    return old.model_copy(update={**dict(new.narrow_to(AdapterSettings)), "sealed_secrets": new.sealed_secrets})
