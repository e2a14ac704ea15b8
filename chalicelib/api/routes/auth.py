"""How to authenticate, and what a credential may do."""

from contextlib import suppress

from pydantic import Field

from chalicelib.api.access import ANYONE, identify
from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.platform.errors import Forbidden, Invalid, Unauthorized
from chalicelib.resources.base import CamelModel
from chalicelib.resources.principal import Kind, Permission, Role
from chalicelib.resources.profiles import PROFILES
from chalicelib.resources.server_settings import read_settings

routes = Routes(__name__, ANYONE)

ROLES: dict[Kind, Role] = {"admin": "admin", "key": "editor"}


class AuthInfo(CamelModel):
    public_api_enabled: bool
    token_configured: bool
    instructions: str
    kind: Kind | None = Field(None, description="It and the fields below come only with a valid credential.")
    role: Role | None = Field(None, description="The relay secret counts as `admin`, and the API token as `editor`.")
    permissions: list[Permission] | None = Field(None, description="Each route names one as its `x-permission`.")
    key_id: str | None = None
    profile_id: str | None = Field(None, description="The profile that the request acts for.")
    profile_name: str | None = None
    bound_to_profile: bool | None = None
    base_url: str | None = Field(None, description="Where outsiders reach this server.")


@routes.get("/v1/auth/info", needs="public")
async def get_auth_info(call: Call) -> AuthInfo:
    """Whether the public API is on, how to authenticate, and what the request's credential may do."""
    settings = await read_settings(call.platform.table)
    info = AuthInfo(
        public_api_enabled=settings.public_api_enabled,
        token_configured=bool(call.platform.secrets.api_token.get_secret_value()),
        instructions="Send the header Authorization: Bearer <token>. `skerry token` prints the token, and the "
        "console's settings show it. It works while the setting publicApiEnabled is on.",
    )
    with suppress(Unauthorized, Forbidden, Invalid):
        scope = await identify(call, settings, "public")
        caller = scope.principal
        info.kind, info.role, info.permissions = caller.kind, caller.role or ROLES.get(caller.kind), caller.permissions
        info.key_id, info.base_url = caller.id, call.base_url
        info.profile_id, info.bound_to_profile = scope.profile_id, bool(caller.bound_profile_id)
        profile = await PROFILES.find(scope, scope.profile_id)
        info.profile_name = profile.name if profile else None
    return info
