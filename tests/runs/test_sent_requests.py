"""What a run was asked, and what it asked the model, through the real server."""

import pytest

from tests.support.assistants import new_assistant
from tests.support.server import ok
from tests.support.users import as_user
from tests.support.vendors import Call, Fail, Say

SUM = Say(calls=[Call("calculator", {"expression": "6*7"})])


def requests_of(client, run_id):
    steps = [step for step in ok(client.api.get(f"/runs/{run_id}/steps"))["steps"] if step["kind"] == "model"]
    return [ok(client.api.get(f"/runs/{run_id}/request", params={"step": step["id"]}))["request"] for step in steps]


def assert_same(shown, seen):
    assert [request["exact"] for request in shown] == [True] * len(seen)
    for ours, theirs in zip(shown, seen, strict=True):
        assert ours["system"] == theirs.system
        assert [(each["role"], each["content"]) for each in ours["messages"]] == [
            (each.role, each.text) for each in theirs.messages
        ]
        assert {tool["name"]: tool["inputSchema"] for tool in ours["tools"]} == theirs.schemas


def test_a_long_message_is_whole_on_its_run_and_shortened_in_lists(skerry):
    message = "é" * 300
    run_id = skerry.ask(message)["runId"]
    assert skerry.run(run_id)["input"] == {"message": message}
    assert ok(skerry.api.get("/runs"))["runs"][0]["input"] == {"message": message[:200], "shortened": True}


def test_each_step_shows_what_the_vendor_got(skerry, model, marker):
    model.script(marker, SUM, Say("It is 42."), Say('{"total": 42}'))
    agent = skerry.agent(systemPrompt="Be brief.", enabledTools={"calculator": True})
    thread_id = skerry.ask("Earlier.", agentId=agent)["threadId"]
    extras = {"outputSchema": {"type": "object"}, "clientTools": [{"name": "draw"}]}
    run_id = skerry.ask(marker, agentId=agent, threadId=thread_id, **extras)["runId"]
    assert_same(requests_of(skerry, run_id), model.requests(marker))


def test_later_changes_to_the_agent_and_the_thread_do_not_change_it(embedded, model, marker):
    agent = embedded.agent(systemPrompt="Be brief.")
    thread_id = embedded.ask("Earlier.", agentId=agent)["threadId"]
    run_id = embedded.ask(marker, agentId=agent, threadId=thread_id)["runId"]
    seen = model.requests(marker)
    ok(embedded.api.patch(f"/agents/{agent}", json={"defaultSettings": {"systemPrompt": "Be long."}}))
    embedded.ask("Edited.", threadId=thread_id, replaceFrom=embedded.messages(thread_id)[0]["id"])
    assert_same(requests_of(embedded, run_id), seen)


def test_an_assistants_generated_reply_shows_its_request(embedded, model, marker):
    agent = new_assistant(embedded, defaultActions=[{"type": "basic_reply", "prompt": "Answer kindly."}])
    assert_same(requests_of(embedded, embedded.ask(marker, agentId=agent)["runId"]), model.requests(marker))


def test_the_call_that_failed_can_be_read(embedded, model, marker):
    model.script(marker, Fail(400, "no such thing"))
    run_id = ok(embedded.post_run(marker, mode="sync"), 500)["runId"]
    request = ok(embedded.api.get(f"/runs/{run_id}/request"))["request"]
    assert request["messages"][-1]["content"] == marker
    assert "no such thing" in request["error"]


@pytest.mark.parametrize("step", ["prompt", "model/0007"])
def test_a_step_that_is_no_model_call_is_named(embedded, step):
    run_id = embedded.ask("Hello.")["runId"]
    assert step in ok(embedded.api.get(f"/runs/{run_id}/request", params={"step": step}), 404)["error"]


def test_a_user_reads_their_message_but_not_the_request(embedded):
    ada = as_user(embedded, "ada")
    run_id = ada.ask("Hello.")["runId"]
    assert ada.run(run_id)["input"] == {"message": "Hello."}
    ok(ada.api.get(f"/runs/{run_id}/request"), 403)
    ada.disconnect()
