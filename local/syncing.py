"""Carries versions between two installations. Each of them decides for itself what to do with one."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from time import sleep

import httpx2

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.terminal import printable
from chalicelib.resources.sync import (
    BATCH_BYTES,
    MOST_PARCELS,
    Exported,
    Listed,
    Outcome,
    Parcel,
    Receipt,
    Ref,
    SyncStatus,
    SyncSummary,
)
from chalicelib.resources.uploads import FileSource

from .api_client import ErrorReply, listed, no_answer
from .file_sources import SLOW_REPLY_SECONDS, inline_source, upload

MOST_PASSES = 5
"""One pass settles a conflict at one end, and the next brings the result back."""
CHANGES = ("created", "updated", "deleted")
VERBS = {"busy": "Left for later", "erased": "Not taken", "refused": "Refused"}


class Installation:
    """It stays with the profile that it began with, even if another is made the active one."""

    def __init__(self, api: httpx2.Client, place: str, profile_id: str | None = None) -> None:
        self.api, self.place = api, place
        api.headers.update({"X-Profile-Id": profile_id} if profile_id else {})
        self.url = str(api.base_url.copy_with(userinfo=b"")).rstrip("/").removesuffix("/v1")
        try:
            status = SyncStatus.model_validate(api.get("/sync").json()["sync"])
        except ErrorReply as error:
            cause = "It has no sync. Check the address, or upgrade it." if error.code == "unknown_route" else error
            raise SkerryError(f"{self.url}: {cause}") from None
        except httpx2.TransportError as error:
            raise SkerryError(f"{no_answer(error)} Check the address, and that it is running.") from None
        except (ValueError, KeyError, TypeError):
            raise SkerryError(f"What answers at {self.url} is not Skerry.") from None
        self.id, self.profile_id = status.installation_id, status.profile_id
        api.headers["X-Profile-Id"] = self.profile_id

    def versions(self, threads: bool) -> dict[str, Listed]:
        found = map(Listed.model_validate, listed(self.api, "/sync/versions", "versions", threads=threads))
        return {version.label: version for version in found}

    def export(self, refs: Sequence[Ref]) -> Iterator[Exported]:
        while refs:
            wanted = {"records": [ref.narrow_to(Ref).to_json() for ref in refs[:MOST_PARCELS]]}
            exported = Exported.model_validate_json(self.api.post("/sync/export", json=wanted).content)
            yield exported
            refs = refs[len(exported.parcels) + len(exported.held_up) :]

    def take(self, parcels: list[Parcel]) -> list[Receipt]:
        body = b'{"parcels":[%b]}' % b",".join(parcel.encode() for parcel in parcels)
        reply = self.api.post("/sync/import", content=body, timeout=SLOW_REPLY_SECONDS)
        return [Receipt.model_validate(receipt) for receipt in reply.json()["receipts"]]


@dataclass(frozen=True)
class HeldUp:
    """A record that could not be synced, with the versions that it then had."""

    place: Installation
    receipt: Receipt
    versions: tuple[Listed | None, ...]


@dataclass
class Sync:
    """One sync, from the first look at both installations to the summary."""

    here: Installation
    there: Installation
    threads: bool
    held_up_before: dict[str, HeldUp] = field(default_factory=dict)
    """From the last round of `--watch`, which does not repeat a refusal until the record changes."""
    held_up: dict[str, HeldUp] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    _listings: tuple[dict[str, Listed], ...] = ()

    def run(self) -> "Sync":
        for _ in range(MOST_PASSES):
            self._listings = ours, theirs = self.here.versions(self.threads), self.there.versions(self.threads)
            for installation, versions in ((self.here, ours), (self.there, theirs)):
                for version in versions.values():
                    if version.held_up:
                        self._report(installation, version.held_up)
            for label, before in self.held_up_before.items():
                if before.receipt.outcome != "busy" and before.versions == self._versions_of(label):
                    self._report(before.place, before.receipt)
            to_send = self._news(ours, theirs)
            to_fetch = self._news(theirs, ours)
            self._carry(self.here, self.there, list(to_send.values()))
            self._carry(self.there, self.here, [each for label, each in to_fetch.items() if label not in to_send])
            if not to_send.keys() & to_fetch.keys():
                break
        return self

    def _versions_of(self, label: str) -> tuple[Listed | None, ...]:
        return tuple(listing.get(label) for listing in self._listings)

    def _news(self, source: dict[str, Listed], target: dict[str, Listed]) -> dict[str, Listed]:
        """Conflict copies go first, so that a version is never replaced before its copy is there.

        Then tombstones, which free the ids of renamed functions.
        """
        news = [each for label, each in source.items() if not (label in target and target[label].includes(each))]
        news.sort(key=lambda version: (not version.copy_of, bool(version.digest)))
        return {version.label: version for version in news if version.label not in self.held_up}

    def _carry(self, source: Installation, target: Installation, refs: Sequence[Ref]) -> None:
        for exported in source.export(refs):
            for receipt in exported.held_up:
                self._report(source, receipt)
            parcels = self._deliver(source, target, [(parcel, []) for parcel in exported.parcels])
            for parcel, _ in self._deliver(source, target, parcels):
                self._hold(target, parcel.version, "busy", "Its files changed during the sync.")

    def _deliver(
        self, source: Installation, target: Installation, parcels: list[tuple[Parcel, list[str]]]
    ) -> list[tuple[Parcel, list[str]]]:
        """Sends each parcel with the files that are named beside it, and gives those that need more files."""
        again = []
        for batch in self._batches(source, target, parcels):
            for parcel, receipt in zip(batch, target.take(batch), strict=True):
                if receipt.files:
                    again.append((parcel, receipt.files))
                    continue
                if receipt.outcome == "created" and parcel.withheld:
                    receipt.notes.append(
                        f"These are not synced, so set them {target.place}: {', '.join(parcel.withheld)}."
                    )
                self._report(target, receipt)
        return again

    def _batches(
        self, source: Installation, target: Installation, parcels: list[tuple[Parcel, list[str]]]
    ) -> Iterator[list[Parcel]]:
        batch: list[Parcel] = []
        size = 0
        for parcel, file_ids in parcels:
            try:
                packed = _packed(source, target, parcel, file_ids)
            except ErrorReply as error:
                if error.status not in (404, 413):
                    raise
                self._hold(target, parcel.version, "refused", str(error))
                continue
            length = len(packed.encode())
            if batch and size + length > BATCH_BYTES:
                yield batch
                batch, size = [], 0
            batch.append(packed)
            size += length
        if batch:
            yield batch

    def _hold(self, place: Installation, ref: Ref, outcome: Outcome, cause: str) -> None:
        self._report(place, Receipt(kind=ref.kind, id=ref.id, outcome=outcome, notes=[cause]))

    def _report(self, place: Installation, receipt: Receipt) -> None:
        if verb := VERBS.get(receipt.outcome):
            if (label := receipt.label) not in self.held_up:
                self.held_up[label] = HeldUp(place, receipt, self._versions_of(label))
                self.counts[receipt.outcome] += 1
                if label not in self.held_up_before or self.held_up_before[label].receipt != receipt:
                    _say(f"{verb} {place.place}: {label}. {' '.join(receipt.notes)}")
            return
        if receipt.conflict:
            self.counts["conflicts"] += 1
            _say(f"Conflict: {receipt.label}. {receipt.conflict}")
        if receipt.outcome in CHANGES:
            self.counts[place.place] += 1
            _say(f"{receipt.outcome.capitalize()} {place.place}: {receipt.label}")
            for note in receipt.notes:
                _say(f"  {note}")

    @property
    def has_news(self) -> bool:
        return any(self.counts[name] for name in (self.here.place, self.there.place, "conflicts"))

    def summarise(self) -> None:
        for one, peer in ((self.here, self.there), (self.there, self.here)):
            summary = SyncSummary(
                peer_id=peer.id,
                peer_profile_id=peer.profile_id,
                peer_url=peer.url,
                sent=self.counts[peer.place],
                received=self.counts[one.place],
                conflicts=self.counts["conflicts"],
                refused=self.counts["refused"],
            )
            one.api.post("/sync/summaries", json=summary.to_json())
        _say(
            f"Sent {self.counts[self.there.place]}, received {self.counts[self.here.place]}, "
            f"conflicts {self.counts['conflicts']}, left for later {self.counts['busy']}, "
            f"refused {self.counts['refused']}."
        )


def _packed(source: Installation, target: Installation, parcel: Parcel, file_ids: list[str]) -> Parcel:
    """What would not fit in a request goes ahead of it, as an upload."""
    if len(parcel.encode()) > BATCH_BYTES:
        parcel.upload_id = upload(target.api, (parcel.content or "").encode(), parcel.version.label)["uploadId"]
        parcel.content = None
    packed, room = parcel.model_copy(update={"files": {}}), BATCH_BYTES - len(parcel.encode())
    for file_id in file_ids:
        data = source.api.get(f"/attachments/{file_id}/content").content
        given = inline_source(data) if not data or len(data) * 4 / 3 < room else upload(target.api, data, file_id)
        packed.files[file_id] = FileSource.model_validate(given)
        room -= len(packed.files[file_id].encode())
    return packed


def _say(line: str) -> None:
    """A line may quote the other installation, which must not get to control the terminal."""
    print(printable(line), flush=True)


def sync_once(here: Installation, there: Installation, threads: bool) -> Sync:
    try:
        sync = Sync(here, there, threads).run()
        sync.summarise()
    except httpx2.TransportError as error:
        raise SkerryError(f"{no_answer(error)} Nothing is lost: sync again to finish.") from None
    return sync


def watch(here: Installation, there: Installation, threads: bool, seconds: float) -> None:
    """Goes on while an installation is down, and ends when one refuses the credential."""
    last: Sync | None = None
    is_down = False
    with suppress(KeyboardInterrupt):
        while True:
            try:
                sync = Sync(here, there, threads, last.held_up if last else {}).run()
                if last is None or sync.has_news or sync.counts["refused"] != last.counts["refused"]:
                    sync.summarise()
                last, is_down = sync, False
            except (httpx2.TransportError, SkerryError) as error:
                if isinstance(error, ErrorReply) and error.status < 500:
                    raise
                if not is_down:
                    cause = no_answer(error) if isinstance(error, httpx2.TransportError) else error
                    print(f"{cause} Trying again every {seconds:g} s.", file=sys.stderr)
                last, is_down = None, True
            sleep(seconds)
