"""Agent packages: an agent with its skills and triggers, and none of its installation's secrets."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final, Literal, NamedTuple

from pydantic import Field

from chalicelib.assistant.publishing import claim_address
from chalicelib.assistant.saving import exportable, prepare_agent
from chalicelib.automation.requirements import connectors_needed, unmet, unmet_by_trigger
from chalicelib.automation.trigger_backlog import install_backlog, stage_triggers
from chalicelib.automation.triggers import new_trigger
from chalicelib.platform.errors import Conflict, Invalid, Problem
from chalicelib.platform.table import until_settled
from chalicelib.resources.agents import AGENTS, Agent, NewAgent
from chalicelib.resources.base import CamelModel, Name, new_id
from chalicelib.resources.knowledge import BASES
from chalicelib.resources.profiles import profile_zone
from chalicelib.resources.scope import Scope
from chalicelib.resources.skills import PackagedSkill, menu, read_skills, stage_packaged_skills
from chalicelib.resources.triggers import TRIGGERS, StoredTrigger, TriggerFields, TriggerTemplate
from chalicelib.runs.runtime import Runtime

SCHEMA: Final = "caiioo.agent.package/v1"


class ToolRequirement(CamelModel):
    tool_id: Name
    enabled: bool = False


class ConnectorRequirement(CamelModel):
    provider: Name


class Package(CamelModel):
    format: Literal["caiioo.agent.package/v1"] = Field(alias="$schema")
    agent: NewAgent
    tool_requirements: list[ToolRequirement] = Field(default_factory=list, max_length=10_000)
    connector_requirements: list[ConnectorRequirement] = Field(default_factory=list, max_length=100)
    trigger_templates: list[TriggerTemplate] = Field(default_factory=list, max_length=10_000)
    skills: list[PackagedSkill] = Field(default_factory=list, max_length=10_000)


class Imported(CamelModel):
    agent: Agent
    warnings: list[str] = Field(description="What the agent needs and this installation lacks.")


class Plan(NamedTuple):
    fields: NewAgent
    triggers: list[StoredTrigger]
    warnings: list[str]


async def export_agent(scope: Scope, agent_id: str) -> Package:
    agent = await AGENTS.get(scope, agent_id)
    skills = await read_skills(scope, agent.id, await menu(scope, agent.id))
    switches = agent.default_settings.enabled_tools
    return Package(
        format=SCHEMA,
        agent=NewAgent.model_validate(exportable(agent)),
        tool_requirements=[ToolRequirement(tool_id=name, enabled=on) for name, on in switches.items() if name],
        connector_requirements=[ConnectorRequirement(provider=name) for name in connectors_needed(agent)],
        trigger_templates=[t.narrow_to(TriggerTemplate) for t in await TRIGGERS.all(scope) if t.mode_id == agent.id],
        skills=[skill.model_copy(update={"modes": None}) for skill in skills],
    )


async def plan_import(runtime: Runtime, scope: Scope, package: Package) -> Plan:
    """Stores nothing."""
    fields = package.agent.model_copy(deep=True)
    fields.default_settings.enabled_tools |= {need.tool_id: True for need in package.tool_requirements if need.enabled}
    warnings = await fit_in(scope, fields)
    connectors = [need.provider for need in package.connector_requirements]
    warnings += [warning async for warning in unmet(runtime, scope, Agent(**dict(fields)), connectors)]
    triggers = await _triggers(scope, package)
    warnings += [warning for trigger in triggers async for warning in unmet_by_trigger(scope, trigger)]
    return Plan(fields, triggers, warnings)


async def import_agent(runtime: Runtime, scope: Scope, package: Package) -> Imported:
    """Everything is checked before anything is stored."""
    fields, triggers, warnings = await plan_import(runtime, scope, package)
    skills = [skill.model_copy(update={"id": skill.id or new_id("skl")}) for skill in package.skills]
    if len({skill.id for skill in skills}) < len(skills):
        raise Invalid.field("package.skills", "two skills have the same id")

    async def attempt() -> tuple[Agent, str | None]:
        batch = scope.batch()
        with _within("package.agent"):
            agent = await AGENTS.stage_new(batch, scope, await prepare_agent(scope, fields))
        if skills:
            stage_packaged_skills(batch, scope, agent.id, skills)
        backlog_id = stage_triggers(batch, scope, triggers)
        await batch.commit()
        return agent, backlog_id

    agent, backlog_id = await until_settled(attempt)
    if backlog_id:
        await install_backlog(scope, backlog_id)
    return Imported(agent=agent, warnings=warnings)


async def fit_in(scope: Scope, fields: NewAgent) -> list[str]:
    """Takes out what would keep the agent from being saved here, and says what it took."""
    settings = fields.default_settings
    missing = [base_id for base_id in settings.knowledge_base_ids or [] if not await BASES.find(scope, base_id)]
    warnings = [f"The knowledge base {name!r} is not here, and was taken out of knowledgeBaseIds." for name in missing]
    if missing:
        settings.knowledge_base_ids = [name for name in settings.knowledge_base_ids or [] if name not in missing]
    if fields.assistant and fields.assistant.public:
        try:
            await claim_address(scope, fields.id)
        except Conflict as taken:
            fields.assistant.public = False
            warnings.append(f"{taken} This one is not public.")
    return warnings


async def _triggers(scope: Scope, package: Package) -> list[StoredTrigger]:
    zone, triggers = await profile_zone(scope), []
    for index, template in enumerate(package.trigger_templates):
        with _within(f"package.triggerTemplates.{index}"):
            fields = TriggerFields(**dict(template), mode_id=package.agent.id, enabled=False)
            triggers.append(new_trigger(scope, fields, zone))
    return triggers


@contextmanager
def _within(path: str) -> Iterator[None]:
    """Names a wrong field by its whole path in the request."""
    try:
        yield
    except Invalid as error:
        details = [Problem(f"{path}.{problem.path}", problem.message) for problem in error.details]
        raise Invalid(f"{path}.{error}" if details else str(error), code=error.code, details=details) from None
