"""What sync needs to know of one kind of record."""

import hashlib
import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Conflict
from chalicelib.resources.base import CamelModel
from chalicelib.resources.repository import R, Repository
from chalicelib.resources.scope import Scope
from chalicelib.resources.sync import Parcel
from chalicelib.runs.runtime import Runtime

C = TypeVar("C", bound=CamelModel)

COPY_SUFFIX = " (conflict copy)"


class Busy(Conflict):
    """The record cannot take part at this moment. The next sync tries again."""


class NotShared(Conflict):
    """The record belongs to this installation alone."""


class Erased(Conflict):
    """The record was erased here, and no sync brings it back."""


def digest_of(value: object) -> str:
    """Defaults are left out, so that a release which adds a field changes no digest."""
    if isinstance(value, CamelModel):
        value = value.model_dump(mode="json", exclude_none=True, exclude_defaults=True)
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def copy_id(record_id: str, tag: str) -> str:
    return f"{record_id[:100]}-conflict-{tag[:8]}"


def copy_name(name: str) -> str:
    return name[:400].removesuffix(COPY_SUFFIX) + COPY_SUFFIX


@dataclass(frozen=True)
class Arrival(Generic[C]):
    """Content that is to be stored under an id, with the parcel that it came in or that it conflicts with."""

    runtime: Runtime
    scope: Scope
    id: str
    content: C
    parcel: Parcel
    original: "Arrival[Any] | None" = None
    """For a conflict copy, the version that it is a copy of."""


class Kind(ABC, Generic[R, C]):
    """`C` is the part of a record that installations share. All the rest is each one's own, and never travels.

    Sharing what `store` has stored must give the same content again, or the difference would go back as an edit.
    """

    records: Repository[R]
    shape: type[C]

    def partition(self, scope: Scope) -> str:
        """Its sort keys are the ids that the records go by."""
        return self.records.key(scope, "").partition

    async def find(self, scope: Scope, record_id: str) -> R | None:
        return await self.records.find(scope, record_id)

    async def was_erased(self, scope: Scope, record_id: str) -> bool:
        """Unlike a deletion, an erasure holds against an edit that was made elsewhere."""
        return False

    @abstractmethod
    def name_of(self, record: R) -> str:
        """What people know the record by."""

    async def stamp(self, scope: Scope, record: R) -> str:
        """Changes whenever the shared part may have."""
        return record.version

    @abstractmethod
    async def share(self, scope: Scope, record: R) -> C | None:
        """None stands for a record that counts as deleted."""

    async def part_of(self, scope: Scope, record: R, content: C) -> dict[str, int] | None:
        """The last changes of the version that `store` left unfinished, if nobody has changed the record since."""
        return None

    def describe(self, scope: Scope, record: R, parcel: Parcel) -> None:
        """Adds what a parcel says beside its content."""

    async def check(self, arrival: Arrival[C]) -> None:
        """Refuses content that the record's own routes would refuse, before anything is stored."""

    @abstractmethod
    def as_copy(self, record_id: str, content: C, tag: str) -> tuple[str, C]:
        """The id and the content of a conflict copy. Every installation must work out the same."""

    @abstractmethod
    async def store(self, arrival: Arrival[C], old: R | None, stamp: str | None, batch: Batch) -> list[str]:
        """Commits the batch together with the record, unless that has changed since `stamp`. Gives notes."""

    async def remove(self, runtime: Runtime, scope: Scope, record: R, batch: Batch) -> None:
        """Commits the batch together with the deletion."""
        await self.records.stage_deletion(batch, scope, record)
        await batch.commit()
