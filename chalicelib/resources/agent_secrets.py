"""An agent's credentials. They are an item apart from the agent, so nothing that holds an agent can reveal them."""

from typing import Final
from urllib.parse import urlsplit

from pydantic import Field

from chalicelib.platform.table import Delete, Put
from chalicelib.resources.agents import companion_key
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope

MASK: Final = "********"
"""Stands in the agent for a stored value."""


class AgentSecrets(CamelModel):
    headers: dict[str, dict[str, str]] = Field(default_factory=dict)
    """By `slot`."""
    identity: str | None = None

    def write(self, scope: Scope, agent_id: str) -> Put | Delete:
        key = companion_key(scope, agent_id, "secrets")
        if not (self.headers or self.identity):
            return Delete(key)
        return Put(key, scope.platform.vault.seal(self.encode().decode()).encode())


def catalog_slot(catalog_id: str, base_url: str) -> str:
    """Holds the origin, so that credentials never follow a catalogue to another."""
    parts = urlsplit(base_url)
    return f"catalog {catalog_id} {parts.scheme}://{parts.netloc.lower()}"


def webhook_slot(desk_id: str, url: str) -> str:
    return f"desk {desk_id} {url}"


async def read_secrets(scope: Scope, agent_id: str) -> AgentSecrets:
    item = await scope.table.get(companion_key(scope, agent_id, "secrets"))
    return AgentSecrets.model_validate_json(scope.platform.vault.open(item.value.decode())) if item else AgentSecrets()
