"""Profiles: the owners of everything else."""

from contextlib import suppress
from functools import cache
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator, ConfigDict, Field

from chalicelib.platform.errors import Conflict
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import Key, until_settled
from chalicelib.resources.base import CamelModel, Id, JsonObject, Name, Time, now
from chalicelib.resources.origins import Origin
from chalicelib.resources.repository import Record, Repository
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import DEFAULT_PROFILE_ID, settings_write

_zones = cache(available_timezones)


def _known_zone(name: str) -> str:
    if name not in _zones():
        raise ValueError("this is not an IANA time zone name, such as Europe/Rome")
    return name


TimeZone = Annotated[str, AfterValidator(_known_zone)]


class ProfilePreferences(CamelModel):
    """Apps keep preferences of their own here too."""

    model_config = ConfigDict(extra="allow")

    timezone: TimeZone = "UTC"


class UserGrant(CamelModel):
    """What a user's token is good for."""

    agent_ids: list[Id] = Field(min_length=1, max_length=50, description="The agents that the user may run.")
    origins: list[Origin] | None = Field(None, max_length=20, description="The web pages that may use the token.")


class JwtSettings(UserGrant):
    """Accepts the sign-in tokens of the operator's identity provider, with `sub` as the user."""

    jwks_url: str
    issuer: Name
    audience: Name
    group_claim: Name | None = Field(None, description="The claim that holds the user's group.")


class ProfileFields(CamelModel):
    name: Name
    email: str = ""
    avatar_url: str = ""
    tier: Name = "free"
    accessible_modes: list[str] = Field(default_factory=list)
    license: JsonObject = Field(default_factory=dict)
    organization: JsonObject | str = Field(default_factory=dict)
    preferences: ProfilePreferences = Field(default_factory=ProfilePreferences)
    onboarding_complete: bool = False
    jwt: JwtSettings | None = None


class Profile(ProfileFields):
    id: str
    created_at: Time = Field(default_factory=now)
    last_accessed_at: Time = Field(default_factory=now, description="When it was last made the active profile.")


class StoredProfile(Profile, Record):
    pass


class Profiles(Repository[StoredProfile]):
    """One list for the whole installation, in which the default profile appears when it is first looked for."""

    def key(self, scope: Scope, record_id: str) -> Key:
        return Key("profiles", record_id)

    async def get(self, scope: Scope, record_id: str) -> StoredProfile:
        if record_id == DEFAULT_PROFILE_ID and not await self.find(scope, record_id):
            with suppress(Conflict):
                await self.create(scope, StoredProfile(id=record_id, name="Default"))
        return await super().get(scope, record_id)

    async def all(self, scope: Scope) -> list[StoredProfile]:
        await self.get(scope, DEFAULT_PROFILE_ID)
        return await super().all(scope)


PROFILES = Profiles("profile", StoredProfile, "profiles")


async def profile_zone(scope: Scope) -> str:
    return (await PROFILES.get(scope, scope.profile_id)).preferences.timezone


async def activate(platform: Platform, profile_id: str) -> StoredProfile:
    """One transaction does both writes, so a profile that is erased meanwhile cannot become the active one."""
    scope = Scope(platform, profile_id)

    async def attempt() -> StoredProfile:
        old, batch = await PROFILES.get(scope, profile_id), scope.batch()
        profile = PROFILES.stage(batch, scope, old.model_copy(update={"last_accessed_at": now()}))
        batch.add(await settings_write(scope.table, lambda was: was.model_copy(update={"active_profile_id": old.id})))
        await batch.commit()
        return profile

    return await until_settled(attempt)
