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

    @property
    def table(self) -> Table:
        return self.platform.table

    def partition(self, name: str) -> str:
        return f"{self.profile_id}#{name}"

    def batch(self) -> Batch:
        return Batch(self.platform)

    def subject(self, record_id: str) -> str:
        """Names one of this profile's records in a job."""
        return f"{self.profile_id}#{record_id}"

    @classmethod
    def of_subject(cls, platform: Platform, subject: str) -> tuple["Scope", str]:
        profile_id, _, record_id = subject.partition("#")
        return cls(platform, profile_id), record_id
