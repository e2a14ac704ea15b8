"""The installation's settings, for its own apps."""

from typing import Annotated

from pydantic import AfterValidator, Field

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.providers.vendors import require_model_names
from chalicelib.resources.base import CamelModel
from chalicelib.resources.credentials import read_secret, rotate
from chalicelib.resources.patch import Patch
from chalicelib.resources.server_settings import Preferences, ServerSettings, change_settings, read_settings

routes = Routes(__name__)


def _fits_a_header(secret: str) -> str:
    if not (secret.isascii() and secret.isprintable()) or " " in secret:
        raise ValueError("use only ASCII letters, digits and punctuation, with no spaces")
    return secret


ChosenSecret = Annotated[str, Field(min_length=8, max_length=512), AfterValidator(_fits_a_header)]


class ApiToken(CamelModel):
    token: str


class NewToken(CamelModel):
    token: ChosenSecret | None = Field(None, description="Without it, the server makes one.")


class RelaySecret(CamelModel):
    secret: str


class NewRelaySecret(CamelModel):
    secret: ChosenSecret | None = Field(None, description="Without it, the server makes one.")


@routes.get("/app/token", needs="admin")
async def get_token(call: Call) -> ApiToken:
    """The API token."""
    return ApiToken(token=await read_secret(call.platform, "api_token"))


@routes.post("/app/token/rotate", needs="admin")
async def rotate_token(call: Call, body: NewToken) -> ApiToken:
    """Replace the API token. The old one never works again."""
    return ApiToken(token=await rotate(call.platform, "api_token", body.token))


@routes.post("/app/relay-secret/rotate", needs="admin")
async def rotate_relay_secret(call: Call, body: NewRelaySecret) -> RelaySecret:
    """Replace the relay secret. The old one never works again."""
    return RelaySecret(secret=await rotate(call.platform, "relay_secret", body.secret))


@routes.get("/app/settings", needs="admin", envelope="settings")
async def get_settings(call: Call) -> Preferences:
    """The settings."""
    return await read_settings(call.platform.table)


@routes.patch("/app/settings", needs="admin", envelope="settings")
async def patch_settings(call: Call, body: Patch[Preferences]) -> Preferences:
    """Change settings."""

    def change(settings: ServerSettings) -> ServerSettings:
        changed = body.apply(settings)
        require_model_names({"defaultModel": changed.default_model})
        return changed

    return await change_settings(call.platform.table, change)
