"""What a client may learn before it has a credential."""

from chalicelib.api.access import ANYONE
from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.resources.base import CamelModel
from chalicelib.resources.server_settings import read_settings

routes = Routes(__name__, ANYONE)


class AuthInfo(CamelModel):
    public_api_enabled: bool
    token_configured: bool
    instructions: str


@routes.get("/v1/auth/info", needs="public")
async def get_auth_info(call: Call) -> AuthInfo:
    """Whether the public API is on, and how to authenticate."""
    return AuthInfo(
        public_api_enabled=(await read_settings(call.platform.table)).public_api_enabled,
        token_configured=bool(call.platform.secrets.api_token.get_secret_value()),
        instructions="Send the header Authorization: Bearer <token>. `skerry token` prints the token, and the "
        "console's settings show it. It works while the setting publicApiEnabled is on.",
    )
