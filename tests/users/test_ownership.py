"""What a request that names a user can see and choose."""

import pytest

from tests.support.assistants import IDENTITY_SECRET, REFUND_TEXT, SHOP, Visitor, new_assistant, public, signed
from tests.support.server import ok, unique
from tests.support.users import as_user
from tests.support.vendors import Call, Say


@pytest.fixture
def ada(embedded):
    return as_user(embedded, "ada", "acme")


@pytest.fixture
def bob(embedded):
    return as_user(embedded, "bob")


def test_a_run_and_its_thread_show_their_user(embedded, ada):
    answer = ada.ask("hello", metadata={"order": "17"})

    run, thread = embedded.run(answer["runId"]), ok(embedded.api.get(f"/threads/{answer['threadId']}"))["thread"]
    assert (run["userId"], run["groupId"], run["metadata"]) == ("ada", "acme", {"order": "17"})
    assert (thread["userId"], thread["groupId"]) == ("ada", "acme")


def test_another_users_thread_cannot_be_continued(ada, bob):
    ok(bob.post_run("and then?", threadId=ada.ask("hello")["threadId"]), 404)


def test_each_user_has_idempotency_keys_of_their_own(ada, bob):
    first, others, again = (user.submit("hello", input={"messageId": "m1"})["runId"] for user in (ada, bob, ada))

    assert first == again != others


@pytest.mark.parametrize("headers", [{"X-User-Id": ""}, {"X-User-Id": "a b"}, {"X-Group-Id": "acme"}])
def test_a_header_that_names_no_user_is_refused(embedded, headers):
    assert next(iter(headers)) in ok(embedded.api.get("/threads", headers=headers), 400)["error"]


@pytest.mark.parametrize("choice", ["model", "callbackUrl"])
def test_a_user_chooses_no_model_or_callback(ada, receiver, choice):
    ok(ada.post_run("hello", **{choice: {"model": "openai/gpt-5", "callbackUrl": receiver.url}[choice]}), 403)


@pytest.mark.parametrize(("by", "keys"), [("user", [None, "ada", "bob"]), ("group", [None, "acme"])])
def test_usage_is_grouped_by_user_and_group(embedded, ada, bob, by, keys):
    for client in (embedded, ada, bob):
        client.ask("hello")

    assert [row["key"] for row in ok(embedded.api.get("/usage", params={"groupBy": by}))["usage"]] == keys


@pytest.mark.parametrize("only", [{"userId": "ada"}, {"groupId": "acme"}])
def test_usage_is_filtered_by_user_and_group(embedded, ada, bob, only):
    spent, _ = ada.ask("hello")["usage"]["totalTokens"], bob.ask("hello")

    assert ok(embedded.api.get("/usage", params=only))["total"]["totalTokens"] == spent


@pytest.mark.parametrize("starter", ["ada", "embedded"])
def test_a_sub_agent_on_a_users_thread_is_theirs(embedded, ada, model, marker, request, starter):
    model.script(marker, Say(calls=[Call("sub_agent", {"agentId": "general", "message": "help"})]), Say("Done."))
    thread_id = ok(ada.api.post("/threads", json={}), 201)["thread"]["id"]
    request.getfixturevalue(starter).ask(
        marker, threadId=thread_id, agentId=embedded.agent(enabledTools={"sub_agent": True})
    )

    (child,) = ok(ada.api.get(f"/threads/{thread_id}"))["thread"]["subAgentHistories"]
    assert ada.run(child["runId"])["groupId"] == "acme"


def test_a_user_switches_a_tool_off_but_not_on_again(ada):
    thread = ok(ada.api.post("/threads", json={"threadToolOverrides": {"calculator": False}}), 201)["thread"]

    for overrides in ({"calculator": True}, {"calculator": None}, None):
        ok(ada.api.patch(f"/threads/{thread['id']}", json={"threadToolOverrides": overrides}), 403)


def paused(embedded, user, model, marker, **agent):
    body = {"id": unique("agent"), "defaultSettings": {"enabledTools": {"risky": True}}, **agent}
    model.script(marker, Say(calls=[Call("risky")]), Say("Done."))
    run_id = user.submit(marker, agentId=ok(embedded.api.post("/agents", json=body), 201)["agent"]["id"])["runId"]
    return f"/runs/{run_id}/approvals/{user.wait_for_event(run_id, 'TOOL_APPROVAL_REQUIRED')['toolCallId']}"


@pytest.mark.parametrize(
    ("may", "decision", "status"),
    [
        (True, "allow", 200),
        (True, "deny", 200),
        (True, "allow_thread", 403),
        (True, "allow_always", 403),
        (False, "allow", 403),
    ],
)
def test_a_user_answers_an_approval_only_as_the_agent_lets_them(embedded, ada, model, marker, may, decision, status):
    ok(ada.api.post(paused(embedded, ada, model, marker, userApprovals=may), json={"decision": decision}), status)


@pytest.fixture
def shop(embedded):
    return new_assistant(embedded, **SHOP, public=True, identitySecret=IDENTITY_SECRET)


def test_a_signed_visitor_is_a_user(embedded, ada, shop):
    run_id = Visitor(embedded, shop, identity=signed("ada")).say("refund")["runId"]

    assert ada.run(run_id)["userId"] == "ada"


def test_an_anonymous_visitor_is_no_user(embedded, shop):
    run_id = Visitor(embedded, shop).say("refund")["runId"]

    assert "userId" not in embedded.run(run_id)
    assert ok(embedded.api.get("/users"))["users"] == []


def test_what_staff_run_on_a_visitors_thread_stays_hidden_from_the_user(embedded, ada, shop):
    thread_id = embedded.run(Visitor(embedded, shop, identity=signed("ada")).say("refund")["runId"])["threadId"]
    private = embedded.ask("Is she lying?", threadId=thread_id)

    assert [message["content"] for message in ada.messages(thread_id)] == ["refund", REFUND_TEXT]
    ok(ada.api.get(f"/runs/{private['runId']}"), 404)


def test_require_identity_shuts_out_anonymous_visitors_old_and_new(embedded, shop):
    earlier = Visitor(embedded, shop)
    ok(embedded.api.patch(f"/agents/{shop}", json={"assistant": {"requireIdentity": True}}))

    assert ok(earlier.request("GET", "/messages"), 401)["code"] == "identity_required"
    assert ok(public(embedded, shop, "POST", "/visitors"), 401)["code"] == "identity_required"
    assert Visitor(embedded, shop, identity=signed("ada")).say("refund")["content"] == REFUND_TEXT
