"""Requests that are made for a user, or by one."""

from pydantic import Field, ValidationError

from chalicelib.api.call import Call
from chalicelib.platform.errors import Invalid
from chalicelib.resources.base import CamelModel, invalid_input
from chalicelib.resources.principal import Principal, UserId


class UserHeaders(CamelModel):
    user_id: UserId | None = Field(None, alias="X-User-Id")
    group_id: UserId | None = Field(None, alias="X-Group-Id")


def _user_headers(call: Call) -> UserHeaders:
    """An empty header is refused: a backend that has lost its user's id must not get its key's full rights."""
    try:
        return UserHeaders.model_validate({name: call.header(name.lower()) for name in ("X-User-Id", "X-Group-Id")})
    except ValidationError as error:
        raise invalid_input(error) from None


def for_named_user(call: Call, principal: Principal) -> Principal:
    """A backend's principal, narrowed to the user whom its request names."""
    named = _user_headers(call)
    if named.group_id and not named.user_id:
        raise Invalid.field("X-Group-Id", "send X-User-Id with it")
    return principal.model_copy(update=dict(named))
