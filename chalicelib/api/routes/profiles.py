"""Profiles: read and switched under /v1, made and changed under /app."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.automation import profile_erasure
from chalicelib.automation.triggers import retime_triggers
from chalicelib.knowledge.sites.sources import retime_sources
from chalicelib.platform.egress import check_url
from chalicelib.platform.errors import Forbidden
from chalicelib.resources.base import CamelModel, new_id
from chalicelib.resources.paging import Page, Paging, page_of
from chalicelib.resources.patch import Patch
from chalicelib.resources.profiles import PROFILES, Profile, ProfileFields, StoredProfile, activate
from chalicelib.resources.scope import Scope

routes = Routes(__name__)


class ProfileChoice(CamelModel):
    profile_id: str


def _checked(profile: StoredProfile) -> StoredProfile:
    if profile.jwt:
        check_url(profile.jwt.jwks_url, "jwt.jwksUrl")
    return profile


@routes.get("/v1/profiles", needs="config:read", envelope="profiles")
async def list_profiles(call: Call, query: Paging) -> Page[Profile]:
    """List profiles."""
    visible = [each for each in await PROFILES.all(call.scope) if call.principal.bound_profile_id in (None, each.id)]
    return await page_of(visible, lambda profile: profile.id, query)


@routes.get("/v1/profiles/active", needs="config:read", envelope="profile")
async def get_active_profile(call: Call) -> Profile:
    """The profile that this request acts for."""
    return await PROFILES.get(call.scope, call.scope.profile_id)


@routes.put("/v1/profiles/active", needs="config:write", envelope="profile")
async def set_active_profile(call: Call, body: ProfileChoice) -> Profile:
    """Switch the active profile."""
    if call.principal.bound_profile_id:
        raise Forbidden("A key that is bound to one profile cannot switch the active profile.")
    return await activate(call.platform, body.profile_id)


@routes.get("/v1/profiles/{id}", needs="config:read", envelope="profile")
async def get_profile(call: Call, id: str) -> Profile:
    """One profile."""
    if call.principal.bound_profile_id not in (None, id):
        raise PROFILES.missing(id)
    return await PROFILES.get(call.scope, id)


@routes.post("/app/profiles", needs="admin", envelope="profile", status=201)
async def create_profile(call: Call, body: ProfileFields) -> Profile:
    """Create a profile."""
    return await PROFILES.create(call.scope, _checked(StoredProfile(id=new_id("prf"), **dict(body))))


@routes.patch("/app/profiles/{id}", needs="admin", envelope="profile")
async def patch_profile(call: Call, id: str, body: Patch[ProfileFields]) -> Profile:
    """Change a profile."""
    profile = await PROFILES.update(call.scope, id, lambda old: _checked(body.apply(old)), call.if_match)
    await retime_triggers(Scope(call.platform, id))
    await retime_sources(Scope(call.platform, id))
    return profile


@routes.delete("/app/profiles/{id}", needs="admin")
async def erase_profile(call: Call, id: str) -> None:
    """Erase a profile with all that it owns, stop its runs and revoke its keys."""
    await profile_erasure.erase_profile(call.runtime, id, call.if_match)
