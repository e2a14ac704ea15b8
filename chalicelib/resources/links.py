"""What the API shows of a connection that the server keeps up."""

from typing import Self

from pydantic import Field

from chalicelib.platform.links import Link, State
from chalicelib.resources.base import CamelModel, Time


class LinkStatus(CamelModel):
    state: State = Field(description="One that has `failed` is tried again. One that is `idle` has nothing to serve.")
    since: Time | None = None
    last_error: str | None = Field(None, description="It stays once the connection is back.")

    @classmethod
    def of(cls, link: Link) -> Self:
        return cls(state=link.state, since=link.since, last_error=link.last_error)
