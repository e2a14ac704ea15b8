"""The installation's settings, for its own apps."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.providers.vendors import require_model_names
from chalicelib.resources.base import CamelModel
from chalicelib.resources.patch import Patch
from chalicelib.resources.server_settings import Preferences, ServerSettings, change_settings, read_settings

routes = Routes(__name__)


class ApiToken(CamelModel):
    token: str


@routes.get("/app/token", needs="admin")
async def get_token(call: Call) -> ApiToken:
    """The API token."""
    return ApiToken(token=call.platform.secrets.api_token.get_secret_value())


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
