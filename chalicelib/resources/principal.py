"""Who is acting, and what they may do. A principal is made at the edge, travels in `Scope` and is kept with a run."""

from typing import Annotated, Literal, get_args

from pydantic import ConfigDict, Field

from chalicelib.platform.errors import Forbidden
from chalicelib.resources.base import CamelModel

Permission = Literal[
    "public",  # what anyone may ask for
    "deliver",  # hand in a webhook's or a chat service's delivery, or a presigned upload
    "visit",  # talk to one public assistant, on one's own thread
    "threads:read",  # threads, with their runs, events, attachments and documents
    "threads:write",
    "memories:read",  # a user reaches only their own
    "memories:write",
    "customize_runs",  # choose a run's model or callback, switch tools on, and run a workflow
    "config:read",  # agents, tools, knowledge, triggers and usage, and the steps and recordings that reveal them
    "config:write",
    "users:read",  # list users, and export what is kept of one
    "users:write",  # issue users' tokens, and erase users
    "support",  # hand visitors over, and erase them
    "approve",  # answer requests for approval, and rely on earlier answers
    "delegate",  # start sub-agents
    "private_tools",  # in a run: skills, all of the agent's tools, and endpoints that are not marked public
    "commands",  # save a local command on a server that other machines can reach
    "admin",  # everything under /app
]
Role = Literal["admin", "editor", "runner", "support", "viewer"]
Kind = Literal["admin", "key", "user", "trigger", "visitor", "sender", "anonymous", "system"]
LONGEST_USER_ID = 128
UserId = Annotated[str, Field(pattern=r"^[!-~]+$", max_length=LONGEST_USER_ID)]
"""A user's or a group's id in the operator's own product. It is safe in a header, and may hold a `#` or a `/`."""
ANONYMOUS = "vis_"
"""How the id of a visitor who has not signed in begins."""

_ALL = frozenset[Permission](get_args(Permission)) - {"deliver", "visit"}
_USERS = frozenset[Permission](
    {
        "public",
        "threads:read",
        "threads:write",
        "approve",
        "delegate",
        "private_tools",
        "memories:read",
        "memories:write",
    }
)
_GRANTED: dict[Kind, frozenset[Permission]] = {
    "admin": _ALL,
    "key": _ALL - {"admin", "commands"},
    "user": _USERS,
    "trigger": frozenset({"approve", "delegate", "private_tools"}),
    "visitor": frozenset({"public", "visit"}),
    "sender": frozenset({"deliver"}),
    "anonymous": frozenset({"public"}),
    "system": _ALL,
}
_ROLES: dict[Role, frozenset[Permission]] = {
    "admin": _ALL,
    "editor": _GRANTED["key"],
    "runner": _USERS | {"customize_runs", "config:read", "users:read", "users:write", "support"},
    "support": frozenset({"public", "threads:read", "support"}),
    "viewer": frozenset({"public", "threads:read", "config:read", "users:read", "memories:read"}),
}


def signed_id(visitor_id: str | None) -> str | None:
    """A visitor whose identity the site has signed is the user with that id."""
    return visitor_id if visitor_id and not visitor_id.startswith(ANONYMOUS) else None


class Principal(CamelModel):
    """`admin` has the relay secret. A `key` with an id and a role is an API key, and one without is the API token.

    A `sender` proves itself by a signature on its request.
    A `user` has a token of their own. Any other kind that names a user keeps only the rights that both have.
    """

    model_config = ConfigDict(frozen=True)

    kind: Kind
    id: str | None = None
    role: Role | None = None
    bound_profile_id: str | None = None
    """The only profile that a key opens. Nothing that belongs to the whole installation is open to such a key."""
    rate_factor: int = Field(1, exclude=True)
    """What its rate limits are multiplied by. It matters only at the edge, so it is not kept with a run."""
    user_id: str | None = None
    """The person in the operator's product for whom it acts. It then sees only that person's records."""
    group_id: str | None = None
    agent_ids: tuple[str, ...] | None = None
    """The only agents that it may run. None stands for all."""

    @property
    def visitor_id(self) -> str | None:
        return self.id if self.kind == "visitor" else None

    @property
    def is_a_person(self) -> bool:
        """Whether it is someone at a screen, and not a program."""
        return self.kind in ("admin", "user", "visitor")

    @property
    def sees_only_visitors(self) -> bool:
        return self.role == "support"

    @property
    def sees_every_group(self) -> bool:
        """Whether it acts for the profile's owner, who finds the knowledge of every group."""
        return not (self.user_id or self.kind == "visitor")

    @property
    def permissions(self) -> list[Permission]:
        return [permission for permission in get_args(Permission) if self.can(permission)]

    def can(self, permission: Permission) -> bool:
        if self.user_id and not self.visitor_id and permission not in _USERS:
            return False
        if self.bound_profile_id and permission == "admin":
            return False
        return permission in (_ROLES[self.role] if self.role else _GRANTED[self.kind])

    def require(self, permission: Permission) -> None:
        if not self.can(permission):
            key = f"a key with the role {self.role}" + (", bound to one profile" if self.bound_profile_id else "")
            caller = "a user" if self.user_id else key if self.role else self.kind
            raise Forbidden(f"This needs the permission {permission!r}, which the caller ({caller}) does not have.")

    def can_run(self, agent_id: str) -> bool:
        return self.agent_ids is None or agent_id in self.agent_ids

    def require_agent(self, agent_id: str) -> None:
        if not self.can_run(agent_id):
            raise Forbidden(f"The agent {agent_id[:200]!r} is not among this token's agentIds.")


ADMIN = Principal(kind="admin", rate_factor=10)
API_KEY = Principal(kind="key")
SOME_KEY = Principal(kind="key", role="admin")
SOME_USER = Principal(kind="user", user_id="user")
SENDER = Principal(kind="sender")
NOBODY = Principal(kind="anonymous")
SYSTEM = Principal(kind="system")
"""The server itself, in its jobs and commands."""
