"""The audit trail."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.resources.audit import AuditEntry, AuditQuery, list_entries
from chalicelib.resources.paging import Page

routes = Routes(__name__)


@routes.get("/app/audit", needs="admin", envelope="entries")
async def list_audit_entries(call: Call, query: AuditQuery) -> Page[AuditEntry]:
    """Who changed, approved or erased what, newest first."""
    return await list_entries(call.platform, query)
