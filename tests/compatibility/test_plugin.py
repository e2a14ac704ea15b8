"""A plug-in that was written for release 0.1.0 works in today's server."""

import json

import pytest

from tests.support.asking import answer, pending, tool_results
from tests.support.knowledge import upload_of
from tests.support.server import Client, Server, ok
from tests.support.vendors import Call, Say


@pytest.fixture(scope="module")
def server(model, plugin_environment, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("plugin"), model.environment() | plugin_environment) as server:
        yield server


@pytest.fixture
def call(server, model, marker):
    """Has an agent call one tool, and gives what the model is told of it."""

    def call(name, **arguments):
        model.script(marker, Say(calls=[Call(name, arguments)]), Say("Done."))
        run = server.ask(marker, agentId=server.agent(enabledTools={name: True}))
        return tool_results(server, run["threadId"])[0]

    return call


def test_a_typed_tool_answers(call):
    assert call("shout", text="hey", times=2) == "HEYHEY"


def test_the_model_sees_the_schema_of_a_typed_tool(call, model, marker):
    call("shout", text="hey")
    assert model.requests(marker)[0].schemas["shout"]["properties"] == {
        "text": {"type": "string"},
        "times": {"type": "integer"},
    }


def test_a_tool_error_reaches_the_model(call):
    assert "There is nothing to shout." in call("shout", text="")


def test_a_tool_error_reaches_a_direct_caller(server):
    failure = ok(server.api.post("/tools/shout/invoke", json={"input": {"text": ""}}), 422)
    assert (failure["code"], failure["error"]) == ("tool_failed", "There is nothing to shout.")


def test_a_tool_calls_a_model_through_its_context(call):
    assert call("consult", text="A question.") == "echo: A question."


def test_a_delegation_is_answered_by_a_sub_agent(call):
    assert json.loads(call("delegate", text="A task."))["content"] == "echo: A task."


def test_the_context_describes_the_run(server, model, marker):
    profile = ok(server.app.post("/app/profiles", json={"name": "Other"}), 201)["profile"]["id"]
    client = Client().connect(server.url, **{"X-Profile-Id": profile})
    agent = client.agent(enabledTools={"describe_context": True})
    thread = ok(client.api.post("/threads", json={}), 201)["thread"]["id"]
    file = ok(client.api.post("/attachments", json={"threadId": thread, **upload_of("a.txt", "A.")}), 201)["attachment"]
    model.script(marker, Say(calls=[Call("describe_context")]), Say("Done."))
    run = client.ask(marker, agentId=agent, threadId=thread, input={"attachments": [file["id"]]})
    [described] = tool_results(client, thread)
    client.disconnect()
    assert json.loads(described) == {
        "profileId": profile,
        "threadId": thread,
        "runId": run["runId"],
        "agentId": agent,
        "attachmentIds": [file["id"]],
        "visitorId": None,
    }


def test_a_tool_makes_a_context_of_its_own(call):
    given = {"threadId": "thread", "runId": "run", "attachmentIds": ["file"], "visitorId": "visitor"}
    assert json.loads(call("describe_own_context")).items() >= given.items()


def test_a_tool_of_a_toolkit_asks_for_approval_and_then_acts(server, model, marker):
    model.script(marker, Say(calls=[Call("pay", {"text": marker})]), Say("Done."))
    run = server.submit(marker, agentId=server.agent(enabledTools={"bank": True}))
    [request] = pending(server, run["runId"])
    assert (request["riskTier"], request["riskExplanation"]) == ("high", "It moves money.")
    ok(answer(server, run["runId"], request, "allow"))
    server.finished(run["runId"])
    assert tool_results(server, run["threadId"]) == [f"Posted {marker}"]


def test_the_catalogue_shows_what_a_tool_declares(server):
    [pay] = [tool for tool in ok(server.api.get("/tools"))["tools"] if tool["name"] == "pay"]
    assert (pay["displayName"], pay["category"], pay["actions"][0]["id"]) == ("Pay", "money", "send")
