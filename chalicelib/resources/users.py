"""What is kept about a user apart from their records: an entry in a list, or else a mark of their erasure."""

import hmac
import time
from collections.abc import AsyncIterator
from dataclasses import replace

from pydantic import Field

from chalicelib.platform.damage import parse_if_sound
from chalicelib.platform.errors import Unauthorized
from chalicelib.platform.table import Check, Delete, Key, Put, erase, version_of, walk
from chalicelib.resources.base import CamelModel, Time, now
from chalicelib.resources.changes import change_log
from chalicelib.resources.paging import Page, Paging, take_page
from chalicelib.resources.scope import Scope

LONGEST_TOKEN_SECONDS = 30 * 86400


class User(CamelModel):
    id: str
    group_id: str | None = Field(None, description="The group that their requests last named.")
    created_at: Time = Field(default_factory=now, description="When they first wrote something.")


class UserQuery(Paging):
    group_id: str | None = None


def _key(scope: Scope, user_id: str) -> Key:
    return Key(scope.partition("users"), user_id)


async def find_user(scope: Scope, user_id: str) -> User | None:
    item = await scope.table.get(_key(scope, user_id))
    return parse_if_sound(item, User) if item else None


async def list_users(scope: Scope, query: UserQuery) -> Page[User]:
    async def rows() -> AsyncIterator[tuple[str, User]]:
        async for item in walk(scope.table, scope.partition("users"), after=query.position, batch=query.batch):
            if (user := parse_if_sound(item, User)) and query.group_id in (None, user.group_id):
                yield user.id, user

    return await take_page(rows(), query)


async def note_user(scope: Scope, user_id: str, group_id: str | None = None) -> None:
    """Puts a user in the list. It writes only for one who is new, or who has changed group."""
    known = await find_user(scope, user_id)
    if known is None or group_id not in (None, known.group_id):
        user = (known or User(id=user_id)).model_copy(update={"group_id": group_id})
        batch = scope.batch()
        batch.add(Put(_key(scope, user_id), user.encode()))
        await batch.commit()


def _erasure_key(scope: Scope, user_id: str) -> Key:
    """The id cannot be told from the key, even by trying ids, without the installation's secret."""
    secret = scope.platform.secrets.encryption_key.get_secret_value().encode()
    return Key(scope.partition(f"erased#{hmac.new(secret, user_id.encode(), 'sha256').hexdigest()}"), "at")


def mark_erased(scope: Scope, user_id: str) -> Put:
    """Revokes the user's tokens, and stops their requests under way. The mark outlasts any token."""
    erased_at = time.time()
    return Put(_erasure_key(scope, user_id), repr(erased_at).encode(), expires_at=erased_at + LONGEST_TOKEN_SECONDS)


async def until_erased(scope: Scope, user_id: str, issued_at: float | None = None) -> Scope:
    """Fences a user's scope with their erasure. A token that was issued before their last erasure is refused."""
    mark = await scope.table.get(key := _erasure_key(scope, user_id))
    if mark and issued_at is not None and issued_at <= float(mark.value):
        raise Unauthorized("This token has been revoked. Ask for a new one.")
    return replace(scope, fences=(*scope.fences, Check(key, version_of(mark))))


async def forget_user(scope: Scope, user_id: str) -> None:
    """The last step of an erasure, because the earlier ones write to the user's log of changes."""
    for partition in (*change_log(scope, user_id), scope.user_partition(user_id, "state")):
        await erase(scope.table, partition)
    await scope.table.transact(Delete(_key(scope, user_id)))
