"""Copying an agent within its profile, where the copy can share what a package would have to carry."""

from pydantic import Field

from chalicelib.assistant.saving import exportable, prepare_agent
from chalicelib.automation.packages import Imported, fit_in
from chalicelib.automation.references import Edit, edit_of, save_with_edits
from chalicelib.automation.requirements import unmet_by_trigger
from chalicelib.automation.triggers import new_trigger
from chalicelib.platform.batch import Batch
from chalicelib.resources.agent_secrets import read_secrets
from chalicelib.resources.agents import AGENTS, Agent, NewAgent
from chalicelib.resources.base import CamelModel, Id, Name
from chalicelib.resources.profiles import profile_zone
from chalicelib.resources.scope import Scope
from chalicelib.resources.skills import SKILLS, Skill, packaged_skills, stage_packaged_skills
from chalicelib.resources.triggers import TRIGGERS, StoredTrigger, TriggerFields


class Copy(CamelModel):
    id: Id
    name: Name | None = None
    skills: bool = Field(True, description="The copy gets the skills that name the original, and its packaged ones.")
    triggers: bool = Field(False, description="The original's triggers are copied, disabled.")
    secrets: bool = Field(False, description="The copy gets the original's stored headers and identity secret.")


async def copy_agent(scope: Scope, original_id: str, wanted: Copy) -> Imported:
    """The copy is never public."""
    fields = NewAgent.model_validate(exportable(await AGENTS.get(scope, original_id)) | {"id": wanted.id})
    fields.branding.name = wanted.name
    if fields.assistant:
        fields.assistant.public = False
    warnings = await fit_in(scope, fields)
    triggers = await _copied_triggers(scope, original_id, wanted.id) if wanted.triggers else []
    warnings += [warning for trigger in triggers async for warning in unmet_by_trigger(scope, trigger)]

    def shared(skill: Skill) -> Skill:
        modes = skill.modes and list(dict.fromkeys([*skill.modes, wanted.id]))
        return skill.model_copy(update={"modes": modes})

    def adding(trigger: StoredTrigger) -> Edit:
        async def edit(batch: Batch) -> None:
            TRIGGERS.stage(batch, scope, trigger)

        return edit

    async def save(batch: Batch) -> tuple[Agent, list[Edit]]:
        secrets = await read_secrets(scope, original_id) if wanted.secrets else None
        agent = await AGENTS.stage_new(batch, scope, await prepare_agent(scope, fields, secrets=secrets))
        edits = [adding(trigger) for trigger in triggers]
        if wanted.skills:
            if packaged := await packaged_skills(scope, original_id):
                stage_packaged_skills(batch, scope, agent.id, packaged)
            own = [skill for skill in await SKILLS.all(scope) if original_id in (skill.modes or ())]
            edits += [edit_of(scope, SKILLS, skill.id, shared) for skill in own]
        return agent, edits

    return Imported(agent=await save_with_edits(scope, save), warnings=warnings)


async def _copied_triggers(scope: Scope, original_id: str, copy_id: str) -> list[StoredTrigger]:
    zone, changes = await profile_zone(scope), {"mode_id": copy_id, "enabled": False}
    originals = [each.narrow_to(TriggerFields) for each in await TRIGGERS.all(scope) if each.mode_id == original_id]
    return [new_trigger(scope, each.model_copy(update=changes), zone) for each in originals]
