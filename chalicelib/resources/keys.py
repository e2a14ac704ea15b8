"""API keys. A secret names its key, so one read finds it; of the secret itself only a hash is stored."""

import hashlib
import hmac
import re
import secrets
from contextlib import suppress
from datetime import timedelta

from pydantic import Field

from chalicelib.platform.errors import Invalid, StorageUnavailable, Unauthorized
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import Check, ConditionFailed, Key, Put, until_settled
from chalicelib.resources.base import CamelModel, Id, Name, Time, now
from chalicelib.resources.principal import Principal, Role
from chalicelib.resources.profiles import PROFILES
from chalicelib.resources.repository import Record, Repository
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import DEFAULT_PROFILE_ID

SECRET = re.compile(r"skerry_([0-9a-f]{16})_[0-9a-f]{48}")
PREFIX_LENGTH = 15
NOTE_USE_EVERY = timedelta(minutes=1)


class KeyFields(CamelModel):
    name: Name
    role: Role
    profile_id: Id | None = Field(None, description="The only profile that it opens.")
    expires_at: Time | None = None
    rate_factor: int = Field(1, ge=1, le=1000, description="Multiplies its rate limits. The console needs about 10.")


class ApiKey(KeyFields):
    id: str
    prefix: str = Field(description="How its secret begins.")
    created_at: Time = Field(default_factory=now)
    last_used_at: Time | None = Field(None, description="To the minute.")


class StoredKey(ApiKey, Record):
    secret_hash: str

    @property
    def principal(self) -> Principal:
        return Principal(
            kind="key", id=self.id, role=self.role, bound_profile_id=self.profile_id, rate_factor=self.rate_factor
        )


class Keys(Repository[StoredKey]):
    """One list for the whole installation."""

    def key(self, scope: Scope, record_id: str) -> Key:
        return Key("keys", record_id)


KEYS = Keys("key", StoredKey, "keys")


def _hashed(secret: str) -> str:
    """A secret is 192 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


async def create_key(scope: Scope, fields: KeyFields) -> tuple[StoredKey, str]:
    """Gives the key and its secret."""
    if fields.expires_at and fields.expires_at <= now():
        raise Invalid.field("expiresAt", "this time has passed")
    number = secrets.token_hex(8)
    secret = f"skerry_{number}_{secrets.token_hex(24)}"
    key = StoredKey(id=f"key_{number}", prefix=secret[:PREFIX_LENGTH], secret_hash=_hashed(secret), **dict(fields))

    async def attempt() -> StoredKey:
        batch = scope.batch()
        if key.profile_id:  # a profile that is erased meanwhile must leave no key behind
            profile = await PROFILES.get(scope, key.profile_id)
            batch.add(Check(PROFILES.key(scope, profile.id), profile.version))
        stored = KEYS.stage(batch, scope, key)
        await batch.commit()
        return stored

    return await until_settled(attempt), secret


async def use_key(platform: Platform, secret: str | None) -> StoredKey | None:
    """The key that has this secret, or None if there is none. One that has expired is refused."""
    if not (secret and (parts := SECRET.fullmatch(secret))):
        return None
    scope = Scope(platform, DEFAULT_PROFILE_ID)
    key = await KEYS.find(scope, f"key_{parts[1]}")
    if not (key and hmac.compare_digest(key.secret_hash, _hashed(secret))):
        return None
    _require_unexpired(key)
    await _note_use(scope, key)
    return key


async def require_valid(platform: Platform, key_id: str) -> None:
    if not (key := await KEYS.find(Scope(platform, DEFAULT_PROFILE_ID), key_id)):
        raise Unauthorized("The key was revoked while this request was under way.")
    _require_unexpired(key)


def _require_unexpired(key: StoredKey) -> None:
    if key.expires_at and key.expires_at <= now():
        raise Unauthorized(f"The key {key.prefix}… has expired.", code="key_expired")


async def _note_use(scope: Scope, key: StoredKey) -> None:
    """The write is conditional, so it cannot bring back a key that was just revoked. Its failure stops no request."""
    if key.last_used_at is None or now() - key.last_used_at >= NOTE_USE_EVERY:
        used = key.model_copy(update={"last_used_at": now()})
        with suppress(ConditionFailed, StorageUnavailable):
            await scope.table.transact(Put(KEYS.key(scope, key.id), used.encode(), key.version))
