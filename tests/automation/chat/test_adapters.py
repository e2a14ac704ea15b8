import pytest

from tests.support.server import ok

SLACK = {"type": "slack", "signingSecret": "hunter2", "botToken": "xoxb-hunter2"}


def test_secrets_are_never_returned_and_never_follow_a_new_address(embedded, new_chat):
    chat = new_chat(embedded, **SLACK)
    path = f"/messaging-adapters/{chat.id}"
    renamed = ok(embedded.api.patch(path, json={"name": "Team"}))["adapter"]
    assert ok(embedded.api.get("/messaging-adapters"))["adapters"] == [renamed]
    assert "hunter2" not in str([chat.created, renamed]) and "sealed" not in str([chat.created, renamed])
    moved = {"apiUrl": "http://localhost/api"}
    assert ok(embedded.api.patch(path, json=moved), 400)["details"][0]["path"] == "botToken"
    ok(embedded.api.patch(path, json=moved | {"botToken": "xoxb-2"}))


def test_an_id_belongs_to_one_profile_and_its_triggers_may_come_first(embedded, new_chat):
    chat, other = new_chat(embedded, **SLACK), embedded.new_profile()
    ok(other.api.post("/messaging-adapters", json=SLACK | {"id": chat.id}), 409)
    ok(other.api.get(f"/messaging-adapters/{chat.id}"), 404)
    ok(embedded.api.delete(f"/messaging-adapters/{chat.id}"), 204)
    ok(chat.deliver({}, lambda body: {}), 404)
    chat.listen()
    ok(other.api.post("/messaging-adapters", json=SLACK | {"id": chat.id}), 201)
    other.disconnect()


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"type": "irc"}, "type"),
        ({"type": "slack", "botToken": "x"}, "signingSecret"),
        (SLACK | {"botToken": "x\ny"}, "botToken"),
        (SLACK | {"transport": "socket"}, "appToken"),
        ({"type": "discord", "transport": "socket"}, "botToken"),
        ({"type": "http", "transport": "socket"}, "transport"),
        ({"type": "discord"}, "publicKey"),
        ({"type": "discord", "publicKey": "abc"}, "publicKey"),
        ({"type": "http", "replyUrl": "nowhere"}, "replyUrl"),
    ],
)
def test_a_bad_adapter_is_refused_by_the_name_of_its_field(embedded, fields, path):
    assert ok(embedded.api.post("/messaging-adapters", json={"id": "a", **fields}), 400)["details"][0]["path"] == path
