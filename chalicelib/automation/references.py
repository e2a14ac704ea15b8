"""Records that name other records: what depends on a thing, and changes that follow through to those."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from chalicelib.automation.requirements import connectors_needed, enabled_tools
from chalicelib.platform.batch import Batch
from chalicelib.platform.table import MAX_WRITES, until_settled
from chalicelib.resources.adapters import ADAPTERS
from chalicelib.resources.agents import AGENTS, Agent
from chalicelib.resources.base import CamelModel
from chalicelib.resources.budgets import BUDGETS
from chalicelib.resources.connections import CONNECTIONS
from chalicelib.resources.functions import FUNCTIONS, Function
from chalicelib.resources.knowledge import BASES
from chalicelib.resources.mcp_servers import MCP_SERVERS, SEPARATOR, prefix_of
from chalicelib.resources.profiles import PROFILES
from chalicelib.resources.repository import Record, Repository
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import ServerSettings, settings_write
from chalicelib.resources.skills import SKILLS
from chalicelib.resources.triggers import TRIGGERS, StoredTrigger

R = TypeVar("R", bound=Record)
Target = Literal["agent", "knowledge_base", "function", "skill", "mcp_server", "adapter", "connector"]
Edit = Callable[[Batch], Awaitable[None]]

TARGETS: dict[Target, Repository[Any]] = {
    "agent": AGENTS,
    "knowledge_base": BASES,
    "function": FUNCTIONS,
    "skill": SKILLS,
    "mcp_server": MCP_SERVERS,
    "adapter": ADAPTERS,
    "connector": CONNECTIONS,
}
ROOM = MAX_WRITES - 20
"""A transaction with this many writes takes no further edit."""


class Dependent(CamelModel):
    kind: Literal["agent", "trigger", "skill", "mcp_server", "profile", "budget"]
    id: str
    name: str


class Holder(NamedTuple):
    """A record, and the ids of each kind that it names."""

    record: Dependent
    names: dict[Target, Iterable[str]]


async def dependents(scope: Scope, kind: Target, target_id: str) -> list[Dependent]:
    await TARGETS[kind].get(scope, target_id)
    return [holder.record async for holder in _holders(scope) if target_id in holder.names.get(kind, ())]


async def _holders(scope: Scope) -> AsyncIterator[Holder]:
    """Every reference that one record of a profile can hold to another is listed here."""
    functions, servers = await FUNCTIONS.all(scope), await MCP_SERVERS.all(scope)
    skills, connections = await SKILLS.all(scope), await CONNECTIONS.all(scope)

    def owners_of(tools: Sequence[str]) -> dict[Target, Iterable[str]]:
        prefixes = {name.partition(SEPARATOR)[0] for name in tools if SEPARATOR in name}
        return {
            "function": [each.id for each in functions if each.id in tools or each.name in tools],
            "mcp_server": [each.id for each in servers if each.id in tools or prefix_of(each.id) in prefixes],
        }

    for agent in await AGENTS.all(scope):
        names = owners_of(enabled_tools(agent))
        names["knowledge_base"] = agent.default_settings.knowledge_base_ids or []
        names["connector"] = [each.id for each in connections if each.provider in connectors_needed(agent)]
        if agent.default_settings.enabled_tools.get("use_skill", True):
            names["skill"] = [each.id for each in skills if not each.modes or agent.id in each.modes]
        yield Holder(Dependent(kind="agent", id=agent.id, name=agent.name), names)
    for trigger in await TRIGGERS.all(scope):
        names = owners_of(trigger.approved_tools or [])
        names["agent"] = [node.agent_id for node in trigger.graph.nodes] if trigger.graph else [trigger.mode_id or ""]
        names["adapter"] = [trigger.messaging_adapter_id or ""] if trigger.kind == "messaging" else []
        yield Holder(Dependent(kind="trigger", id=trigger.id, name=trigger.name), names)
    for skill in skills:
        yield Holder(
            Dependent(kind="skill", id=skill.id, name=skill.display_name or skill.id), {"agent": skill.modes or []}
        )
    for budget in await BUDGETS.all(scope):
        if budget.per == "agent" and budget.subject:
            yield Holder(
                Dependent(kind="budget", id=budget.id, name=f"for a {budget.period}"), {"agent": [budget.subject]}
            )
    for server in servers:
        fields = server.opened(scope.platform.vault)
        connectors = filter(None, [fields.oauth_connection_id, fields.credential_id])
        yield Holder(Dependent(kind="mcp_server", id=server.id, name=server.name), {"connector": connectors})
    if (profile := await PROFILES.get(scope, scope.profile_id)).jwt:
        yield Holder(Dependent(kind="profile", id=profile.id, name=profile.name), {"agent": profile.jwt.agent_ids})


def edit_of(scope: Scope, repository: Repository[R], record_id: str, change: Callable[[R], R]) -> Edit:
    """Changes the record as it is when its transaction is made, if it still exists."""

    async def edit(batch: Batch) -> None:
        if record := await repository.find(scope, record_id):
            repository.stage(batch, scope, change(record))

    return edit


async def save_with_edits(scope: Scope, save: Callable[[Batch], Awaitable[tuple[R, Sequence[Edit]]]]) -> R:
    """Commits what `save` stages together with the edits that it gives. Those that do not fit follow at once."""

    async def commit(batch: Batch, edits: Sequence[Edit]) -> Sequence[Edit]:
        while edits and len(batch.writes) < ROOM:
            await edits[0](batch)
            edits = edits[1:]
        await batch.commit()
        return edits

    async def first() -> tuple[R, Sequence[Edit]]:
        saved, edits = await save(batch := scope.batch())
        return saved, await commit(batch, edits)

    async def more() -> Sequence[Edit]:
        return await commit(scope.batch(), rest)

    saved, rest = await until_settled(first)
    while rest:
        rest = await until_settled(more)
    return saved


async def following_rename(scope: Scope, before: Function, after: Function) -> list[Edit]:
    """Gives the edits that put a function's new name wherever its old one stands."""
    old, new = before.name, after.name
    if old == new:
        return []

    def renamed(names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(new if name == old else name for name in names))

    def in_agent(agent: Agent) -> Agent:
        switches = (agent := agent.model_copy(deep=True)).default_settings.enabled_tools
        if old in switches:
            switches[new] = switches.pop(old)
        return agent

    def in_trigger(trigger: StoredTrigger) -> StoredTrigger:
        return trigger.model_copy(update={"approved_tools": renamed(trigger.approved_tools or [])})

    def in_settings(settings: ServerSettings) -> ServerSettings:
        """Modes and tiers hold for every profile, so the old name keeps its own, and only restrictions carry over."""
        if allowed := settings.always_allowed_tools.get(scope.profile_id):
            settings.always_allowed_tools[scope.profile_id] = renamed(allowed)
        for key, mode in list(settings.tool_approval_modes.items()):
            if key.partition(".")[0] == old and mode == "ask":
                settings.tool_approval_modes.setdefault(new + key.removeprefix(old), mode)
        for key, tier in list(settings.tool_tiers.items()):
            if key.partition(".")[0] == old:
                settings.tool_tiers.setdefault(new + key.removeprefix(old), tier)
        return settings

    async def edit_settings(batch: Batch) -> None:
        batch.add(await settings_write(scope.table, in_settings))

    agents = [each for each in await AGENTS.all(scope) if old in each.default_settings.enabled_tools]
    triggers = [each for each in await TRIGGERS.all(scope) if old in (each.approved_tools or ())]
    return [
        edit_settings,
        *(edit_of(scope, AGENTS, each.id, in_agent) for each in agents if each.source == "custom"),
        *(edit_of(scope, TRIGGERS, each.id, in_trigger) for each in triggers),
    ]
