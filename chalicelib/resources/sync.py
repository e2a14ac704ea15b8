"""What two installations tell each other in a sync, and what each remembers of its peers."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field

from chalicelib.platform.damage import parse_if_sound
from chalicelib.platform.table import Key, Put, walk
from chalicelib.resources.base import CamelModel, Id, Name, Time, now
from chalicelib.resources.scope import Scope
from chalicelib.resources.uploads import FileSource

MOST_PARCELS = 100
BATCH_BYTES = 3 * 2**20
"""A batch of this size fits the smallest limit on a body, which is Lambda's."""
PEERS_KEPT = timedelta(days=90)
NAMES_KEPT = 100
"""A clock forgets its oldest names beyond these. A version that is so far behind then passes for a concurrent one."""

KindName = Literal["agent", "function", "mcp-server", "skill", "thread"]
SyncId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.:@-]*$", max_length=128)]
Clock = Annotated[dict[Id, Annotated[int, Field(ge=1, lt=2**53)]], Field(max_length=10_000)]
Outcome = Literal["created", "updated", "deleted", "unchanged", "needs_files", "busy", "erased", "refused"]


class Ref(CamelModel):
    kind: KindName
    id: SyncId = Field(description="A function goes by its name.")

    @property
    def label(self) -> str:
        return f"{self.kind} {self.id}"


class Version(Ref):
    """One state of the part of a record that installations share."""

    clock: Clock = Field(default_factory=dict, description="A vector clock of the changes that led to it.")
    heads: list[Id] = Field(
        default_factory=list, max_length=10_000, description="The clock's names that the others led to. All, if empty."
    )
    part_of: Clock | None = Field(None, description="If it is only half of a version, that one's last changes.")
    digest: str | None = Field(None, pattern=r"^[0-9a-f]{32}$", description="Of its content. A tombstone has none.")
    changed_at: Time = Field(default_factory=now)
    copy_of: SyncId | None = Field(None, description="Set on a conflict copy until someone edits it.")
    ancestors: list[SyncId] = Field(
        default_factory=list, max_length=1000, description="On a conflict copy, what it was copied from, oldest first."
    )

    @property
    def latest(self) -> dict[str, int]:
        """Its last changes. Whoever has seen these has seen all that led to them, so the rest can be forgotten."""
        return {name: self.clock[name] for name in self.heads if name in self.clock} or self.clock

    def has_seen(self, changes: Mapping[str, int]) -> bool:
        return all(self.clock.get(name, 0) >= count for name, count in changes.items())

    def includes(self, other: "Version") -> bool:
        """Whether the other has nothing to add to this one."""
        if self.has_seen(other.latest):
            return self.digest == other.digest or not other.has_seen(self.latest)
        return bool(other.part_of and self.has_seen(other.part_of))

    def advanced(self, name: str) -> Self:
        """With one more change. Its count is above all others, so a name that was forgotten never repeats a count."""
        return self._with_clock(
            {**self.clock, name: max(self.clock.values(), default=0) + 1}, {name}, {name, *self.latest}
        )

    def joined(self, other: "Version") -> Self:
        """With the other's changes in its clock too."""
        clock = {name: max(self.clock.get(name, 0), other.clock.get(name, 0)) for name in self.clock | other.clock}
        heads = {
            name
            for one, two in ((self, other), (other, self))
            for name, count in one.latest.items()
            if two.latest.get(name) == count or not two.has_seen({name: count})
        }
        return self._with_clock(clock, heads, {*self.latest, *other.latest})

    def _with_clock(self, clock: Mapping[str, int], heads: set[str], needed: set[str]) -> Self:
        """The needed names stay, so that a version always includes those that it was made from."""
        newest_first = sorted(clock, key=lambda name: (name in needed, clock[name], name), reverse=True)
        kept = {name: clock[name] for name in newest_first[: max(NAMES_KEPT, len(needed))]}
        return self.model_copy(update={"clock": kept, "heads": sorted(heads)})


class Receipt(Ref):
    """What became of a record in one step of a sync."""

    outcome: Outcome
    notes: list[str] = Field(default_factory=list, description="What its owner should know or do.")
    conflict: str | None = Field(None, description="How a change on both sides was settled.")
    files: list[str] | None = Field(None, description="With `needs_files`, the attachments to send along.")


class Listed(Version):
    held_up: Receipt | None = Field(None, description="Why it cannot take part now.")


class Parcel(CamelModel):
    """A version on its way. Only `content` counts towards the digest."""

    version: Version
    content: str | None = Field(None, repr=False, description="The shared part, as JSON text.")
    upload_id: str | None = Field(None, max_length=128, description="In place of a large `content`.")
    files: dict[Id, FileSource] = Field(default_factory=dict, description="A thread's attachments, by their ids.")
    record_id: Id | None = Field(None, description="A function's id, which it keeps if that is free.")
    enabled: bool = Field(False, description="Whether a remote MCP server that is new may arrive switched on.")
    withheld: list[str] = Field(default_factory=list, description="The fields whose values stayed behind.")


class Exported(CamelModel):
    """It may end before the last of the records that were asked for, to stay small. Ask again for the rest."""

    parcels: list[Parcel] = Field(default_factory=list)
    held_up: list[Receipt] = Field(default_factory=list)


class SyncSummary(CamelModel):
    """How a sync went for one of its two installations."""

    peer_id: Id
    peer_profile_id: Id
    peer_url: Name
    sent: int = Field(ge=0)
    received: int = Field(ge=0)
    conflicts: int = Field(ge=0)
    refused: int = Field(ge=0)


class LastSync(SyncSummary):
    at: Time = Field(default_factory=now)


class ConflictCopy(Ref):
    copy_of: str
    name: str
    record_id: str = Field(description="Its id in its own routes.")
    changed_at: Time


class SyncStatus(CamelModel):
    installation_id: str
    profile_id: str
    last_syncs: list[LastSync] = Field(description="The latest with each peer, newest first.")
    conflicts: list[ConflictCopy] = Field(description="The conflict copies that nobody has edited or deleted.")


async def note_sync(scope: Scope, summary: SyncSummary) -> LastSync:
    last, batch = LastSync(**dict(summary)), scope.batch()
    key = Key(scope.partition("sync-peers"), f"{last.peer_id}#{last.peer_profile_id}")
    batch.add(Put(key, last.encode(), expires_at=(last.at + PEERS_KEPT).timestamp()))
    await batch.commit()
    return last


async def last_syncs(scope: Scope) -> list[LastSync]:
    found = [parse_if_sound(item, LastSync) async for item in walk(scope.table, scope.partition("sync-peers"))]
    return sorted(filter(None, found), key=lambda last: last.at, reverse=True)
