"""Clients that are users of an operator's product."""

from tests.support.server import Client


def as_user(owner, user_id, group_id=None):
    """The owner's backend, acting for one user."""
    headers = {"X-Profile-Id": owner.api.headers.get("X-Profile-Id"), "X-User-Id": user_id, "X-Group-Id": group_id}
    return Client().connect(owner.url, **{name: value for name, value in headers.items() if value is not None})
