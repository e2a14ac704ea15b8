"""Agents."""

from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.assistant.saving import change_agent, prepare_agent
from chalicelib.assistant.warnings import warnings_about
from chalicelib.platform.errors import NotFound
from chalicelib.platform.table import until_settled
from chalicelib.resources.agents import AGENTS, Agent, AgentFields, NewAgent, Revision
from chalicelib.resources.base import CamelModel, JsonObject
from chalicelib.resources.paging import Page, Paging, page_of
from chalicelib.resources.patch import Patch
from chalicelib.resources.revisions import agent_at, list_revisions

routes = Routes(__name__)


class SavedAgent(CamelModel):
    agent: Agent
    warnings: list[str] = Field(description="What is probably a mistake. The agent was saved all the same.")

    @property
    def etag(self) -> str:
        return self.agent.etag


async def with_warnings(call: Call, agent: Agent, given: JsonObject) -> SavedAgent:
    return SavedAgent(agent=agent, warnings=await warnings_about(call.runtime, call.scope, agent, given))


@routes.get("/v1/agents", needs="config:read", envelope="agents")
async def list_agents(call: Call, query: Paging) -> Page[Agent]:
    """List the built-in agents, then the profile's own."""
    return await page_of(await AGENTS.all(call.scope), lambda agent: f"{agent.source}/{agent.id}", query)


@routes.post("/v1/agents", needs="config:write", status=201)
async def create_agent(call: Call, body: NewAgent) -> SavedAgent:
    """Create an agent."""
    if body.assistant:
        body.assistant.fill_in_as_new()

    async def attempt() -> Agent:
        batch = call.scope.batch()
        created = await AGENTS.stage_new(batch, call.scope, await prepare_agent(call.scope, body))
        await batch.commit()
        return created

    return await with_warnings(call, await until_settled(attempt), call.json_object())


@routes.get("/v1/agents/{id}", needs="config:read", envelope="agent")
async def get_agent(call: Call, id: str) -> Agent:
    """One agent."""
    return await AGENTS.get(call.scope, id)


@routes.patch("/v1/agents/{id}", needs="config:write")
async def patch_agent(call: Call, id: str, body: Patch[AgentFields]) -> SavedAgent:
    """Change an agent. Runs that were already accepted keep the agent as it was."""
    return await with_warnings(call, await change_agent(call.scope, id, body.merged, call.if_match), body.changes)


@routes.delete("/v1/agents/{id}", needs="config:write")
async def delete_agent(call: Call, id: str) -> None:
    """Delete an agent. Its threads stay."""
    await AGENTS.delete(call.scope, id, call.if_match)


@routes.get("/v1/agents/{id}/revisions", needs="config:read", envelope="revisions", streams=True)
async def list_agent_revisions(call: Call, id: str, query: Paging) -> Page[Revision]:
    """List an agent's revisions, newest first."""
    return await list_revisions(call.scope, await AGENTS.get(call.scope, id), query)


@routes.post("/v1/agents/{id}/revisions/{number}/restore", needs="config:write", envelope="agent")
async def restore_revision(call: Call, id: str, number: str) -> Agent:
    """Save an earlier revision's fields again, as the next revision. The agent keeps the secrets that it has now."""
    if not (number.isascii() and number.isdigit() and len(number) < 10):
        raise NotFound(f"A revision is a number, and not {number[:50]!r}.")
    fields = (await agent_at(call.scope, id, int(number))).narrow_to(AgentFields)
    if fields.assistant:  # it is no new assistant, so what it had off stays off
        fields.assistant = fields.assistant.model_copy(update=dict(fields.assistant))
    return await change_agent(call.scope, id, lambda _: fields, call.if_match)
