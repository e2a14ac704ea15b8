"""Who is calling, and how often they may. Both are decided before the body is read."""

import hmac
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from pydantic import SecretStr

from chalicelib.api.call import Call
from chalicelib.api.cors import let_known_page_read
from chalicelib.api.user_access import for_named_user, signed_in_user, track_user
from chalicelib.platform.errors import Forbidden, RateLimited, Unauthorized
from chalicelib.platform.table import Key
from chalicelib.resources.credentials import Credential, valid_secret
from chalicelib.resources.keys import require_valid, use_key
from chalicelib.resources.principal import ADMIN, API_KEY, SOME_KEY, SOME_USER, Permission, Principal
from chalicelib.resources.profiles import PROFILES
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import ServerSettings, read_settings

WINDOW_SECONDS = 60


@dataclass(frozen=True)
class Access:
    """How a route learns who is calling. What the caller must be allowed to do is the route's `needs`."""

    admit: Callable[[Call, Permission], Awaitable[Scope | None]]
    """Gives the caller's principal and profile, or None for a stranger, and raises for a wrong credential."""
    schemes: Mapping[str, Principal] = field(default_factory=dict)
    """The credentials that it takes, by their OpenAPI names, and who has each."""
    body_bytes: int | None = None
    """A limit below the server's own."""


def matches(given: str | None, secret: SecretStr) -> bool:
    return hmac.compare_digest((given or "").encode(errors="replace"), secret.get_secret_value().encode())


def bearer_token(call: Call) -> str | None:
    scheme, _, token = (call.header("authorization") or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def _admit_operator(call: Call, needs: Permission) -> Scope:
    settings = await read_settings(call.platform.table)
    try:
        scope = await identify(call, settings, needs)
    except (Unauthorized, Forbidden) as refusal:
        if isinstance(refusal, Unauthorized):
            await let_known_page_read(call)
        await spend_by_method(call, "unauthenticated")  # a budget apart, so strangers cannot use up a client's
        raise
    principal = scope.principal
    if principal.user_id:
        await spend_by_method(call, client=scope.user_partition(principal.user_id, "rate"))
    else:
        await spend_by_method(call, "console" if principal.kind == "admin" else "", principal.rate_factor, principal.id)

    if needs == "admin" and principal.kind == "key" and not principal.role:
        raise Unauthorized("This route takes the relay secret in the header x-relay-auth, and not the API token.")
    if not (settings.public_api_enabled or "admin" in (principal.kind, principal.role)):
        raise Forbidden("The public API is switched off (the setting publicApiEnabled).", code="public_api_disabled")
    chosen = call.header("x-profile-id")
    if chosen and principal.bound_profile_id not in (None, chosen):
        raise Forbidden("This key is bound to another profile than the one in X-Profile-Id.")
    if chosen or principal.bound_profile_id:
        await PROFILES.get(scope, scope.profile_id)
    return await track_user(call, scope, needs)


async def identify(call: Call, settings: ServerSettings, needs: Permission) -> Scope:
    """Whose credential a request has. This neither counts the request nor says that it is allowed."""
    token = bearer_token(call)
    if _has_secret(call, settings, "relay_secret"):
        principal, call.recheck = ADMIN, partial(_require_secret, call, "relay_secret")
    elif _has_secret(call, settings, "api_token"):
        principal, call.recheck = API_KEY, partial(_require_secret, call, "api_token")
    elif key := await use_key(call.platform, token):
        principal, call.recheck = key.principal, partial(require_valid, call.platform, key.id)
    elif scope := await signed_in_user(call, token, settings.active_profile_id):
        return scope
    else:
        wanted = "Authorization: Bearer <token>" if API_KEY.can(needs) else "x-relay-auth: <secret>"
        cause = "The credential is wrong" if token or call.header("x-relay-auth") else "There is no credential"
        raise Unauthorized(f"{cause}. Send the header {wanted}.")
    profile_id = principal.bound_profile_id or call.header("x-profile-id") or settings.active_profile_id
    return Scope(call.platform, profile_id, for_named_user(call, principal))


def _has_secret(call: Call, settings: ServerSettings, name: Credential) -> bool:
    given = call.header("x-relay-auth") if name == "relay_secret" else bearer_token(call)
    return matches(given, valid_secret(call.platform, settings, name))


async def _require_secret(call: Call, name: Credential) -> None:
    if not _has_secret(call, await read_settings(call.platform.table), name):
        raise Unauthorized("The credential was replaced while this request was under way.")


async def _admit_anyone(call: Call, needs: Permission) -> None:
    await spend_by_method(call, "unauthenticated")


async def _admit_uncounted(call: Call, needs: Permission) -> None:
    """Static files touch no storage, and one page load asks for dozens."""


OPERATOR = Access(_admit_operator, {"token": API_KEY, "relay": ADMIN, "key": SOME_KEY, "user": SOME_USER})
ANYONE = Access(_admit_anyone, body_bytes=64 * 1024)
STATIC = Access(_admit_uncounted, body_bytes=1024)


async def spend(call: Call, budget: str, per_minute: int, client: str | None = None) -> None:
    """Counts a request against one of the client's budgets, in the table, so that every instance shares the count.

    A minute begins with its first request, and 0 is no limit. A client with no name is known by its IP address.
    """
    if not per_minute:
        return
    now = time.time()
    tally = await call.platform.table.count(Key(f"rate#{client or call.client_ip}", budget), 1, now + WINDOW_SECONDS)
    if tally.total > per_minute:
        wait = min(max(math.ceil(tally.expires_at - now), 1), WINDOW_SECONDS)
        raise RateLimited(f"The limit is {per_minute} {budget} a minute. Try again in {wait} s.", retry_after=wait)


async def spend_by_method(call: Call, who: str = "", factor: int = 1, client: str | None = None) -> None:
    settings = call.platform.settings
    if call.request.method in ("GET", "HEAD"):
        await spend(call, f"{who} reads".strip(), settings.reads_per_minute * factor, client)
    else:
        await spend(call, f"{who} writes".strip(), settings.writes_per_minute * factor, client)
