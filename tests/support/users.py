"""Clients that are users of an operator's product."""

from tests.support.server import Client, ok


def as_user(owner, user_id, group_id=None):
    """The owner's backend, acting for one user."""
    headers = {"X-Profile-Id": owner.api.headers.get("X-Profile-Id"), "X-User-Id": user_id, "X-Group-Id": group_id}
    return Client().connect(owner.url, **{name: value for name, value in headers.items() if value is not None})


def issue_token(owner, user_id, **fields):
    return ok(owner.api.post("/user-tokens", json={"userId": user_id, "agentIds": ["general"], **fields}), 201)["token"]


def holding(owner, token, **headers):
    """A browser that has this token and nothing else."""
    return Client().connect(owner.url, **{"Authorization": f"Bearer {token}", "x-relay-auth": "", **headers})


def signed_in(owner, user_id, **fields):
    return holding(owner, issue_token(owner, user_id, **fields))
