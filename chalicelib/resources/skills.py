"""Skills: saved prompts. Every agent run reads their menu, so that is kept apart from the prompts, and small."""

from pydantic import Field, field_validator

from chalicelib.platform.batch import Batch
from chalicelib.platform.table import Delete, Key, Put
from chalicelib.resources.base import CamelModel, Id, Name
from chalicelib.resources.repository import Installable, Repository
from chalicelib.resources.scope import Scope

SUMMARY_LENGTH = 200


class SkillFields(CamelModel):
    prompt: str = Field(max_length=2**20)
    display_name: str | None = Field(None, max_length=500)
    description: str | None = Field(None, max_length=10_000)
    tags: list[Name] = Field(default_factory=list, max_length=100)
    is_favorite: bool = False
    modes: list[Id] | None = Field(None, max_length=500, description="The agents that may use it; all, if none.")

    @field_validator("prompt")
    @classmethod
    def _not_blank(cls, prompt: str) -> str:
        if not prompt.strip():
            raise ValueError("the prompt is blank")
        return prompt


class Skill(SkillFields, Installable):
    pass


class PackagedSkill(SkillFields):
    id: Id | None = None


class Packaged(CamelModel):
    skills: list[PackagedSkill]


class Listing(CamelModel):
    id: str
    name: str | None = None
    summary: str
    modes: list[str] | None = None
    favorite: bool = False

    @classmethod
    def of(cls, skill: Skill | PackagedSkill) -> "Listing":
        summary = " ".join((skill.description or skill.prompt).lstrip()[:SUMMARY_LENGTH].split())
        name = " ".join((skill.display_name or "").split()) or None
        return cls(id=str(skill.id), name=name, summary=summary, modes=skill.modes, favorite=skill.is_favorite)


class MenuPart(CamelModel):
    listings: list[Listing]


class Skills(Repository[Skill]):
    def stage(self, batch: Batch, scope: Scope, record: Skill) -> Skill:
        batch.add(Put(_menu_key(scope, f"own#{record.id}"), MenuPart(listings=[Listing.of(record)]).encode()))
        return super().stage(batch, scope, record)

    def stage_removal(self, batch: Batch, scope: Scope, record: Skill) -> None:
        batch.add(Delete(_menu_key(scope, f"own#{record.id}")))
        super().stage_removal(batch, scope, record)


SKILLS = Skills("skill", Skill, "skills")


def _menu_key(scope: Scope, part: str) -> Key:
    return Key(scope.partition("skill-menu"), part)


def _packaged_key(scope: Scope, agent_id: str) -> Key:
    return Key(scope.partition("packaged-skills"), agent_id)


def stage_packaged_skills(batch: Batch, scope: Scope, agent_id: str, skills: list[PackagedSkill]) -> None:
    own = [skill.model_copy(update={"modes": [agent_id]}) for skill in skills]
    batch.add(
        Put(_packaged_key(scope, agent_id), Packaged(skills=own).encode()),
        Put(_menu_key(scope, f"package#{agent_id}"), MenuPart(listings=[Listing.of(skill) for skill in own]).encode()),
    )


def packaged_skill_keys(scope: Scope, agent_id: str) -> list[Key]:
    return [_packaged_key(scope, agent_id), _menu_key(scope, f"package#{agent_id}")]


async def menu(scope: Scope, agent_id: str | None) -> list[Listing]:
    """The skills that an agent may use, favourites first. With no agent, all the profile's own."""
    items = await scope.table.query(scope.partition("skill-menu"), prefix="" if agent_id else "own#")
    listings = (listing for item in items for listing in MenuPart.model_validate_json(item.value).listings)
    usable = {each.id: each for each in listings if not agent_id or not each.modes or agent_id in each.modes}
    return sorted(usable.values(), key=lambda listing: (not listing.favorite, listing.id))


async def packaged_skills(scope: Scope, agent_id: str) -> list[PackagedSkill]:
    item = await scope.table.get(_packaged_key(scope, agent_id))
    return Packaged.model_validate_json(item.value).skills if item else []


async def read_skills(scope: Scope, agent_id: str | None, listings: list[Listing]) -> list[PackagedSkill]:
    """What came in the agent's package wins over a skill of the profile's with the same id."""
    packaged = {skill.id: skill for skill in await packaged_skills(scope, agent_id)} if agent_id else {}
    found = [packaged.get(listing.id) or await SKILLS.find(scope, listing.id) for listing in listings]
    return [skill.narrow_to(PackagedSkill) for skill in found if skill]
