"""What `skerry sync` calls on each of its two installations."""

from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.resources.base import CamelModel
from chalicelib.resources.paging import Page, Paging
from chalicelib.resources.sync import (
    MOST_PARCELS,
    Exported,
    LastSync,
    Listed,
    Parcel,
    Receipt,
    Ref,
    SyncStatus,
    SyncSummary,
    last_syncs,
    note_sync,
)

routes = Routes(__name__)


class VersionsQuery(Paging):
    threads: bool = Field(False, description="List the owner's threads too.")


class Wanted(CamelModel):
    records: list[Ref] = Field(max_length=MOST_PARCELS)


class Parcels(CamelModel):
    parcels: list[Parcel] = Field(max_length=MOST_PARCELS)


@routes.get("/v1/sync", needs="config:write", envelope="sync", streams=True)
async def get_sync_status(call: Call) -> SyncStatus:
    """This installation's id, its last syncs, and the conflict copies that they left."""
    from chalicelib.automation.sync import ledger

    return SyncStatus(
        installation_id=call.platform.secrets.node_id,
        profile_id=call.scope.profile_id,
        last_syncs=await last_syncs(call.scope),
        conflicts=await ledger.conflict_copies(call.scope),
    )


@routes.get("/v1/sync/versions", needs="config:write", envelope="versions", streams=True)
async def list_sync_versions(call: Call, query: VersionsQuery) -> Page[Listed]:
    """List the version of each record that can be synced, and the tombstones of those that are gone."""
    from chalicelib.automation.sync import ledger

    return await ledger.list_versions(call.scope, query, query.threads)


@routes.post("/v1/sync/export", needs="config:write", streams=True)
async def export_for_sync(call: Call, body: Wanted) -> Exported:
    """The shared part of some records, with no secret."""
    from chalicelib.automation.sync import ledger

    return await ledger.export(call.scope, body.records)


@routes.post("/v1/sync/import", needs="config:write", envelope="receipts", streams=True)
async def import_from_sync(call: Call, body: Parcels) -> list[Receipt]:
    """Take in what another installation exported. Each parcel is stored or refused by itself."""
    from chalicelib.automation.sync.receiving import receive

    return [await receive(call.runtime, call.scope, parcel) for parcel in body.parcels]


@routes.post("/v1/sync/summaries", needs="config:write", envelope="summary")
async def finish_sync(call: Call, body: SyncSummary) -> LastSync:
    """Note how a sync went, for the console to show."""
    return await note_sync(call.scope, body)
