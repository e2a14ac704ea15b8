"""Where a client resumes an event stream."""

from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.platform.errors import Invalid
from chalicelib.resources.base import CamelModel

LARGEST_SEQ = 10**10 - 1


class Position(CamelModel):
    after: int | None = Field(None, ge=0, le=LARGEST_SEQ, description="Send the events after this seq.")


def resume_after(call: Call, query: Position) -> int | None:
    """A browser that reconnects repeats its first URL, so the header wins."""
    if not (last_seen := call.header("last-event-id")):
        return query.after
    if not (last_seen.isascii() and last_seen.isdigit() and len(last_seen) <= len(str(LARGEST_SEQ))):
        raise Invalid.field("Last-Event-ID", "this must be the seq of an event")
    return int(last_seen)
