"""Taking in a version from another installation. Nothing that the sender says is trusted."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from chalicelib.automation.sync.kind import Arrival, Busy, Erased, digest_of
from chalicelib.automation.sync.ledger import KINDS, Held, held_up, look, put_entry
from chalicelib.automation.sync.threads import NeedsFiles
from chalicelib.platform.errors import Invalid, SkerryError, Stale
from chalicelib.platform.table import Key, until_settled
from chalicelib.resources.audit import AuditEntry, actor_of, stage_entry
from chalicelib.resources.base import invalid_input, parse_input, read_json
from chalicelib.resources.scope import Scope
from chalicelib.resources.sync import Outcome, Parcel, Receipt, Version
from chalicelib.resources.uploads import FileSource, discard_source, read_source
from chalicelib.runs.runtime import Runtime

IMPORT_PATH = "/v1/sync/import"


async def receive(runtime: Runtime, scope: Scope, parcel: Parcel) -> Receipt:
    """Receiving a parcel again, or an older one, changes nothing."""
    version, upload = parcel.version, [FileSource(upload_id=parcel.upload_id)] if parcel.upload_id else []
    try:
        text = (await read_source(scope, upload[0]))[0] if upload else (parcel.content or "").encode()
        arrival = Arrival(runtime, scope, version.id, _content(version, text), parcel)
        receipt = await until_settled(partial(_merge, arrival, version))
    except NeedsFiles as needs:
        return Receipt(kind=version.kind, id=version.id, outcome="needs_files", files=needs.ids)
    except ValidationError as error:
        receipt = held_up(version, invalid_input(error))
    except Stale:
        receipt = held_up(version, Busy("It was changed here during the sync."))
    except SkerryError as error:
        receipt = held_up(version, error)
    for source in (*upload, *parcel.files.values()):
        await discard_source(scope, source)
    return receipt


def _content(version: Version, text: bytes) -> Any:
    """A tombstone has none."""
    if version.digest is None:
        return None
    try:
        read_json(text)
    except ValueError:
        raise Invalid.field("content", "this is not valid JSON") from None
    content = parse_input(KINDS[version.kind].shape, text)
    if digest_of(content) != version.digest:
        raise Invalid("Its content does not match its digest. It may have fields of a newer release: upgrade this one.")
    return content


async def _merge(arrival: Arrival[Any], theirs: Version) -> Receipt:
    """Of two concurrent versions, an edit beats a deletion, and the later edit keeps the id while the other is copied.

    Each installation settles the same two versions in the same way, so their copies are one record and do not multiply.
    """
    held = await look(arrival.scope, theirs)
    ours, receipt = held.entry, Receipt(kind=theirs.kind, id=theirs.id, outcome="unchanged")
    if not theirs.clock or ours.includes(theirs):
        return receipt
    if theirs.digest and not held.record:
        await _require_not_erased(arrival.scope, theirs)
    if theirs.digest and not arrival.original:
        await KINDS[theirs.kind].check(arrival)
    merged = theirs.joined(ours)
    if not theirs.includes(ours):
        loser, winner = sorted((ours, theirs), key=lambda each: (bool(each.digest), each.changed_at, each.digest))
        merged = winner.joined(loser).model_copy(update={"part_of": None})
        if loser.digest and loser.digest != winner.digest:
            lost = arrival if loser is theirs else replace(arrival, content=held.content)
            copy = await _keep_copy(lost, loser, winner)
            receipt.conflict = f"It was changed in both places. The earlier version is kept as {copy.label}."
        elif loser.digest != winner.digest:
            receipt.conflict = "It was deleted in one place and changed in the other, so it is kept."
    receipt.outcome, receipt.notes = await _apply(arrival, held, merged)
    return receipt


async def _require_not_erased(scope: Scope, version: Version) -> None:
    """A conflict copy holds much of what it was copied from, so the nearest of those that is known here decides."""
    kind = KINDS[version.kind]
    for record_id in (version.id, *reversed(version.ancestors)):
        if await kind.was_erased(scope, record_id):
            raise Erased("It was erased." if record_id == version.id else "It is a copy of one that was erased.")
        if await scope.table.get(Key(kind.partition(scope), record_id)):
            return


async def _keep_copy(lost: Arrival[Any], loser: Version, winner: Version) -> Version:
    """The copy's clock names the conflict, so one that was deleted returns only if it loses to another version."""
    copy_id, content = KINDS[loser.kind].as_copy(loser.id, lost.content, digest_of([loser.id, loser.digest]))
    copy = Version(
        kind=loser.kind,
        id=copy_id,
        clock={digest_of([loser.latest, winner.digest])[:12]: 1},
        digest=digest_of(content),
        changed_at=loser.changed_at,
        copy_of=loser.id,
        ancestors=[*loser.ancestors, loser.id],
    )
    with suppress(Erased):
        await until_settled(partial(_merge, replace(lost, id=copy_id, content=content, original=lost), copy))
    return copy


async def _apply(arrival: Arrival[Any], held: Held, version: Version) -> tuple[Outcome, list[str]]:
    scope, kind, batch = arrival.scope, KINDS[version.kind], arrival.scope.batch()
    batch.add(put_entry(scope, version, held))
    if version.digest == held.entry.digest:
        await batch.commit()
        return "unchanged", []
    outcome: Outcome = "deleted" if version.digest is None else "updated" if held.entry.digest else "created"
    entry = AuditEntry(
        actor=await actor_of(scope),
        profile_id=scope.profile_id,
        action=f"sync_{outcome}_{version.kind.replace('-', '_')}",
        method="POST",
        path=IMPORT_PATH,
        target_id=version.id,
        status=200,
    )
    stage_entry(batch, entry)
    if version.digest:
        return outcome, await kind.store(arrival, held.record, held.entry.stamp, batch)
    await kind.remove(arrival.runtime, scope, held.record, batch)
    return outcome, []
