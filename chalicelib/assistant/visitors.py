"""Visitors: who they are, their one thread with each assistant, and erasing them."""

import hashlib
import hmac
import secrets
import time
from dataclasses import dataclass
from datetime import timedelta

from pydantic import Field, ValidationError

from chalicelib.assistant.handover import marked
from chalicelib.assistant.publishing import Published
from chalicelib.platform.errors import NotFound, RateLimited, Unauthorized, Unavailable
from chalicelib.platform.table import Check, Delete, Key, Put, Write, until_settled, version_of
from chalicelib.resources.agent_secrets import read_secrets
from chalicelib.resources.base import CamelModel, Time, now
from chalicelib.resources.principal import ANONYMOUS, Principal, UserId, signed_id
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS, StoredThread, threads_of
from chalicelib.runs.engine.erasure import erase_thread
from chalicelib.runs.engine.records import RunSpec
from chalicelib.runs.engine.start import Idempotency, Submission, new_thread
from chalicelib.runs.runtime import Runtime
from chalicelib.runs.user_data import erase_user

ANONYMOUS_LIFE = timedelta(days=30)
SIGNED_LIFE = timedelta(hours=12)
MOST_WAITING = 5


class Identity(CamelModel):
    id: UserId
    expires: int = Field(description="A Unix time.")
    signature: str = Field(description="The hex HMAC-SHA256 of `<id>.<expires>` under the identitySecret.")


class Admission(CamelModel):
    visitor_id: str
    token: str
    expires_at: Time


class Claims(CamelModel):
    """What a token seals."""

    visitor_id: str
    nonce: str
    expires_at: Time


class VisitorRecord(CamelModel):
    nonce: str = Field(default_factory=lambda: secrets.token_hex(16))
    """A token works only while its record has this, so it works for one assistant, and never after erasure."""
    thread_ids: list[str] = Field(default_factory=list)
    """The last is current. The owner has moved any others to the trash."""


def _key(scope: Scope, visitor_id: str, agent_id: str) -> Key:
    return Key(scope.partition(f"visitor#{visitor_id}"), agent_id)


async def admit_visitor(published: Published, identity: Identity | None) -> Admission:
    scope = published.scope
    if identity:
        await _verify(published, identity)
    elif published.assistant.require_identity:
        raise _identity_required()
    visitor_id = identity.id if identity else ANONYMOUS + secrets.token_hex(12)
    key = _key(scope, visitor_id, published.agent.id)

    async def attempt() -> VisitorRecord:
        item = await scope.table.get(key)
        record = VisitorRecord.model_validate_json(item.value) if item else VisitorRecord()
        if not record.thread_ids:  # a visitor who never writes leaves nothing behind
            await scope.table.transact(
                Put(key, record.encode(), version_of(item), (now() + ANONYMOUS_LIFE).timestamp())
            )
        return record

    expires_at = now() + (SIGNED_LIFE if identity else ANONYMOUS_LIFE)
    claims = Claims(visitor_id=visitor_id, nonce=(await until_settled(attempt)).nonce, expires_at=expires_at)
    return Admission(
        visitor_id=visitor_id, token=scope.platform.vault.seal(claims.encode().decode()), expires_at=expires_at
    )


async def _verify(published: Published, identity: Identity) -> None:
    secret = (await read_secrets(published.scope, published.agent.id)).identity
    signed = f"{identity.id}.{identity.expires}".encode()
    wanted = hmac.new((secret or "").encode(), signed, hashlib.sha256).hexdigest()
    if not secret or not hmac.compare_digest(wanted.encode(), identity.signature.lower().encode()):
        raise Unauthorized("The identity's signature is wrong.")
    if identity.expires < time.time():
        raise Unauthorized("The identity has expired. Have the site sign a new one.")
    if identity.id.startswith(ANONYMOUS):
        raise Unauthorized(f"Ids that start with {ANONYMOUS} are kept for anonymous visitors.")


@dataclass(frozen=True)
class Visitor:
    published: Published
    claims: Claims

    @classmethod
    def of_token(cls, published: Published, token: str | None) -> "Visitor":
        try:
            claims = Claims.model_validate_json(published.scope.platform.vault.open(token or ""))
        except (Unavailable, ValidationError, ValueError):
            raise _no_such_token() from None
        if claims.expires_at < now():
            raise _no_such_token()
        if published.assistant.require_identity and not signed_id(claims.visitor_id):
            raise _identity_required()
        return cls(published, claims)

    @property
    def id(self) -> str:
        return self.claims.visitor_id

    @property
    def scope(self) -> Scope:
        return self.published.scope.acting_as(Principal(kind="visitor", id=self.id, user_id=signed_id(self.id)))

    async def record(self) -> tuple[VisitorRecord, Check]:
        item = await self.scope.table.get(_key(self.scope, self.id, self.published.agent.id))
        record = VisitorRecord.model_validate_json(item.value) if item else None
        if not (item and record and hmac.compare_digest(record.nonce, self.claims.nonce)):
            raise _no_such_token()
        return record, Check(item.key, item.version)

    async def thread(self) -> StoredThread | None:
        return await self._current((await self.record())[0])

    async def _current(self, record: VisitorRecord) -> StoredThread | None:
        thread = await THREADS.find(self.scope, record.thread_ids[-1]) if record.thread_ids else None
        return thread if thread and not thread.deleted_at else None

    def idempotency(self, spec: RunSpec, message_id: str | None) -> Idempotency | None:
        return Idempotency([f"visitor {self.claims.nonce} {message_id}"], spec.input.to_json()) if message_id else None

    async def submission(self, spec: RunSpec) -> Submission:
        """A run on the visitor's own thread, which is accepted only if the visitor has not been erased meanwhile."""
        record, unchanged = await self.record()
        write: Write = unchanged
        if (thread := await self._current(record)) is None:
            thread = new_thread(self.scope, spec)
            record.thread_ids.append(thread.id)
            write = Put(unchanged.key, record.encode(), unchanged.expect)
        if len(thread.pending) >= MOST_WAITING:
            raise RateLimited("Your earlier messages are still being answered.", retry_after=5)
        return Submission(spec, marked(thread, spec), lambda _: [write])


def _no_such_token() -> Unauthorized:
    return Unauthorized("The visitor's token is missing, wrong or expired. Ask for a new one.")


def _identity_required() -> Unauthorized:
    return Unauthorized("This assistant is only for visitors who have signed in.", code="identity_required")


async def erase_visitor(runtime: Runtime, scope: Scope, visitor_id: str) -> None:
    """Erases their conversations with public assistants. A user who has no others is erased whole."""
    if not await scope.table.query(_key(scope, visitor_id, "").partition, limit=1):
        raise NotFound(f"There is no visitor with the id {visitor_id[:200]!r}.")
    await erase_visits(runtime, scope, visitor_id)
    if signed_id(visitor_id) and not await threads_of(scope, visitor_id):
        await erase_user(runtime, scope, visitor_id)


async def erase_visits(runtime: Runtime, scope: Scope, visitor_id: str) -> None:
    """Revokes the tokens first and removes the record last, so a call that is cut short can be repeated."""
    partition = _key(scope, visitor_id, "").partition

    async def attempt() -> None:
        for item in await scope.table.query(partition):
            thread_ids = VisitorRecord.model_validate_json(item.value).thread_ids
            revoked = Put(item.key, VisitorRecord(thread_ids=thread_ids).encode(), item.version)
            await scope.table.transact(revoked)
            for thread_id in thread_ids:
                await erase_thread(runtime, scope, thread_id)
            await scope.table.transact(Delete(item.key, revoked.version))

    await until_settled(attempt)
