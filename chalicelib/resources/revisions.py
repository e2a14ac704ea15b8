"""Reading an agent's revisions, and erasing those of a deleted one. `Agents.stage` writes them."""

from collections.abc import AsyncIterator

from chalicelib.platform.damage import parse, parse_if_sound, unless_damaged
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import Delete, walk
from chalicelib.resources.agents import (
    AGENTS,
    REVISIONS,
    Agent,
    Revision,
    agent_partition,
    revision_key,
    revisions_prefix,
)
from chalicelib.resources.keys import KEYS
from chalicelib.resources.paging import Page, Paging, take_page
from chalicelib.resources.scope import Scope


async def list_revisions(scope: Scope, agent: Agent, paging: Paging) -> Page[Revision]:
    """Newest first. An agent that is built in, or older than revisions are, has only the one that it is."""
    names: dict[str, str | None] = {}

    async def rows() -> AsyncIterator[tuple[str, Revision]]:
        current = revision_key(scope, agent, agent.revision)
        if not await scope.table.get(current):
            yield current.sort, Revision.of(agent)
        prefix = revisions_prefix(agent)
        async for item in walk(scope.table, current.partition, prefix=prefix, before=paging.position, descending=True):
            if revision := parse_if_sound(item, Revision):
                if revision.actor and (key_id := revision.actor.key_id):
                    if key_id not in names:
                        names[key_id] = key.name if (key := await KEYS.find(scope, key_id)) else None
                    revision.actor.name = names[key_id]
                yield item.key.sort, revision

    return await take_page(rows(), paging)


async def agent_at(scope: Scope, agent_id: str, number: int | None) -> Agent:
    """The agent as it was at a revision, or as it is now. Its secrets are always today's."""
    agent = await AGENTS.get(scope, agent_id)
    if number in (None, agent.revision):
        return agent
    if number and (item := await scope.table.get(revision_key(scope, agent, number))):
        return agent.model_copy(update={**dict(parse(item, Revision).agent), "revision": number})
    raise NotFound(f"The agent {agent_id!r} has no revision {number}. Its latest is {agent.revision}.")


async def erase_old_revisions(scope: Scope, agent_id: str) -> None:
    """Keeps those of a new agent that has taken the id since."""
    partition = agent_partition(scope, agent_id)
    async for item in walk(scope.table, partition, prefix=REVISIONS):
        agent = await unless_damaged(AGENTS.find(scope, agent_id))
        if not (agent and item.key.sort.startswith(revisions_prefix(agent))):
            await scope.table.transact(Delete(item.key, item.version))
