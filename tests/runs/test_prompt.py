"""A run composes its prompt once."""

import pytest

from tests.support.asking import answer, pending, tool_results
from tests.support.server import ok
from tests.support.vendors import Call, Say


@pytest.fixture
def paused(embedded, model, marker):
    """A run that awaits approval, on a thread whose variable is in its prompt."""
    agent = embedded.agent(systemPrompt="Answer in {{language}}.", enabledTools={"risky": True})
    thread = ok(embedded.api.post("/threads", json={"threadVariables": {"language": "Welsh"}}), 201)["thread"]
    model.script(marker, Say(calls=[Call("risky")]), Say("Done."))
    run = embedded.submit(marker, agentId=agent, threadId=thread["id"])
    return run | {"agentId": agent, "approval": pending(embedded, run["runId"])[0]}


def resume(client, run):
    ok(answer(client, run["runId"], run["approval"], "allow"))
    client.finished(run["runId"])


def test_an_edit_during_a_pause_reaches_the_next_run_and_not_this_one(embedded, model, marker, paused):
    ok(embedded.api.patch(f"/threads/{paused['threadId']}", json={"threadVariables": {"language": "Basque"}}))
    ok(embedded.api.post("/skills", json={"prompt": "Rhyme.", "displayName": "Verse"}), 201)

    resume(embedded, paused)
    embedded.ask(marker, agentId=paused["agentId"], threadId=paused["threadId"])

    first, resumed, later = (request.system for request in model.requests(marker))
    assert first == resumed == "Answer in Welsh."
    assert later.startswith("Answer in Basque.\n\nYou have these skills.")


def test_a_tool_that_is_switched_off_during_a_pause_does_not_run(embedded, paused):
    ok(embedded.api.patch(f"/threads/{paused['threadId']}", json={"threadToolOverrides": {"risky": False}}))

    resume(embedded, paused)

    [result] = tool_results(embedded, paused["threadId"])
    assert "No tool named 'risky' is enabled" in result
