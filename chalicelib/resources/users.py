"""What is kept about a user apart from their records: an entry in a list, or else a mark of their erasure."""

import hmac
import time
from dataclasses import replace
from functools import partial

from pydantic import Field

from chalicelib.platform.damage import parse_if_sound
from chalicelib.platform.table import Check, Delete, Key, Put, Table, erase, until_settled, version_of
from chalicelib.resources.base import CamelModel, Time, now
from chalicelib.resources.changes import change_log
from chalicelib.resources.indexes import Index, Indexes, look_up, row_changes
from chalicelib.resources.paging import Page, Paging, take_page
from chalicelib.resources.scope import Scope

LONGEST_TOKEN_SECONDS = 30 * 86400


class User(CamelModel):
    id: str
    group_id: str | None = Field(None, description="The group that their requests last named.")
    created_at: Time = Field(default_factory=now, description="When they first wrote something.")


class UserQuery(Paging):
    group_id: str | None = None


INDEXES = Indexes("users", Index("group_id"))


def _key(scope: Scope, user_id: str) -> Key:
    """The id is in hex, which keeps its order, because an index takes no id that holds a `#`."""
    return Key(scope.partition("users"), user_id.encode().hex())


def _rows(scope: Scope, user: User | None) -> set[Key]:
    return INDEXES.rows(scope, _key(scope, user.id).sort, user) if user else set()


async def _read(table: Table, key: Key) -> tuple[User | None, str]:
    item = await table.get(key)
    return parse_if_sound(item, User) if item else None, version_of(item)


async def find_user(scope: Scope, user_id: str) -> User | None:
    return (await _read(scope.table, _key(scope, user_id)))[0]


async def list_users(scope: Scope, query: UserQuery) -> Page[User]:
    partition = INDEXES.partition_for(scope, query) or scope.partition("users")

    async def find(sort: str) -> User | None:
        return await find_user(scope, bytes.fromhex(sort).decode())

    users = look_up(scope, partition, find, after=query.position, before=None, descending=False, batch=query.batch)
    return await take_page(users, query, partial(INDEXES.admits, query))


async def note_user(scope: Scope, user_id: str, group_id: str | None = None) -> None:
    """Puts a user in the list. It writes only for one who is new, or who has changed group."""

    async def attempt() -> None:
        known, version = await _read(scope.table, key := _key(scope, user_id))
        if known is None or group_id not in (None, known.group_id):
            user = (known or User(id=user_id)).model_copy(update={"group_id": group_id})
            batch = scope.batch()
            batch.add(Put(key, user.encode(), version), *row_changes(_rows(scope, known), _rows(scope, user)))
            await batch.commit()

    await until_settled(attempt)


def _erasure_key(scope: Scope, user_id: str) -> Key:
    """The id cannot be told from the key, even by trying ids, without the installation's secret."""
    secret = scope.platform.secrets.encryption_key.get_secret_value().encode()
    return Key(scope.partition(f"erased#{hmac.new(secret, user_id.encode(), 'sha256').hexdigest()}"), "at")


def mark_erased(scope: Scope, user_id: str) -> Put:
    """Revokes the user's tokens, and stops their requests under way. The mark outlasts any token."""
    erased_at = time.time()
    return Put(_erasure_key(scope, user_id), repr(erased_at).encode(), expires_at=erased_at + LONGEST_TOKEN_SECONDS)


async def until_erased(scope: Scope, user_id: str, since: float) -> Scope | None:
    """Fences a user's scope with their erasure. It gives None if they have been erased since that time."""
    mark = await scope.table.get(key := _erasure_key(scope, user_id))
    if mark and since <= float(mark.value):
        return None
    return replace(scope, fences=(*scope.fences, Check(key, version_of(mark))))


async def forget_user(scope: Scope, user_id: str) -> None:
    """The last step of an erasure, because the earlier ones write to the user's log of changes."""
    for partition in (*change_log(scope, user_id), scope.user_partition(user_id, "state")):
        await erase(scope.table, partition)
    await scope.table.transact(*map(Delete, {_key(scope, user_id), *_rows(scope, await find_user(scope, user_id))}))
