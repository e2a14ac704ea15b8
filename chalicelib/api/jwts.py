"""Verifying the sign-in tokens of an identity provider. PyJWT is slow to load, so import this on first use."""

import asyncio
import logging
import math
import time
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import httpx2
import jwt
from pydantic import BaseModel, ConfigDict, ValidationError

from chalicelib.platform.egress import cause_of, egress
from chalicelib.platform.errors import SkerryError, Unauthorized, Unavailable
from chalicelib.platform.ports import Platform
from chalicelib.resources.principal import UserId
from chalicelib.resources.profiles import JwtSettings

log = logging.getLogger(__name__)

ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
"""Only those with a public key: under HMAC, anyone who can read the key set could sign."""
LEEWAY_SECONDS = 5
FRESH_SECONDS = 300
RETRY_SECONDS = 30
STALE_SECONDS = 3600
"""How long the keys outlast a provider that cannot be reached."""
FETCH_SECONDS = 5
BETWEEN_FETCHES_SECONDS = 1
KEY_SET_BYTES = 2**20


class SignedIn(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    sub: UserId
    group: UserId | None
    iat: float
    exp: float


@dataclass
class KeySet:
    """A provider's public keys. They are fetched again when they are old, and for a key id that is new."""

    url: str
    keys: list[jwt.PyJWK] = field(default_factory=list)
    failure: str | None = None
    tried_at: float = -math.inf
    fetched_at: float = -math.inf
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def find(self, platform: Platform, key_id: str | None) -> jwt.PyJWK:
        asked_at = time.monotonic()
        is_old = asked_at > self.tried_at + (RETRY_SECONDS if self.failure else FRESH_SECONDS)
        if is_old or not self._known(key_id):
            async with self.lock:  # one fetch serves all who wait, so made-up key ids cannot flood the provider
                if self.tried_at < asked_at:
                    await asyncio.sleep(max(self.tried_at + BETWEEN_FETCHES_SECONDS - time.monotonic(), 0))
                    await self._fetch(platform)
        if key := self._known(key_id):
            return key
        if self.failure:
            raise Unavailable(f"The keys at the profile's jwt.jwksUrl could not be read: {self.failure}.")
        raise Unauthorized("The token is signed with a key that is not at the profile's jwt.jwksUrl.")

    def _known(self, key_id: str | None) -> jwt.PyJWK | None:
        found = [key for key in self.keys if key_id in (None, key.key_id) and key.public_key_use in (None, "sig")]
        return found[0] if found and time.monotonic() < self.fetched_at + STALE_SECONDS else None

    async def _fetch(self, platform: Platform) -> None:
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                async with egress(platform, chosen_by="operator", max_bytes=KEY_SET_BYTES) as client:
                    reply = (await client.get(self.url)).raise_for_status()
            self.keys, self.failure = jwt.PyJWKSet.from_dict(reply.json()).keys, None
            self.fetched_at = time.monotonic()
        except httpx2.HTTPStatusError as error:
            self.failure = f"it answered with HTTP {error.response.status_code}"
        except (httpx2.HTTPError, SkerryError, TimeoutError) as error:
            self.failure = cause_of(error)
        except (jwt.PyJWTError, ValueError, AttributeError):
            self.failure = "it is not a JSON Web Key Set with a usable key"
        self.tried_at = time.monotonic()
        if self.failure:
            log.warning("The keys at a profile's jwt.jwksUrl could not be read: %s.", self.failure)


_key_set = lru_cache(256)(KeySet)


def is_for(settings: JwtSettings, token: str) -> bool:
    """Whether the token names this issuer and audience. Nothing about it is verified yet."""
    checks: Any = {"verify_signature": False, "verify_iss": True, "verify_aud": True}
    try:
        jwt.decode(token, options=checks, issuer=settings.issuer, audience=settings.audience)
    except jwt.PyJWTError:
        return False
    return True


async def verify(platform: Platform, settings: JwtSettings, token: str) -> SignedIn:
    try:
        header = jwt.get_unverified_header(token)
        if header.get("alg") not in ALGORITHMS:
            raise Unauthorized(f"The token must be signed with one of {', '.join(ALGORITHMS)}.")
        claims = jwt.decode(
            token,
            await _key_set(settings.jwks_url).find(platform, header.get("kid")),
            ALGORITHMS,
            issuer=settings.issuer,
            audience=settings.audience,
            leeway=LEEWAY_SECONDS,
            options={"require": ["exp", "sub"]},
        )
        group = claims.get(settings.group_claim) if settings.group_claim else None
        return SignedIn(sub=claims["sub"], group=group, iat=claims.get("iat", 0), exp=claims["exp"])
    except jwt.PyJWTError as error:
        raise Unauthorized(f"The token is not valid: {error}.") from None
    except ValidationError:
        raise Unauthorized("The token's sub and group must each be 1 to 128 visible ASCII characters.") from None
