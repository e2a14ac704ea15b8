"""The people in the operator's own product: tokens for their browsers, and what is kept of them."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.resources import users
from chalicelib.resources.base import JsonObject
from chalicelib.resources.paging import Page
from chalicelib.resources.user_tokens import NewUserToken, UserToken, issue_token
from chalicelib.runs import user_data

routes = Routes(__name__)


@routes.post("/v1/user-tokens", needs="users:write", status=201, audited=False)
async def create_user_token(call: Call, body: NewUserToken) -> UserToken:
    """A token with which a user's browser can call the API as that user."""
    return await issue_token(call.scope, body)


@routes.get("/v1/users", needs="users:read", envelope="users")
async def list_users(call: Call, query: users.UserQuery) -> Page[users.User]:
    """List the users who have written something, by id."""
    return await users.list_users(call.scope, query)


@routes.get("/v1/users/{id}/export", needs="users:read", streams=True)
async def export_user(call: Call, id: str) -> JsonObject:
    """All that is kept of a user: `user`, and a list for each kind of record, such as `threads` and `runs`."""
    return await user_data.export_user(call.runtime, call.scope, id)


@routes.delete("/v1/users/{id}", needs="users:write")
async def erase_user(call: Call, id: str) -> None:
    """Revoke a user's tokens, stop their runs, and erase all that is kept of them."""
    await user_data.erase_user(call.runtime, call.scope, id)
