"""Clients that have an API key."""

from tests.support.server import Client, ok


def make_key(owner, role, **fields):
    """Gives `key` and `secret`."""
    return ok(owner.app.post("/app/keys", json={"name": f"Test {role}", "role": role, **fields}), 201)


def with_key(owner, role, **fields):
    """Both of its clients send the key alone. It names the owner's profile, unless the key is bound to one."""
    made = make_key(owner, role, **fields)
    headers = {"Authorization": f"Bearer {made['secret']}"}
    if "profileId" not in fields and "X-Profile-Id" in owner.api.headers:
        headers["X-Profile-Id"] = owner.api.headers["X-Profile-Id"]
    client = Client().connect(owner.url, **headers)
    del client.app.headers["x-relay-auth"]
    client.key, client.secret = made["key"], made["secret"]
    return client
