"""Who is acting, and what they may do. A principal is made at the edge, travels in `Scope` and is kept with a run."""

from typing import Literal, get_args

from pydantic import ConfigDict

from chalicelib.platform.errors import Forbidden
from chalicelib.resources.base import CamelModel

Permission = Literal[
    "public",  # what anyone may ask for
    "deliver",  # hand in a webhook's or a chat service's delivery, or a presigned upload
    "visit",  # talk to one public assistant, on one's own thread
    "threads:read",  # threads, with their runs, events, attachments and documents
    "threads:write",
    "config:read",  # agents, tools, knowledge, triggers and usage, and the steps and recordings that reveal them
    "config:write",
    "support",  # hand visitors over, and erase them
    "approve",  # answer requests for approval, and rely on earlier answers
    "delegate",  # start sub-agents
    "private_tools",  # in a run: skills, all of the agent's tools, and endpoints that are not marked public
    "commands",  # save a local command on a server that other machines can reach
    "admin",  # everything under /app
]
Kind = Literal["admin", "key", "trigger", "visitor", "sender", "anonymous", "system"]

_ALL = frozenset[Permission](get_args(Permission)) - {"deliver", "visit"}
_GRANTED: dict[Kind, frozenset[Permission]] = {
    "admin": _ALL,
    "key": _ALL - {"admin", "commands"},
    "trigger": frozenset({"approve", "delegate", "private_tools"}),
    "visitor": frozenset({"public", "visit"}),
    "sender": frozenset({"deliver"}),
    "anonymous": frozenset({"public"}),
    "system": _ALL,
}


class Principal(CamelModel):
    """`admin` has the relay secret and `key` the API token. A `sender` proves itself by a signature on its request."""

    model_config = ConfigDict(frozen=True)

    kind: Kind
    id: str | None = None

    @property
    def visitor_id(self) -> str | None:
        return self.id if self.kind == "visitor" else None

    @property
    def is_a_person(self) -> bool:
        """Whether it is someone at a screen, and not a program."""
        return self.kind in ("admin", "visitor")

    def can(self, permission: Permission) -> bool:
        return permission in _GRANTED[self.kind]

    def require(self, permission: Permission) -> None:
        if not self.can(permission):
            raise Forbidden(f"This needs the permission {permission!r}, which the caller ({self.kind}) does not have.")


ADMIN = Principal(kind="admin")
API_KEY = Principal(kind="key")
SENDER = Principal(kind="sender")
NOBODY = Principal(kind="anonymous")
SYSTEM = Principal(kind="system")
"""The server itself, in its jobs and commands."""
