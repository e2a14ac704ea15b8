"""API keys, each with a role."""

from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.resources import keys
from chalicelib.resources.base import CamelModel, iso
from chalicelib.resources.keys import KEYS, ApiKey, KeyFields
from chalicelib.resources.paging import Page, Paging, page_of

routes = Routes(__name__)


class IssuedKey(CamelModel):
    key: ApiKey
    secret: str = Field(description="Shown only in this reply. Send it as a bearer token.")


@routes.get("/app/keys", needs="admin", envelope="keys")
async def list_keys(call: Call, query: Paging) -> Page[ApiKey]:
    """List the keys, oldest first, without their secrets."""
    return await page_of(await KEYS.all(call.scope), lambda key: iso(key.created_at) + key.id, query)


@routes.post("/app/keys", needs="admin", status=201)
async def create_key(call: Call, body: KeyFields) -> IssuedKey:
    """Make a key."""
    key, secret = await keys.create_key(call.scope, body)
    return IssuedKey(key=key, secret=secret)


@routes.get("/app/keys/{id}", needs="admin", envelope="key")
async def get_key(call: Call, id: str) -> ApiKey:
    """One key."""
    return await KEYS.get(call.scope, id)


@routes.delete("/app/keys/{id}", needs="admin")
async def revoke_key(call: Call, id: str) -> None:
    """Revoke a key, and end its open streams. Runs that it started go on."""
    await KEYS.delete(call.scope, id)
