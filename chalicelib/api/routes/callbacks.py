"""The secret with which a profile's callbacks are signed."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.resources.base import CamelModel
from chalicelib.runs.signing import rotate_signing_secret, signing_secret

routes = Routes(__name__)


class SigningSecret(CamelModel):
    secret: str


@routes.get("/v1/callbacks/secret", needs="config:write")
async def get_callback_secret(call: Call) -> SigningSecret:
    """The Standard Webhooks secret that verifies this profile's callbacks."""
    return SigningSecret(secret=await signing_secret(call.scope))


@routes.post("/v1/callbacks/rotate-secret", needs="config:write")
async def rotate_callback_secret(call: Call) -> SigningSecret:
    """Replace the secret. Every later try of a callback is signed with the new one."""
    return SigningSecret(secret=await rotate_signing_secret(call.scope))
