"""The audit trail: who changed, approved or erased what, and when.

An entry holds ids, the names of fields and choices from a fixed list, and never free text from a request. A user's or
a visitor's id stands as a pseudonym, so nothing of theirs outlives their erasure.
"""

import hmac
import random
from collections.abc import AsyncIterator
from datetime import timedelta

from pydantic import Field

from chalicelib.platform.batch import Batch
from chalicelib.platform.damage import parse_if_sound
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import MAX_WRITES, Delete, Key, Put, Table, walk
from chalicelib.resources.base import CamelModel, Time, new_id, now
from chalicelib.resources.keys import KEYS
from chalicelib.resources.paging import Page, Paging, take_page
from chalicelib.resources.principal import Kind, Principal, Role
from chalicelib.resources.scope import Scope
from chalicelib.resources.spending import Period

PARTITION = "audit"
KEPT = timedelta(days=400)
MOST_ENTRIES = 100_000
TRIM_JOB = "trim-audit"
ENTRIES_PER_TRIM = 1000


class Actor(CamelModel):
    kind: Kind = Field(description="`admin` has the relay secret, and a `key` with no keyId the API token.")
    key_id: str | None = None
    name: str | None = Field(None, description="The key's name.")
    role: Role | None = None
    user: str | None = Field(None, description="The pseudonym of the user for whom it acted.")

    @classmethod
    def of(cls, principal: Principal) -> "Actor":
        return cls(kind=principal.kind, key_id=principal.id if principal.kind == "key" else None, role=principal.role)


class AuditEntry(CamelModel):
    id: str = Field(default_factory=lambda: new_id("aud"))
    at: Time = Field(default_factory=now)
    actor: Actor
    profile_id: str
    action: str = Field(description="Such as `patch_agent`.")
    method: str
    path: str
    target_id: str | None = Field(None, description="What was made, or else the last id in the path.")
    fields: list[str] | None = Field(None, description="The names of the fields that the request set.")
    choices: dict[str, bool | str] | None = Field(None, description="Such as a `role` or an approval's `decision`.")
    status: int | None = Field(None, description="Absent while the request is under way, or if a crash cut it short.")

    @property
    def key(self) -> Key:
        return Key(PARTITION, self.id)

    def put(self) -> Put:
        return Put(self.key, self.encode(), expires_at=(self.at + KEPT).timestamp())


class AuditQuery(Period, Paging):
    limit: int | None = Field(100, ge=1, le=1000)
    profile_id: str | None = None
    key_id: str | None = None
    action: str | None = None
    user_id: str | None = Field(None, description="What this user or visitor did, and what was done to them.")


def pseudonym(platform: Platform, user_id: str) -> str:
    key = platform.secrets.encryption_key.get_secret_value().encode()
    return "user_" + hmac.digest(key, f"audit {user_id}".encode(errors="replace"), "sha256")[:8].hex()


async def actor_of(scope: Scope) -> Actor:
    actor, user_id = Actor.of(scope.principal), scope.principal.user_id
    key = await KEYS.find(scope, actor.key_id) if actor.key_id else None
    actor.name, actor.user = key.name if key else None, pseudonym(scope.platform, user_id) if user_id else None
    return actor


def stage_entry(batch: Batch, entry: AuditEntry) -> None:
    """A random share of the entries start a trim, because counting them would make all writers contend."""
    batch.add(entry.put())
    if random.randrange(ENTRIES_PER_TRIM) == 0:
        batch.start(TRIM_JOB, PARTITION)


async def trim(table: Table, most: int = MOST_ENTRIES) -> None:
    seen, oldest_kept = 0, None
    async for item in walk(table, PARTITION, descending=True):
        if (seen := seen + 1) == most:
            oldest_kept = item.key.sort
            break
    while oldest_kept and (older := await table.query(PARTITION, before=oldest_kept, limit=MAX_WRITES)):
        await table.transact(*(Delete(item.key) for item in older))


async def list_entries(platform: Platform, query: AuditQuery) -> Page[AuditEntry]:
    after, before = query.bounds("aud")
    before = min(filter(None, (before, query.position)), default=None)
    user = pseudonym(platform, query.user_id) if query.user_id else None

    def admits(entry: AuditEntry) -> bool:
        return (
            query.profile_id in (None, entry.profile_id)
            and query.key_id in (None, entry.actor.key_id)
            and query.action in (None, entry.action)
            and (user is None or user in (entry.actor.user, *entry.path.split("/")))
        )

    async def rows() -> AsyncIterator[tuple[str, AuditEntry]]:
        async for item in walk(platform.table, PARTITION, after=after, before=before, descending=True):
            if (entry := parse_if_sound(item, AuditEntry)) and admits(entry):
                yield entry.id, entry

    return await take_page(rows(), query)
