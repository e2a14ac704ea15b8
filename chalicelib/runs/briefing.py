"""What an agent is told and offered at the start of a turn."""

from dataclasses import replace

from chalicelib.providers.messages import ModelRequest
from chalicelib.resources.agents import AGENTS, AgentSettings
from chalicelib.resources.templates import fill
from chalicelib.runs.attachments import history_for
from chalicelib.runs.output import instruction
from chalicelib.runs.work import Work
from chalicelib.tools.tool import Tool

AGENTS_NAMED = 50


async def prepare(work: Work, settings: AgentSettings) -> tuple[ModelRequest, dict[str, Tool]]:
    extras = [extra for note in work.runtime.prompt_notes if (extra := await note(work))]
    switches = {name: True for extra in extras for name in extra.tools} | work.tool_switches
    tools = await work.runtime.tools.enabled(work.tool_context, switches)

    request = await opening_request(work, settings)
    schema = settings.output_schema if work.brief.output_schema is None else work.brief.output_schema
    paragraphs = [
        request.system,
        *(extra.note for extra in extras),
        await _colleagues(work) if "sub_agent" in tools else "",
        "" if schema is None else instruction(schema),
    ]
    return replace(request, system="\n\n".join(filter(None, paragraphs)), output_schema=schema), tools


async def opening_request(work: Work, settings: AgentSettings) -> ModelRequest:
    variables = (settings.variables or {}) | (work.thread.thread_variables or {}) | (work.brief.input.variables or {})
    model = work.brief.model or settings.model or await work.runtime.models.default_model()
    return ModelRequest(
        models=[model, *(settings.fallback_models or [])],
        system=fill(settings.system_prompt, variables),
        messages=await history_for(work, model),
        temperature=settings.temperature,
        reasoning=settings.reasoning,
    )


async def _colleagues(work: Work) -> str:
    agents = (await AGENTS.all(work.scope))[:AGENTS_NAMED]
    lines = (f"- {agent.id}: {(agent.branding.description or agent.name)[:200]}" for agent in agents)
    return "\n".join(["Agents that sub_agent can ask, by agentId:", *lines])
