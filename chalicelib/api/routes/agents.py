"""Agents."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.providers.model_names import require_model_names
from chalicelib.resources.agents import AGENTS, Agent, AgentFields, NewAgent, require_custom
from chalicelib.resources.paging import Page, Paging, page_of
from chalicelib.resources.patch import Patch

routes = Routes(__name__)


def _checked(agent: Agent) -> Agent:
    settings = agent.default_settings
    fallbacks = {f"defaultSettings.fallbackModels.{n}": name for n, name in enumerate(settings.fallback_models or [])}
    require_model_names({"defaultSettings.model": settings.model, **fallbacks})
    return agent.model_copy(update={"branding": agent.branding.model_copy(update={"name": agent.name})})


@routes.get("/v1/agents", envelope="agents")
async def list_agents(call: Call, query: Paging) -> Page[Agent]:
    """List the built-in agents, then the profile's own."""
    return await page_of(await AGENTS.all(call.scope), lambda agent: f"{agent.source}/{agent.id}", query)


@routes.post("/v1/agents", envelope="agent", status=201)
async def create_agent(call: Call, body: NewAgent) -> Agent:
    """Create an agent."""
    return await AGENTS.create(call.scope, _checked(Agent(**dict(body))))


@routes.get("/v1/agents/{id}", envelope="agent")
async def get_agent(call: Call, id: str) -> Agent:
    """One agent."""
    return await AGENTS.get(call.scope, id)


@routes.patch("/v1/agents/{id}", envelope="agent")
async def patch_agent(call: Call, id: str, body: Patch[AgentFields]) -> Agent:
    """Change an agent. Runs that were already accepted keep the agent as it was."""
    require_custom(id)
    return await AGENTS.update(call.scope, id, lambda agent: _checked(body.apply(agent)), call.if_match)


@routes.delete("/v1/agents/{id}")
async def delete_agent(call: Call, id: str) -> None:
    """Delete an agent. Its threads stay."""
    await AGENTS.delete(call.scope, id, call.if_match)
