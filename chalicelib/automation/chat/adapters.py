"""Saving and showing messaging adapters."""

from importlib.util import find_spec
from urllib.parse import urlsplit

from chalicelib.automation.chat.bridge import BRIDGE
from chalicelib.automation.chat.discord import DISCORD
from chalicelib.automation.chat.service import Service
from chalicelib.automation.chat.slack import SLACK
from chalicelib.platform.egress import check_url
from chalicelib.platform.errors import Invalid
from chalicelib.platform.ports import Platform
from chalicelib.resources.adapters import AdapterFields, AdapterSecrets, AdapterSettings, AdapterType, StoredAdapter
from chalicelib.resources.links import LinkStatus
from chalicelib.resources.patch import Patch
from chalicelib.resources.scope import Scope

SERVICES: dict[AdapterType, Service] = {"slack": SLACK, "discord": DISCORD, "http": BRIDGE}


def socket_obstacle(platform: Platform, kind: AdapterType) -> str | None:
    """Says why this process cannot hold a socket to the service, if it cannot."""
    if (socket := SERVICES[kind].socket) is None:
        return "Only a slack or a discord adapter can use a socket."
    if not platform.pace.stays_up:
        return "A socket needs a process that stays up, and Lambda has none. Use HTTP here, or run `skerry serve`."
    if find_spec(socket.library) is None:
        return (
            f"A socket to {kind.title()} needs Skerry's extra `{kind}`, which is not installed. "
            f"Run `.venv/bin/pip install -e '.[{kind}]'` in Skerry's folder."
        )
    return None


def with_connection(platform: Platform, adapter: StoredAdapter) -> StoredAdapter:
    if adapter.transport != "socket":
        return adapter
    if link := platform.sockets.get(adapter.id):
        connection = LinkStatus.of(link)
    else:
        obstacle = socket_obstacle(platform, adapter.type)
        connection = LinkStatus(state="failed" if obstacle else "idle", last_error=obstacle)
    return adapter.model_copy(update={"connection": connection})


def needed_fields(adapter: AdapterSettings) -> tuple[str, ...]:
    service = SERVICES[adapter.type]
    return service.socket.needs if adapter.transport == "socket" and service.socket else service.needs


def stored_adapter(scope: Scope, adapter_id: str, fields: AdapterFields) -> StoredAdapter:
    if fields.transport == "socket" and (obstacle := socket_obstacle(scope.platform, fields.type)):
        raise Invalid.field("transport", obstacle.removesuffix("."))
    for name in needed_fields(fields):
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
    for name, token in (("botToken", fields.bot_token), ("appToken", fields.app_token)):
        if moved and token and name not in patch.changes:
            raise Invalid.field(name, "give this again, as the stored one is not sent to another host")
    return old.model_copy(update={**dict(new.narrow_to(AdapterSettings)), "sealed_secrets": new.sealed_secrets})
