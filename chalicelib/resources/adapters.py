"""Messaging adapters: the chat services that messages come from and answers go to."""

from typing import Annotated, Literal

from pydantic import Field

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Conflict
from chalicelib.platform.table import ABSENT, Delete, Key, Put
from chalicelib.resources.base import CamelModel, Id, Name
from chalicelib.resources.links import LinkStatus
from chalicelib.resources.repository import Installable, Repository
from chalicelib.resources.scope import Scope

AdapterType = Literal["slack", "discord", "http"]
Credential = Annotated[str, Field(pattern=r"^[!-~]+$", max_length=1000)]

SOCKETS = "socket-adapters"
"""The partition that lists every profile's adapters whose messages come over a socket. It also names their signal."""


class AdapterSettings(CamelModel):
    type: AdapterType
    name: Name | None = None
    transport: Literal["http", "socket"] = Field(
        "http", description="With `socket`, the server connects to Discord's Gateway or by Slack's Socket Mode."
    )
    public_key: str | None = Field(None, pattern=r"^[0-9a-fA-F]{64}$", description="A Discord application's.")
    api_url: str | None = Field(None, description="In place of Slack's or Discord's own API.")
    reply_url: str | None = Field(None, description="Where an `http` adapter posts answers.")


class AdapterSecrets(CamelModel):
    signing_secret: Credential | None = Field(None, description="Slack's, or an `http` adapter's. Never returned.")
    bot_token: Credential | None = Field(None, description="Slack's or Discord's. Never returned.")
    app_token: Credential | None = Field(None, description="Slack's app-level token, for a socket. Never returned.")


class AdapterFields(AdapterSecrets, AdapterSettings):
    pass


class NewAdapter(AdapterFields):
    id: Id


class Adapter(AdapterSettings, Installable):
    events_path: str
    connection: LinkStatus | None = Field(None, description="A socket's, on the server that answers.")


class StoredAdapter(Adapter):
    sealed_secrets: str

    def opened(self, scope: Scope) -> AdapterFields:
        secrets = AdapterSecrets.model_validate_json(scope.platform.vault.open(self.sealed_secrets))
        return AdapterFields(**dict(self.narrow_to(AdapterSettings)), **dict(secrets))


def adapter_key(adapter_id: str) -> Key:
    """Says whose an adapter is. Its address names no profile, so its id is taken in them all."""
    return Key(f"adapter#{adapter_id}", "owner")


def conversations_of(trigger_id: str) -> str:
    """The partition that binds a trigger's chat conversations to threads."""
    return f"conversations#{trigger_id}"


class Adapters(Repository[StoredAdapter]):
    async def stage_new(self, batch: Batch, scope: Scope, record: StoredAdapter) -> StoredAdapter:
        if await scope.table.get(adapter_key(record.id)):
            raise Conflict(f"The adapter id {record.id!r} is taken, in this profile or another.", code="id_taken")
        batch.add(Put(adapter_key(record.id), scope.subject(record.id).encode(), ABSENT))
        return await super().stage_new(batch, scope, record)

    def stage(self, batch: Batch, scope: Scope, record: StoredAdapter) -> StoredAdapter:
        key = Key(SOCKETS, record.id)
        if record.transport == "socket":
            batch.add(Put(key, scope.subject(record.id).encode()))
            batch.signal(SOCKETS)
        else:
            batch.add(Delete(key))
        return super().stage(batch, scope, record)

    def stage_removal(self, batch: Batch, scope: Scope, record: StoredAdapter) -> None:
        batch.add(Delete(adapter_key(record.id)), Delete(Key(SOCKETS, record.id)))
        super().stage_removal(batch, scope, record)


ADAPTERS = Adapters("messaging adapter", StoredAdapter, "adapters")
