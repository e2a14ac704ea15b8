"""Reading and staging each kind of record that a package brings, with the checks that its own route makes."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from pydantic_core import to_json

from chalicelib.assistant.saving import prepare_agent, with_secrets
from chalicelib.automation.chat.adapters import stored_adapter
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Conflict, Invalid
from chalicelib.resources.adapters import ADAPTERS, AdapterFields, StoredAdapter
from chalicelib.resources.agents import AGENTS, Agent, AgentFields, NewAgent
from chalicelib.resources.base import JsonObject, parse_input
from chalicelib.resources.functions import FUNCTIONS, Function, FunctionFields
from chalicelib.resources.hub import PartKind
from chalicelib.resources.mcp_servers import MCP_SERVERS, McpFields, StoredMcpServer
from chalicelib.resources.repository import Installable, R, Record, Repository
from chalicelib.resources.scope import Scope
from chalicelib.resources.skills import SKILLS, Skill, SkillFields
from chalicelib.runs.runtime import Runtime
from chalicelib.tools.functions.checks import check_function
from chalicelib.tools.mcp.saving import check_server, require_usable_id, stage_server


class Saving(NamedTuple):
    runtime: Runtime
    scope: Scope
    batch: Batch
    record: Installable
    """The stored record, or else a new one's id and mark."""
    fields: JsonObject

    async def stage(self, repository: Repository[R], record: R) -> None:
        if self.record.version:
            repository.stage(self.batch, self.scope, record)
        else:
            await repository.stage_new(self.batch, self.scope, record)

    @property
    def identity(self) -> dict[str, Any]:
        return dict(self.record.narrow_to(Installable))


async def fields_of(scope: Scope, record: Record) -> JsonObject:
    """A record as a package would write it, with its secrets."""
    match record:
        case Agent():
            return (await with_secrets(scope, record)).narrow_to(AgentFields).to_json()
        case StoredMcpServer():
            return record.opened(scope.platform.vault).to_json()
        case StoredAdapter():
            return record.opened(scope).to_json()
        case _:
            return record.narrow_to(FunctionFields if isinstance(record, Function) else SkillFields).to_json()


async def _agent(saving: Saving) -> None:
    previous = saving.record if isinstance(saving.record, Agent) else None
    fields = parse_input(NewAgent, to_json(saving.fields | {"id": saving.record.id}))
    agent = await prepare_agent(saving.scope, fields, previous)
    agent.hub_package_id = saving.record.hub_package_id
    await saving.stage(AGENTS, agent)


async def _skill(saving: Saving) -> None:
    await saving.stage(SKILLS, Skill(**saving.identity, **dict(parse_input(SkillFields, to_json(saving.fields)))))


async def _function(saving: Saving) -> None:
    """Its name is in its id, so an update never renames it."""
    function = Function(**saving.identity, **dict(parse_input(FunctionFields, to_json(saving.fields))))
    if saving.runtime.tools.has_built_in(function.name):
        raise Conflict(f"A built-in tool is named {function.name!r}.", code="name_taken")
    await asyncio.to_thread(check_function, function)  # merged with the owner's changes
    await saving.stage(FUNCTIONS, function)


async def _server(saving: Saving) -> None:
    runtime, scope, batch, record, _ = saving
    fields = parse_input(McpFields, to_json(saving.fields))
    if isinstance(record, StoredMcpServer):
        await stage_server(batch, scope, record, fields)
    else:
        require_usable_id(runtime.tools, record.id)
        await check_server(scope, fields, None)
        await saving.stage(MCP_SERVERS, StoredMcpServer.sealed(record, fields, scope.platform.vault))


async def _adapter(saving: Saving) -> None:
    adapter = stored_adapter(saving.scope, saving.record.id, parse_input(AdapterFields, to_json(saving.fields)))
    if isinstance(saving.record, StoredAdapter) and adapter.type != saving.record.type:
        raise Invalid.field("type", "an adapter's type cannot change; the package must give it another id")
    await saving.stage(ADAPTERS, adapter.model_copy(update=saving.identity))


SAVE: dict[PartKind, Callable[[Saving], Awaitable[None]]] = {
    "agent": _agent,
    "skill": _skill,
    "function": _function,
    "mcp_server": _server,
    "adapter": _adapter,
}
