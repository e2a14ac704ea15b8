"""Whose data a piece of work touches, and who it is done for."""

import hashlib
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from chalicelib.platform.batch import Batch
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import Check, Table, version_of
from chalicelib.resources.principal import SYSTEM, Principal


@dataclass(frozen=True, slots=True)
class Scope:
    platform: Platform
    profile_id: str
    principal: Principal = SYSTEM
    fences: tuple[Check, ...] = ()
    """They hold until the principal is revoked. From then on the scope's batches fail and its streams end."""
    expires_at: float = math.inf
    """When the principal's credential expires, which also ends its streams."""
    trace_headers: Mapping[str, str] | None = None
    """The request's `traceparent` and `tracestate`, under which the runs that it starts are traced."""

    async def is_revoked(self) -> bool:
        changed = [version_of(await self.table.get(fence.key)) != fence.expect for fence in self.fences]
        return any(changed) or self.expires_at <= time.time()

    def acting_as(self, principal: Principal) -> "Scope":
        return replace(self, principal=principal)

    def sees(self, user_id: str | None) -> bool:
        """Whether a record of this user's, or of no user's, exists for the principal.

        A visitor's record may name no user: the visitor is anonymous, or it is older than users are.
        """
        if self.principal.visitor_id:
            return user_id in (None, self.principal.user_id)
        return self.principal.user_id in (None, user_id)

    @property
    def table(self) -> Table:
        return self.platform.table

    def partition(self, name: str) -> str:
        return f"{self.profile_id}#{name}"

    def user_partition(self, user_id: str, name: str) -> str:
        """The id is hashed, because rows that have expired stay on disk for a while, where no erasure finds them."""
        return self.partition(f"user-{name}#{hashlib.sha256(user_id.encode()).hexdigest()[:32]}")

    def batch(self) -> Batch:
        return Batch(self.platform, self.fences)

    def subject(self, record_id: str) -> str:
        """Names one of this profile's records in a job."""
        return f"{self.profile_id}#{record_id}"

    @classmethod
    def of_subject(cls, platform: Platform, subject: str) -> tuple["Scope", str]:
        profile_id, _, record_id = subject.partition("#")
        return cls(platform, profile_id), record_id
