"""Whose data a piece of work touches, and who it is done for."""

from dataclasses import dataclass, replace

from chalicelib.platform.batch import Batch
from chalicelib.platform.ports import Platform
from chalicelib.platform.table import Table
from chalicelib.resources.principal import SYSTEM, Principal


@dataclass(frozen=True, slots=True)
class Scope:
    platform: Platform
    profile_id: str
    principal: Principal = SYSTEM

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
        """The id comes last, because it may hold a `#`."""
        return self.partition(f"user-{name}#{user_id}")

    def batch(self) -> Batch:
        return Batch(self.platform)

    def subject(self, record_id: str) -> str:
        """Names one of this profile's records in a job."""
        return f"{self.profile_id}#{record_id}"

    @classmethod
    def of_subject(cls, platform: Platform, subject: str) -> tuple["Scope", str]:
        profile_id, _, record_id = subject.partition("#")
        return cls(platform, profile_id), record_id
