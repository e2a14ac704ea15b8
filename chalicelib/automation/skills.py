"""Offering skills to agents: their names in the system prompt, and the tool that reads one."""

from pydantic import BaseModel, Field, JsonValue

from chalicelib.resources.skills import Listing, menu, read_skills
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.runtime import PromptNote
from chalicelib.tools.tool import Tool, ToolContext, ToolError, typed

NAMED_IN_PROMPT = 30


class Choice(BaseModel):
    skill: str = Field("", description="The skill's name or id. Leave it out to list all the skills.")


def _line(listing: Listing) -> str:
    label = f"{listing.name} ({listing.id})" if listing.name else listing.id
    return f"- {label}: {listing.summary}"


async def offer_skills(context: RunContext) -> PromptNote | None:
    agent = context.spec.agent
    if agent is None or not context.principal.can("private_tools"):
        return None
    if not context.tool_switches.get(USE_SKILL.name, True) or not (listings := await menu(context.scope, agent.id)):
        return None
    lines = ["You have these skills. When one fits the request, read it with use_skill and follow its instructions."]
    lines += map(_line, listings[:NAMED_IN_PROMPT])
    if more := listings[NAMED_IN_PROMPT:]:
        lines.append(f"There are {len(more)} more: use_skill with no input lists them all.")
    return PromptNote("\n".join(lines), (USE_SKILL.name,))


async def _use_skill(context: ToolContext, given: Choice) -> JsonValue:
    agent_id = context.agent.id if context.agent else None
    listings = await menu(context.scope, agent_id)
    if not (wanted := " ".join(given.skill.split()).casefold()):
        return {"skills": [{"id": each.id, "name": each.name, "summary": each.summary} for each in listings]}
    chosen = [each for each in listings if wanted in (each.id.casefold(), (each.name or "").casefold())]
    if len(chosen) > 1:
        raise ToolError("Several skills have that name. Give the id of one:\n" + "\n".join(map(_line, chosen)))
    for skill in await read_skills(context.scope, agent_id, chosen):
        return {"id": skill.id, "name": skill.display_name, "prompt": skill.prompt}
    raise ToolError(f"There is no skill {given.skill[:200]!r} here. use_skill with no input lists the skills.")


USE_SKILL = Tool(
    name="use_skill",
    description="Reads a skill: saved instructions for a kind of task.",
    input_schema=Choice.model_json_schema(),
    run=typed(Choice, _use_skill),
    repeatable=True,
    contained=True,
)
