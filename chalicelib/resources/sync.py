"""What two installations tell each other in a sync, and what each remembers of its peers."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Literal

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
    digest: str | None = Field(None, pattern=r"^[0-9a-f]{32}$", description="Of its content. A tombstone has none.")
    changed_at: Time = Field(default_factory=now)
    copy_of: SyncId | None = Field(None, description="Set on a conflict copy until someone edits it.")
    ancestors: list[SyncId] = Field(
        default_factory=list, max_length=1000, description="On a conflict copy, what it was copied from, oldest first."
    )

    def includes(self, other: "Version") -> bool:
        """Whether the other has nothing to add to this one."""
        if self.clock == other.clock:
            return self.digest == other.digest
        return all(self.clock.get(node, 0) >= count for node, count in other.clock.items())


def joined(one: Mapping[str, int], other: Mapping[str, int]) -> dict[str, int]:
    return {node: max(one.get(node, 0), other.get(node, 0)) for node in {*one, *other}}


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
