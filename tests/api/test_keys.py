"""API keys: their secrets, roles, profiles, limits and revocation."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from chalicelib.resources.keys import KEYS, KeyFields, _note_use, create_key, use_key
from chalicelib.resources.scope import Scope
from tests.support.asking import answer, pending
from tests.support.assistants import SHOP, Visitor
from tests.support.keys import make_key, with_key
from tests.support.server import eventually, ok, unique
from tests.support.vendors import Call, Say

COMMAND = {"name": "Local", "serverType": "local", "command": "true", "enabled": False}


def profile_of(client):
    return client.api.headers["X-Profile-Id"]


def revoke(owner, client):
    ok(owner.app.delete(f"/app/keys/{client.key['id']}"), 204)


def ask_for_approval(client, model, marker, tmp_path):
    model.script(marker, Say(calls=[Call("risky", {"ledger": str(tmp_path / "ledger")})]), Say("done"))
    return client.submit(marker, agentId=client.agent(enabledTools={"risky": True}))["runId"]


def test_a_key_works_until_it_is_revoked(skerry):
    client = with_key(skerry, "viewer")
    ok(client.api.get("/agents"))
    revoke(skerry, client)
    ok(client.api.get("/agents"), 401)


def test_the_list_has_the_prefix_and_the_last_use_but_no_secret(embedded):
    client = with_key(embedded, "viewer")
    ok(client.api.get("/agents"))
    [listed] = [key for key in ok(embedded.app.get("/app/keys"))["keys"] if key["id"] == client.key["id"]]
    assert listed.keys() == {"id", "name", "role", "rateFactor", "prefix", "createdAt", "lastUsedAt"}
    assert client.secret.startswith(listed["prefix"])


def test_no_file_holds_a_secret(shared_servers):
    server = shared_servers("embedded")
    client = with_key(server, "editor")
    ok(client.api.post("/threads"), 201)
    files = [file for file in server.folder.rglob("*") if file.is_file()]
    assert [file for file in files if client.secret[-48:].encode() in file.read_bytes()] == []


def test_a_secret_with_a_keys_id_and_another_ending_is_refused(embedded):
    wrong = make_key(embedded, "admin")["secret"][:-48] + "0" * 48
    ok(embedded.api.get("/agents", headers={"Authorization": f"Bearer {wrong}"}), 401)


async def test_uses_within_a_minute_are_one_write(platform):
    _, secret = await create_key(scope := Scope(platform, "default"), KeyFields(name="k", role="viewer"))
    key = await use_key(platform, secret)
    noted = await KEYS.get(scope, key.id)
    await asyncio.gather(*(use_key(platform, secret) for _ in range(5)))
    assert (await KEYS.get(scope, key.id)).version == noted.version


async def test_noting_a_use_does_not_bring_a_revoked_key_back(platform):
    key, secret = await create_key(scope := Scope(platform, "default"), KeyFields(name="k", role="viewer"))
    await KEYS.delete(scope, key.id)
    await _note_use(scope, key)
    assert await use_key(platform, secret) is None


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"role": "owner"}, 400),
        ({"name": ""}, 400),
        ({"expiresAt": "2020-01-01T00:00:00Z"}, 400),
        ({"profileId": "no"}, 404),
    ],
)
def test_a_key_that_could_not_work_is_refused(embedded, fields, status):
    ok(embedded.app.post("/app/keys", json={"name": "k", "role": "viewer"} | fields), status)


def test_a_key_that_expires_loses_its_stream_and_is_told_why(embedded):
    client = with_key(embedded, "viewer", expiresAt=(datetime.now(UTC) + timedelta(seconds=2)).isoformat())
    client.api.get("/changes")  # it returns when the stream ends
    assert ok(client.api.get("/agents"), 401)["code"] == "key_expired"


def test_a_revocation_on_one_server_ends_a_stream_on_another_before_its_next_frame(own_server):
    first = own_server()
    client = with_key(own_server(data_dir=first.data_dir), "viewer")
    with client.api.stream("GET", "/changes") as reply:
        lines = reply.iter_lines()
        assert next(lines) == ": listening"
        revoke(first, client)
        ok(first.api.post("/threads"), 201)
        assert [line for line in lines if line] == []


def test_replacing_the_token_ends_its_streams(own_server):
    server = own_server()
    with server.api.stream("GET", "/changes") as reply:
        lines = reply.iter_lines()
        next(lines)
        ok(server.app.post("/app/token/rotate"))
        assert [line for line in lines if line] == []


def test_a_revoked_key_gets_no_more_of_its_run_which_goes_on(embedded, model, marker, tmp_path):
    client = with_key(embedded, "editor")
    run_id = ask_for_approval(client, model, marker, tmp_path)
    [request] = pending(embedded, run_id)
    with client.api.stream("GET", f"/runs/{run_id}/events?after=0") as reply:
        revoke(embedded, client)
        ok(answer(embedded, run_id, request, "allow"))
        assert b"RUN_FINISHED" not in reply.read()
    assert embedded.finished(run_id)["content"] == "done"


def test_a_key_that_is_revoked_while_it_waits_is_not_given_the_answer(embedded, model, marker, tmp_path):
    client = with_key(embedded, "editor")
    first = ask_for_approval(embedded, model, marker, tmp_path)
    [request], thread_id = pending(embedded, first), embedded.run(first)["threadId"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.post_run, "And then?", threadId=thread_id, mode="sync")
        eventually(lambda: len(ok(embedded.api.get("/runs"))["runs"]) == 2)
        revoke(embedded, client)
        ok(answer(embedded, first, request, "deny"))
        ok(waiting.result(), 401)


@pytest.mark.parametrize(
    ("role", "statuses"),
    [
        ("admin", [200, 201, 201, 202, 200, 200]),
        ("editor", [403, 403, 201, 202, 200, 200]),
        ("runner", [403, 403, 403, 202, 200, 200]),
        ("viewer", [403, 403, 403, 403, 200, 200]),
        ("support", [403, 403, 403, 403, 403, 200]),
    ],
)
def test_each_role_may_do_what_is_its_own(embedded, role, statuses):
    client = with_key(embedded, role)
    replies = [
        client.app.get("/app/settings"),
        client.api.post("/mcp-servers", json={"id": "local", **COMMAND}),
        client.api.post("/agents", json={"id": "mine"}),
        client.post_run("Hello"),
        client.api.get("/agents"),
        client.api.get("/threads"),
    ]
    assert [reply.status_code for reply in replies] == statuses


def test_a_runner_answers_an_approval_but_not_for_good(embedded, model, marker, tmp_path):
    run_id, runner = ask_for_approval(embedded, model, marker, tmp_path), with_key(embedded, "runner")
    [request] = pending(embedded, run_id)
    ok(answer(runner, run_id, request, "allow_always"), 403)
    ok(answer(runner, run_id, request, "allow"))


def test_naming_a_user_gives_a_viewer_no_more_rights(embedded):
    ok(with_key(embedded, "viewer").api.post("/threads", headers={"X-User-Id": "ada"}), 403)


class TestSupport:
    @pytest.fixture
    def visitor(self, embedded):
        ok(embedded.api.post("/agents", json={"id": (agent_id := unique()), "assistant": SHOP | {"public": True}}), 201)
        return Visitor(embedded, agent_id)

    def test_it_lists_only_the_conversations_of_visitors(self, embedded, visitor):
        embedded.ask("Private")
        visitor.say("Hello")
        support = with_key(embedded, "support")
        [thread], [run] = ok(support.api.get("/threads"))["threads"], ok(support.api.get("/runs"))["runs"]
        assert (thread["visitorId"], run["threadId"]) == (visitor.id, thread["id"])

    @pytest.mark.parametrize(
        "path",
        [
            *(f"/threads/{{threadId}}{part}" for part in ("", "/messages", "/attachments", "/documents")),
            *(f"/runs/{{runId}}{part}" for part in ("", "/events")),
        ],
    )
    def test_another_conversation_does_not_exist_for_it(self, embedded, path):
        ok(with_key(embedded, "support").api.get(path.format(**embedded.ask("Private"))), 404)

    def test_it_hears_only_of_visitors_changes(self, embedded, visitor):
        with with_key(embedded, "support").api.stream("GET", "/changes") as reply:
            lines = reply.iter_lines()
            next(lines)
            private = embedded.ask("Private")["threadId"]
            visitor.say("Hello")
            assert private not in next(line for line in lines if line.startswith("data"))

    def test_a_visitor_whom_it_erases_leaves_no_run(self, embedded, visitor):
        visitor.say("Hello")
        [run] = ok(embedded.api.get("/runs"))["runs"]
        ok(with_key(embedded, "support").api.delete(f"/visitors/{visitor.id}"), 204)
        ok(embedded.api.get(f"/runs/{run['runId']}"), 404)


class TestBoundToAProfile:
    @pytest.fixture
    def bound(self, embedded):
        return with_key(embedded, "admin", profileId=profile_of(embedded))

    def test_it_ignores_the_active_profile(self, embedded, bound):
        assert ok(bound.api.get("/profiles/active"))["profile"]["id"] == profile_of(embedded)

    @pytest.mark.parametrize("other", ["default", "no-such-profile"])
    def test_another_profile_is_forbidden(self, bound, other):
        ok(bound.api.get("/agents", headers={"X-Profile-Id": other}), 403)

    def test_it_sees_no_other_profile(self, embedded, bound):
        assert [profile["id"] for profile in ok(bound.api.get("/profiles"))["profiles"]] == [profile_of(embedded)]
        ok(bound.api.get("/profiles/default"), 404)

    def test_it_cannot_switch_the_active_profile(self, embedded, bound):
        ok(bound.api.put("/profiles/active", json={"profileId": profile_of(embedded)}), 403)

    def test_it_cannot_make_itself_a_wider_key(self, bound):
        ok(bound.app.post("/app/keys", json={"name": "Wider", "role": "admin"}), 403)


def test_each_key_and_each_user_has_a_rate_limit_of_its_own(own_server):
    server = own_server({"SKERRY_READS_PER_MINUTE": "2"})
    first, second = with_key(server, "runner"), with_key(server, "runner")
    callers = [(first, {}), (second, {}), (first, {"X-User-Id": "ada"}), (first, {"X-User-Id": "bo"}), (server, {})]
    statuses = [[client.api.get("/threads", headers=named).status_code for _ in range(3)] for client, named in callers]
    assert statuses == [[200, 200, 429]] * 5


def test_a_rate_factor_multiplies_a_keys_limit(own_server):
    client = with_key(own_server({"SKERRY_READS_PER_MINUTE": "2"}), "viewer", rateFactor=2)
    assert [client.api.get("/threads").status_code for _ in range(5)] == [200] * 4 + [429]


def test_only_an_admin_key_works_while_the_public_api_is_off(own_server):
    server = own_server()
    ok(server.app.patch("/app/settings", json={"publicApiEnabled": False}))
    assert [with_key(server, role).api.get("/agents").status_code for role in ("admin", "editor")] == [200, 403]


def test_auth_info_tells_a_key_its_role_and_permissions(embedded):
    client = with_key(embedded, "support", profileId=profile_of(embedded))
    info = ok(client.api.get("/auth/info"))
    assert (info["role"], info["keyId"], info["profileId"]) == ("support", client.key["id"], profile_of(embedded))
    assert info["permissions"] == ["public", "threads:read", "support"]
    assert info["profileName"] == "Test"


def test_auth_info_tells_a_wrong_credential_nothing(embedded):
    assert "permissions" not in ok(embedded.api.get("/auth/info", headers={"Authorization": "Bearer wrong"}))
