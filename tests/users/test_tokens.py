"""Tokens for a user's browser, and the pages that may use them."""

import pytest

from tests.support.server import eventually, ok, unique
from tests.support.users import as_user, holding, issue_token, signed_in

ALLOWED = "Access-Control-Allow-Origin"


@pytest.fixture
def page():
    return f"https://{unique('app')}.example.test"


def preflight(client, origin, path="/runs"):
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,idempotency-key"}
    return holding(client, "none").api.options(path, headers={"Origin": origin, **asked})


def test_a_token_acts_as_its_user_in_its_profile(skerry):
    answer = signed_in(skerry, "ada", groupId="acme").ask("hello")

    run = as_user(skerry, "ada").run(answer["runId"])
    assert (run["userId"], run["groupId"]) == ("ada", "acme")


def test_a_token_runs_only_its_agents(embedded):
    assert "agentIds" in ok(signed_in(embedded, "ada").post_run("hello", agentId=embedded.agent()), 403)["error"]


def test_a_thread_that_names_no_agent_gets_one_that_the_token_may_run(embedded):
    agent = embedded.agent()
    assert ok(signed_in(embedded, "ada", agentIds=[agent]).api.post("/threads"), 201)["thread"]["modeId"] == agent


@pytest.mark.parametrize("header", ["X-User-Id", "X-Group-Id", "X-Profile-Id"])
def test_no_header_changes_who_a_token_is_for(embedded, header):
    assert header in ok(signed_in(embedded, "ada").api.get("/threads", headers={header: "other"}), 403)["error"]


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"agentIds": []}, 400, "agentIds"),
        ({"agentIds": ["nobody"]}, 404, "nobody"),
        ({"ttlSeconds": 0}, 400, "ttlSeconds"),
        ({"userId": ""}, 400, "userId"),
        ({"origins": ["app.example.test"]}, 400, "origins"),
    ],
)
def test_a_token_that_could_not_work_is_not_issued(embedded, fields, status, cause):
    asked = {"userId": "ada", "agentIds": ["general"], **fields}
    assert cause in ok(embedded.api.post("/user-tokens", json=asked), status)["error"]


def test_a_token_that_was_cut_short_is_refused(embedded):
    ok(holding(embedded, issue_token(embedded, "ada")[:-9]).api.get("/threads"), 401)


def test_a_page_can_read_that_its_token_has_expired(embedded, page):
    ada = holding(embedded, issue_token(embedded, "ada", ttlSeconds=1, origins=[page]), Origin=page)

    (reply,) = eventually(lambda: (reply := ada.api.get("/threads")).status_code != 200 and [reply])
    assert "expired" in ok(reply, 401)["error"]
    assert reply.headers[ALLOWED] == page


@pytest.mark.parametrize("path", ["/runs", "/threads/any", "/openai/chat/completions"])
def test_a_preflight_is_answered_for_a_tokens_origin(embedded, page, path):
    issue_token(embedded, "ada", origins=[f"{page.upper()}:443/"])

    reply = preflight(embedded, page, path)
    assert (reply.status_code, reply.headers[ALLOWED]) == (204, page)
    assert reply.headers["Access-Control-Allow-Headers"] == "authorization,idempotency-key"


def test_a_preflight_from_an_unknown_origin_is_not_answered(embedded, page):
    assert ALLOWED not in preflight(embedded, page).headers


@pytest.mark.parametrize(("path", "status"), [("/threads", 200), ("/threads/none", 404), ("/agents", 403)])
def test_a_page_can_read_replies_and_errors(embedded, page, path, status):
    reply = signed_in(embedded, "ada", origins=[page]).api.get(path, headers={"Origin": page})

    assert (reply.status_code, reply.headers[ALLOWED]) == (status, page)


def test_a_page_can_read_a_stream(embedded, page):
    with signed_in(embedded, "ada", origins=[page]).api.stream("GET", "/changes", headers={"Origin": page}) as reply:
        assert (reply.status_code, reply.headers[ALLOWED]) == (200, page)


def test_a_token_is_refused_from_another_tokens_origin(embedded, page):
    issue_token(embedded, "bob", origins=[page])

    reply = signed_in(embedded, "ada").api.get("/threads", headers={"Origin": page})
    assert ok(reply, 403)["code"] == "origin_not_allowed"
    assert ALLOWED not in reply.headers


def test_the_api_token_gets_no_cors(embedded, page):
    issue_token(embedded, "ada", origins=[page])

    assert ALLOWED not in embedded.api.get("/threads", headers={"Origin": page}).headers


def test_each_user_has_a_rate_limit_of_their_own(own_server):
    server = own_server({"SKERRY_READS_PER_MINUTE": "2"})
    ada, bob = signed_in(server, "ada"), as_user(server, "bob")

    statuses = [client.api.get("/threads").status_code for client in (ada, ada, ada, bob, server)]
    assert statuses == [200, 200, 429, 200, 200]


def test_erasure_revokes_the_tokens_issued_before_it(skerry):
    ada, bob = signed_in(skerry, "ada"), signed_in(skerry, "bob")

    ok(skerry.api.delete("/users/ada"), 204)
    assert "revoked" in ok(ada.api.get("/threads"), 401)["error"]
    ok(bob.api.get("/threads"))
    ok(signed_in(skerry, "ada").api.get("/threads"))


def test_erasure_ends_an_open_stream(embedded):
    with signed_in(embedded, "ada").api.stream("GET", "/changes") as reply:
        ok(embedded.api.delete("/users/ada"), 204)

        assert b"data:" not in reply.read()


def test_a_user_is_exported_and_then_erased(skerry):
    ada = signed_in(skerry, "ada")
    answer = ada.ask("hello")
    assert [user["id"] for user in ok(skerry.api.get("/users"))["users"]] == ["ada"]

    export = ok(skerry.api.get("/users/ada/export"))
    assert export["threads"][0]["messages"][0]["content"] == "hello"
    assert [run["runId"] for run in export["runs"]] == [answer["runId"]]

    ok(skerry.api.delete("/users/ada"), 204)
    ok(skerry.api.get("/users/ada/export"), 404)
    ok(skerry.api.get(f"/runs/{answer['runId']}"), 404)
