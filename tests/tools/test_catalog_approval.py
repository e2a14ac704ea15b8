import pytest

from tests.support.assistants import catalog
from tests.support.server import ok
from tests.support.vendors import Call, Say

DELETE = {"catalogId": "shop", "method": "DELETE", "path": "/orders/1"}


def agent_with(client, receiver, approval):
    shop = catalog(receiver, "GET /orders/{id}", "DELETE /orders/{id}", approval=approval)
    return client.agent(apiCatalogs=[shop], enabledTools={"api_query": True})


@pytest.mark.parametrize(
    ("approval", "given", "code"),
    [
        (None, DELETE, None),
        ("approve_all", DELETE, None),
        ("ask_writes", DELETE | {"method": "GET"}, None),
        ("ask_writes", DELETE, "approval_required"),
        ("ask", DELETE | {"method": "GET"}, "approval_required"),
        ("ask", DELETE | {"path": "/admin"}, "not_in_catalog"),
        ("ask_writes", DELETE | {"offset": 1}, "tool_failed"),
    ],
)
def test_which_calls_ask(embedded, receiver, approval, given, code):
    agent_with(embedded, receiver, approval)
    assert embedded.api.post("/tools/api_query/invoke", json={"input": given}).json().get("code") == code
    assert len(receiver.requests()) == (0 if code else 1)


@pytest.mark.parametrize(("decision", "sent"), [("allow", ["DELETE"]), ("deny", [])])
def test_a_write_waits_for_its_answer(embedded, receiver, model, marker, decision, sent):
    model.script(marker, Say(calls=[Call("api_query", DELETE)]), Say("Done."))
    run_id = embedded.submit(marker, agentId=agent_with(embedded, receiver, "ask_writes"))["runId"]
    asked = embedded.wait_for_event(run_id, "TOOL_APPROVAL_REQUIRED")
    assert receiver.requests() == []
    ok(embedded.api.post(f"/runs/{run_id}/approvals/{asked['toolCallId']}", json={"decision": decision}))
    embedded.finished(run_id)
    assert [request.method for request in receiver.requests()] == sent


def test_importing_again_keeps_the_approval(embedded, receiver):
    given = {"document": {"openapi": "3.1.0", "paths": {"/a": {"delete": {}}}}, "baseUrl": receiver.url}
    route = f"/agents/{embedded.agent()}/api-catalogs/import"
    ok(embedded.api.post(route, json=given | {"approval": "ask_writes"}), 201)
    assert ok(embedded.api.post(route, json=given), 201)["catalog"]["approval"] == "ask_writes"
