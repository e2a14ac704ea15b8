"""A public assistant's address. A visitor names no profile, so among public assistants an id is one profile's."""

from contextlib import suppress
from typing import NamedTuple

from chalicelib.platform.errors import Conflict, NotFound
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import ConditionFailed, Delete, Item, Put, version_of, walk
from chalicelib.resources.agents import AGENTS, Agent, address_key
from chalicelib.resources.assistants import Assistant
from chalicelib.resources.scope import Scope


class Published(NamedTuple):
    scope: Scope
    agent: Agent
    assistant: Assistant


async def _holder(platform: Platform, address: Item | None) -> Published | None:
    """An address whose agent is gone, or no longer public, is free."""
    if address:
        scope = Scope(platform, address.value.decode())
        agent = await AGENTS.find(scope, address.key.sort)
        if agent and agent.assistant and agent.assistant.public:
            return Published(scope, agent, agent.assistant)
    return None


async def find_published(platform: Platform, agent_id: str) -> Published:
    if published := await _holder(platform, await platform.table.get(address_key(agent_id))):
        return published
    raise NotFound(f"There is no public assistant with the id {agent_id[:200]!r}.")


async def claim_address(scope: Scope, agent_id: str) -> Put:
    address = await scope.table.get(address_key(agent_id))
    holder = await _holder(scope.platform, address)
    if holder and holder.scope.profile_id != scope.profile_id:
        raise Conflict(f"Another profile has a public assistant with the id {agent_id!r}.", code="id_taken")
    return Put(address_key(agent_id), scope.profile_id.encode(), version_of(address))


async def release_addresses(scope: Scope) -> None:
    async for address in walk(scope.table, address_key("").partition):
        if address.value.decode() == scope.profile_id:
            with suppress(ConditionFailed):  # another profile has claimed it meanwhile
                await scope.table.transact(Delete(address.key, address.version))
