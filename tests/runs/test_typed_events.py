"""Events are what the OpenAPI document says, and a delta names its message."""

import jsonschema
import pytest

from chalicelib.runs.engine.messages import reply_id
from tests.support.asking import answer, pending
from tests.support.server import ok, read_events
from tests.support.vendors import Call, Fail, Say


@pytest.fixture
def document(embedded):
    return ok(embedded.api.get("/openapi.json"))


def snapshot_of(client, run_id):
    with client.api.sse(f"/runs/{run_id}/events") as frames:
        return list(read_events(frames))


def test_every_type_of_event_is_sent_as_the_openapi_document_describes_it(embedded, model, marker, document):
    tools = dict.fromkeys(("risky", "broken", "sub_agent"), True)
    calls = [Call("risky"), Call("broken"), Call("sub_agent", {"agentId": "general", "message": f"sum {marker[::-1]}"})]
    model.script(marker[::-1], Say(calls=[Call("calculator", {"expression": "1+1"})]), Say("Two."))
    model.script(marker, Say(thinking="Hmm.", calls=calls), Say("no JSON"), Say("{}"), Fail(400, "no"))
    agent = embedded.agent(enabledTools=tools)
    run_id = embedded.submit(marker, agentId=agent, outputSchema={"type": "object"})["runId"]
    ok(answer(embedded, run_id, pending(embedded, run_id)[0], "allow"))
    events = embedded.events(run_id) + snapshot_of(embedded, run_id) + embedded.stream(marker)
    model.script(f"{marker} again", Say(calls=[Call("draw")]))
    cancelled = embedded.submit(f"{marker} again", clientTools=[{"name": "draw"}])["runId"]
    embedded.wait_for_event(cancelled, "CLIENT_TOOL_REQUESTED")
    ok(embedded.api.post(f"/runs/{cancelled}/cancel"))
    graph = {"nodes": [{"id": "a", "agentId": "general", "prompt": "One."}]}
    workflow = ok(embedded.api.post("/workflows/execute", json={"graph": graph}))["runId"]
    events += embedded.events(cancelled) + embedded.events(workflow)

    frame = document["paths"]["/v1/runs/{id}/events"]["get"]["responses"]["200"]["content"]["text/event-stream"]
    schema = frame["schema"]["properties"]["data"]["contentSchema"] | {"components": document["components"]}
    validator = jsonschema.Draft202012Validator(schema)
    assert [event for event in events if not validator.is_valid(event)] == []
    described = document["components"]["schemas"]["RunEvent"]["discriminator"]["mapping"].keys()
    assert described - {event["type"] for event in events} == {"PROGRESS"}  # which only an assistant sends


def test_the_deltas_that_name_a_message_add_up_to_it(embedded, model, marker):
    calls = [Call("calculator", {"expression": "1+1"})]
    model.script(marker, Say("Let me count.", calls=calls), Say("It is two."))

    events = embedded.stream(marker)

    streamed = {}
    for event in (event for event in events if event["type"] == "STREAMING_CONTENT"):
        name = reply_id(event["runId"], event["messageIndex"])
        streamed[name] = streamed.get(name, "") + event["delta"]
    messages = embedded.messages(events[0]["threadId"])
    assert streamed == {messages[1]["id"]: "Let me count.", messages[3]["id"]: "It is two."}


def test_a_tool_that_returns_nothing_has_a_null_result(embedded, model, marker):
    function = {"name": "quiet", "description": "Says nothing.", "language": "javascript", "source": "return null"}
    ok(embedded.api.post("/functions", json=function), 201)
    model.script(marker, Say(calls=[Call("quiet")]), Say("Done."))

    events = embedded.stream(marker, agentId=embedded.agent(enabledTools={"quiet": True}))

    assert [event["result"] for event in events if event["type"] == "TOOL_CALL_COMPLETED"] == [None]
