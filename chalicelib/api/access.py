"""Who may call a route. It is decided before the body is read."""

import hmac
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pydantic import SecretStr

from chalicelib.api.call import Call
from chalicelib.api.limits import spend_by_method
from chalicelib.platform.errors import Forbidden, Unauthorized
from chalicelib.resources.profiles import PROFILES
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import read_settings

CONSOLE_BUDGET_FACTOR = 10


@dataclass(frozen=True)
class Access:
    admit: Callable[[Call], Awaitable[None]]
    """Raises, or sets the call's profile."""
    schemes: tuple[str, ...] = ()
    """The credentials that it takes, by their OpenAPI names."""
    body_bytes: int | None = None
    """A limit below the server's own."""


def matches(given: str | None, secret: SecretStr) -> bool:
    return hmac.compare_digest((given or "").encode(errors="replace"), secret.get_secret_value().encode())


def bearer_token(call: Call) -> str | None:
    scheme, _, token = (call.header("authorization") or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def _admit_owner(call: Call, *, bearer_works: bool) -> None:
    secrets, token = call.platform.secrets, bearer_token(call)
    call.by_relay = matches(call.header("x-relay-auth"), secrets.relay_secret)
    if call.by_relay:
        await spend_by_method(call, "console", CONSOLE_BUDGET_FACTOR)
    elif matches(token, secrets.api_token):
        await spend_by_method(call)
    else:
        await spend_by_method(call, "unauthenticated")  # a budget apart, so strangers cannot use up a client's
        wanted = "Authorization: Bearer <token>" if bearer_works else "x-relay-auth: <secret>"
        cause = "The credential is wrong" if token or call.header("x-relay-auth") else "There is no credential"
        raise Unauthorized(f"{cause}. Send the header {wanted}.")

    settings = await read_settings(call.platform.table)
    if not call.by_relay and not bearer_works:
        raise Unauthorized("This route takes the relay secret in the header x-relay-auth, and not the API token.")
    if not call.by_relay and not settings.public_api_enabled:
        raise Forbidden("The public API is switched off (the setting publicApiEnabled).", code="public_api_disabled")
    if chosen := call.header("x-profile-id"):
        await PROFILES.get(Scope(call.platform, chosen), chosen)
    call.profile_id = chosen or settings.active_profile_id


OWNER = Access(lambda call: _admit_owner(call, bearer_works=True), ("token", "relay"))
RELAY = Access(lambda call: _admit_owner(call, bearer_works=False), ("relay",))
ANYONE = Access(lambda call: spend_by_method(call, "unauthenticated"), body_bytes=64 * 1024)


async def _admit_all(call: Call) -> None:
    """Static files touch no storage, and one page load asks for dozens."""


STATIC = Access(_admit_all, body_bytes=1024)
