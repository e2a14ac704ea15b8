import json
import threading

import pytest

from tests.support.assistants import (
    IDENTITY_SECRET,
    SHOP,
    Visitor,
    answers,
    beside_shadow,
    catalog,
    new_assistant,
    public,
    signed,
)
from tests.support.receiver import Reply
from tests.support.server import eventually, ok, text_of
from tests.support.vendors import Call, Fail, Say

SITE = "https://shop.example.test"
BOUND = {"name": "user", "in": "path", "value": "{{visitor.id}}"}
MY_ORDERS = {"method": "GET", "path": "/users/{user}/orders", "public": True, "parameters": [BOUND]}


def query(path):
    return Call("api_query", {"catalogId": "shop", "path": path})


def test_a_token_reaches_only_its_own_thread(skerry):
    agent, other_agent = (new_assistant(skerry, public=True, **SHOP) for _ in range(2))
    ada, bob = Visitor(skerry, agent), Visitor(skerry, agent)
    run = ada.say("refund", messageId="1")["runId"]
    bob.say("hello", messageId="1")
    owners = skerry.ask("a private note", agentId=agent, threadId=skerry.run(run)["threadId"])["runId"]

    assert ada.say("refund", messageId="1")["runId"] == run
    assert [(said["role"], said["content"]) for said in bob.history()] == [("user", "hello"), ("assistant", "Default.")]
    assert len(ada.history()) == 2
    for visitor, path in [(bob, f"/runs/{run}"), (bob, f"/runs/{run}/events"), (ada, f"/runs/{owners}")]:
        ok(visitor.request("GET", path), 404)
    ok(skerry.api.get("/threads", headers=ada.headers), 401)
    ok(public(skerry, other_agent, "GET", "/messages", headers=ada.headers), 401)
    for token in ("", "Bearer nonsense", skerry.api.headers["Authorization"]):
        ok(public(skerry, agent, "GET", "/messages", headers={"Authorization": token}), 401)
    ok(skerry.api.patch(f"/agents/{agent}", json={"assistant": {"public": False}}))
    ok(ada.request("GET", "/messages"), 404)


def test_what_the_owner_runs_on_a_visitors_thread_never_reaches_the_visitor(embedded, model, marker):
    recap = {"id": "recap", "keywords": ["recap"], "actions": [{"type": "message", "text": "{{transcript}}"}]}
    agent = new_assistant(embedded, public=True, flows=[recap], defaultActions=[{"type": "basic_reply"}])
    visitor = Visitor(embedded, agent)
    thread = embedded.run(visitor.say("hello")["runId"])["threadId"]
    embedded.ask("a private note", threadId=thread)
    visitor.say(marker)

    assert [seen.text for seen in model.requests(marker)[0].messages] == ["hello", "echo: hello", marker]
    assert "private" not in visitor.say("recap")["content"]
    assert "a private note" in embedded.ask("recap", agentId=agent, threadId=thread)["content"]


def test_a_visitor_sees_plain_progress_and_nothing_of_the_workings(embedded, model, marker, api):
    api.script("/v2/stock/hidden-input", Reply(body="hidden result"))
    shop = catalog(api, {"method": "GET", "path": "/stock/{id}", "public": True})
    looking = Say(thinking="hidden thought", calls=[query("/stock/hidden-input")])
    model.script(marker, beside_shadow(answers(), looking, Say("In stock.")))
    visitor = Visitor(embedded, new_assistant(embedded, public=True, preflight="shadow", apiCatalogs=[shop]))
    run = visitor.say(marker, model="openai/chosen", variables={"a": 1})
    events, snapshot = visitor.events(run["runId"], after=0), visitor.events(run["runId"])

    assert text_of(events) == run["content"] == "In stock." and snapshot[0]["run"] == run
    assert [event["text"] for event in events if event["type"] == "PROGRESS"] == ["Looking that up."]
    assert visitor.events(run["runId"], after=events[-2]["seq"]) == events[-1:]
    seen = json.dumps([run, events, snapshot, visitor.history()])
    assert [word for word in ("hidden", "usage", "preflight", "route", "scripted", "threadId") if word in seen] == []
    assert {request.model for request in model.requests(marker)} == {"scripted"}


def test_an_error_tells_a_visitor_nothing_of_its_cause(embedded, model, marker):
    model.script(marker, Fail(400, "hidden cause"))
    visitor = Visitor(embedded, new_assistant(embedded, public=True))
    run = visitor.say(marker)

    assert (run["status"], run["code"]) == ("error", "failed")
    assert "hidden" not in json.dumps([run, visitor.events(run["runId"], after=0), visitor.history()])
    assert "hidden cause" in embedded.run(run["runId"])["error"]


def test_the_model_gets_only_public_endpoints_filled_with_the_signed_id(embedded, model, marker, api):
    shop = catalog(api, MY_ORDERS, "GET /admin")
    block = {"public": True, "apiCatalogs": [shop], "identitySecret": IDENTITY_SECRET}
    agent = new_assistant(embedded, {"enabledTools": {"calculator": True}}, **block)
    calls = [Call("api_details"), query("/users/bob/orders"), query("/admin"), Call("calculator", {"expression": "1"})]
    model.script(marker, lambda request: Say("Done.") if request.messages[-1].role == "tool" else Say(calls=calls))
    Visitor(embedded, agent).say(marker)
    Visitor(embedded, agent, identity=signed("ada")).say(marker)

    assert [request.path for request in api.requests()] == ["/v2/users/ada/orders"]
    last = model.requests(marker)[-1]
    details, _, admin, calculator = (seen.text for seen in last.messages[-4:])
    assert last.tools == ["api_details", "api_query"] and "admin" not in details
    assert "not open to visitors" in admin and "No tool named" in calculator


def test_only_a_true_and_fresh_signature_gives_an_identity(embedded):
    agent = new_assistant(embedded, public=True, identitySecret=IDENTITY_SECRET, visitorsPerMinute=20, **SHOP)
    for identity in (signed("ada") | {"id": "bob"}, signed("ada", lasts=-5), signed("vis_1"), signed("ada", secret="")):
        ok(public(embedded, agent, "POST", "/visitors", json={"identity": identity}), 401)
    unsigned = new_assistant(embedded, public=True)
    ok(public(embedded, unsigned, "POST", "/visitors", json={"identity": signed("ada", secret="")}), 401)

    Visitor(embedded, agent, identity=signed("ada")).say("hello")
    assert len(Visitor(embedded, agent, identity=signed("ada")).history()) == 2


@pytest.mark.parametrize(
    ("method", "path", "status"), [("GET", "", 200), ("GET", "/messages", 401), ("OPTIONS", "/runs/1/events", 204)]
)
def test_listed_origins_can_read_replies_errors_and_preflights(embedded, method, path, status):
    agent = new_assistant(embedded, public=True, allowedOrigins=[f"{SITE.upper()}:443/"])
    for origin in (SITE, embedded.url):
        reply = public(embedded, agent, method, path, headers={"Origin": origin})
        assert (reply.status_code, reply.headers["Access-Control-Allow-Origin"]) == (status, origin)
    refused = public(embedded, agent, method, path, headers={"Origin": f"{SITE}.other.test"})
    assert refused.status_code == 403 and "Access-Control-Allow-Origin" not in refused.headers


def test_visitors_tokens_and_bodies_are_limited(embedded):
    agent = new_assistant(embedded, public=True, allowedOrigins=["*"], visitorsPerMinute=1, messagesPerMinute=1, **SHOP)
    visitor = Visitor(embedded, agent)
    visitor.headers["Origin"] = SITE
    ok(public(embedded, agent, "POST", "/visitors"), 429)
    replies = [visitor.request("POST", "/messages", json={"text": text}) for text in (" ", "x" * 40_000, "a", "b")]

    assert [reply.status_code for reply in replies] == [400, 413, 202, 429]
    assert all(reply.headers["Access-Control-Allow-Origin"] == SITE for reply in replies)


def test_the_budget_is_reserved_before_a_call_and_leaves_flows_working(embedded, model, marker):
    model.script(marker, Say("word " * 400))
    agent = new_assistant(embedded, public=True, dailyTokenBudget=2600, flows=SHOP["flows"])
    visitor = Visitor(embedded, agent)
    runs = [visitor.say(text) for text in (marker, marker, "refund")]

    assert [run.get("code") for run in runs] == [None, "budget_exhausted", None]
    assert len(model.requests(marker)) == 1
    assert Visitor(embedded, agent).say(marker)["status"] == "completed", "the unused reserve went back"
    assert Visitor(embedded, agent).say(marker)["code"] == "budget_exhausted"
    assert embedded.ask(marker, agentId=agent)["status"] == "completed"


def test_a_call_under_way_holds_its_share_of_the_budget(skerry, model, marker):
    model.script(marker, Say("Still writing.", hold=(go_on := threading.Event())))
    agent = new_assistant(skerry, public=True, dailyTokenBudget=3000)
    ok(Visitor(skerry, agent).request("POST", "/messages", json={"text": marker}), 202)
    eventually(lambda: model.requests(marker))
    second = Visitor(skerry, agent).say(marker)
    go_on.set()
    assert (second["code"], len(model.requests(marker))) == ("budget_exhausted", 1)


def test_erasure_leaves_nothing_of_a_visitor(skerry, model, marker):
    model.script(marker, answers())
    agent = new_assistant(skerry, public=True, preflight="shadow", **SHOP)
    visitor, other = Visitor(skerry, agent), Visitor(skerry, agent)
    other.say(marker)
    trashed = skerry.run(visitor.say(marker)["runId"])
    ok(skerry.api.delete(f"/threads/{trashed['threadId']}"), 204)
    run = visitor.say(marker)["runId"]
    (thread,) = ok(skerry.api.get("/threads", params={"visitorId": visitor.id}))["threads"]
    ok(skerry.api.patch(f"/threads/{thread['id']}", json={"protected": True}))
    file = {"threadId": thread["id"], "type": "note", "contentType": "text/plain", "fileName": "a.txt"}
    ok(skerry.api.post("/attachments", json=file | {"dataUrl": "data:text/plain;base64,aGk="}), 201)

    ok(skerry.api.delete(f"/visitors/{visitor.id}"), 204)

    for path in (f"/threads/{thread['id']}", f"/runs/{run}/events", f"/runs/{trashed['runId']}"):
        ok(skerry.api.get(path), 404)
    assert ok(skerry.api.get("/attachments"))["attachments"] == []
    assert ok(skerry.api.get(f"/agents/{agent}/preflight/report"))["report"]["messages"] == 1
    ok(visitor.request("GET", "/messages"), 401)
    ok(skerry.api.delete(f"/visitors/{visitor.id}"), 404)
    assert len(other.history()) == 2
