"""Skills."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.resources.base import new_id
from chalicelib.resources.paging import Page, Paging
from chalicelib.resources.patch import Patch
from chalicelib.resources.skills import SKILLS, Skill, SkillFields

routes = Routes(__name__)


@routes.get("/v1/skills", needs="config:read", envelope="skills")
async def list_skills(call: Call, query: Paging) -> Page[Skill]:
    """List the profile's skills, without those that came in packages."""
    return await SKILLS.page(call.scope, query)


@routes.post("/v1/skills", needs="config:write", envelope="skill", status=201)
async def create_skill(call: Call, body: SkillFields) -> Skill:
    """Save a skill."""
    return await SKILLS.create(call.scope, Skill(id=new_id("skl"), **dict(body)))


@routes.get("/v1/skills/{id}", needs="config:read", envelope="skill")
async def get_skill(call: Call, id: str) -> Skill:
    """One skill."""
    return await SKILLS.get(call.scope, id)


@routes.patch("/v1/skills/{id}", needs="config:write", envelope="skill")
async def patch_skill(call: Call, id: str, body: Patch[SkillFields]) -> Skill:
    """Change a skill."""
    return await SKILLS.update(call.scope, id, body.apply, call.if_match)


@routes.delete("/v1/skills/{id}", needs="config:write")
async def delete_skill(call: Call, id: str) -> None:
    """Delete a skill."""
    await SKILLS.delete(call.scope, id, call.if_match)
