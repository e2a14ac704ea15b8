"""Recordings of runs."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.runs.recordings.recording import Recording, record

routes = Routes(__name__)


@routes.get("/v1/runs/{id}/recording", needs="config:read", streams=True)
async def get_recording(call: Call, id: str) -> Recording:
    """A finished run as one file, which `skerry replay` runs again with no network."""
    return await record(call.runtime, call.scope, id)
