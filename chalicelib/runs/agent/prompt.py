"""What an agent is told and offered at the start of a turn."""

from dataclasses import replace

from chalicelib.providers.messages import ModelRequest
from chalicelib.resources.agents import AGENTS, AgentSettings
from chalicelib.resources.templates import fill
from chalicelib.runs.agent.attachments import history_for
from chalicelib.runs.agent.output import instruction
from chalicelib.runs.engine.context import RunContext
from chalicelib.tools.tool import Tool

AGENTS_NAMED = 50


async def prepare(context: RunContext, settings: AgentSettings) -> tuple[ModelRequest, dict[str, Tool]]:
    extras = [extra for note in context.runtime.prompt_notes if (extra := await note(context))]
    switches = {name: True for extra in extras for name in extra.tools} | context.tool_switches
    tools = await context.runtime.tools.enabled(context.tool_context, switches)

    request = await opening_request(context, settings)
    schema = settings.output_schema if context.spec.output_schema is None else context.spec.output_schema
    paragraphs = [
        request.system,
        *(extra.note for extra in extras),
        await _colleagues(context) if "sub_agent" in tools else "",
        "" if schema is None else instruction(schema),
    ]
    return replace(request, system="\n\n".join(filter(None, paragraphs)), output_schema=schema), tools


async def opening_request(context: RunContext, settings: AgentSettings) -> ModelRequest:
    variables = (
        (settings.variables or {}) | (context.thread.thread_variables or {}) | (context.spec.input.variables or {})
    )
    model = context.spec.model or settings.model or await context.runtime.models.default_model()
    return ModelRequest(
        models=[model, *(settings.fallback_models or [])],
        system=fill(settings.system_prompt, variables),
        messages=await history_for(context, model),
        temperature=settings.temperature,
        reasoning=settings.reasoning,
    )


async def _colleagues(context: RunContext) -> str:
    agents = (await AGENTS.all(context.scope))[:AGENTS_NAMED]
    lines = (f"- {agent.id}: {(agent.branding.description or agent.name)[:200]}" for agent in agents)
    return "\n".join(["Agents that sub_agent can ask, by agentId:", *lines])
