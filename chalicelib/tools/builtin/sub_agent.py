"""The `sub_agent` tool. It only says who is to be asked what: the run does the rest."""

from pydantic import Field

from chalicelib.resources.agents import AGENTS
from chalicelib.resources.base import CamelModel
from chalicelib.tools.decorator import tool
from chalicelib.tools.tool import Delegation, ToolContext, ToolError


class Task(CamelModel):
    agent_id: str = Field(min_length=1, max_length=128)
    message: str = Field(min_length=1, description="The whole task: the agent sees nothing else of this conversation.")


@tool(display_name="Sub-agent", category="agents", repeatable=True, contained=True, input_model=Task)
async def sub_agent(context: ToolContext, given: Task) -> Delegation:
    """Hands a task to another agent and gives its answer."""
    context.principal.require("delegate")
    if agent := await AGENTS.find(context.scope, given.agent_id):
        return Delegation(agent=agent, message=given.message)
    known = ", ".join(agent.id for agent in (await AGENTS.all(context.scope))[:100])
    raise ToolError(f"There is no agent with the id {given.agent_id!r}. The agents are: {known}.")
