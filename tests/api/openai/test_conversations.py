"""Responses that follow one another: by `previous_response_id` or by a history that is sent again."""

import threading

import openai
import pytest

from tests.support.asking import answer, pending, tool_results
from tests.support.openai_client import DRAW, openai_client, user
from tests.support.plugin import lines
from tests.support.server import eventually, ok
from tests.support.users import as_user
from tests.support.vendors import Call, Say

TOOLS = [{"type": "function", **DRAW}]
CIRCLE = Call("draw", {"shape": "circle"})


class Conversation:
    def __init__(self, client, way):
        self.client, self.way, self.histories = client, way, {}

    def send(self, *items, after=None, **fields):
        if self.way == "by id":
            fields["previous_response_id"] = after.id if after else openai.omit
        elif after:
            items = (*self.histories[after.id], *map(self.returned, after.output), *items)
        response = self.client.responses.create(**{"model": "general", "input": items, "tools": TOOLS} | fields)
        self.histories[response.id] = items
        return response

    def returned(self, item):
        by_reference = self.way == "by references" and item.type != "function_call"
        return {"type": "item_reference", "id": item.id} if by_reference else item


@pytest.fixture(params=["by id", "by history", "by references"])
def send(request, client):
    return Conversation(client, request.param).send


def output(response, text="drawn"):
    return {"type": "function_call_output", "call_id": response.output[-1].call_id, "output": text}


def decision(response, approve):
    [asked] = [item for item in response.output if item.type == "mcp_approval_request"]
    return {"type": "mcp_approval_response", "approval_request_id": asked.id, "approve": approve}


def texts(server, response):
    return [message["content"] for message in server.messages(response.thread_id)]


def test_turns_share_a_thread_that_holds_each_once(send, embedded):
    first = send(user("one"))
    third = send(user("three"), after=send(user("two"), after=first))
    assert third.thread_id == first.thread_id
    assert texts(embedded, third) == ["one", "echo: one", "two", "echo: two", "three", "echo: three"]


def test_going_back_forks_the_thread_and_leaves_the_first_branch(send, embedded):
    first = send(user("one"))
    left, right = send(user("left"), after=first), send(user("right"), after=first)
    assert texts(embedded, send(user("on"), after=left))[::2] == ["one", "left", "on"]
    assert texts(embedded, send(user("on"), after=right))[::2] == ["one", "right", "on"]


def test_a_functions_output_continues_the_run(send, embedded, model, marker):
    model.script(marker, Say("Watch.", calls=[CIRCLE]), Say("Done."))
    first = send(user(marker))
    second = send(output(first), after=first)
    assert [item.type for item in first.output] == ["message", "function_call"]
    assert (second.run_id, second.output_text) == (first.run_id, "Done.")
    assert first.usage.total_tokens + second.usage.total_tokens == embedded.run(first.run_id)["usage"]["totalTokens"]


def test_an_output_that_is_sent_again_gets_the_same_response(send, model, marker):
    model.script(marker, Say(calls=[CIRCLE]), Say(calls=[CIRCLE]), Say("Done."))
    first = send(user(marker))
    second = send(output(first), after=first)
    send(output(second), after=second)
    assert send(output(first), after=first) == second
    assert len(model.requests(marker)) == 3


def test_a_response_reads_the_same_after_its_run_has_gone_on(skerry, model, marker):
    model.script(marker, Say("Watch.", calls=[CIRCLE]), Say("Done."))
    with openai_client(skerry) as client:
        events = list(client.responses.create(model="general", input=marker, tools=TOOLS, stream=True))
        first = events[-1].response
        client.responses.create(model="general", input=[output(first)], previous_response_id=first.id)
        assert client.responses.retrieve(first.id) == first
        assert list(client.responses.retrieve(first.id, stream=True)) == events


@pytest.mark.parametrize(("approve", "ledger"), [(True, ["started", "done"]), (False, [])])
def test_an_approval_is_answered_beside_a_functions_output(send, embedded, model, marker, tmp_path, approve, ledger):
    model.script(marker, Say(calls=[Call("risky", {"ledger": str(tmp_path / "ledger")}), CIRCLE]), Say("Done."))
    agent = embedded.agent(enabledTools={"risky": True})
    first = send(user(marker), model=agent)
    call, said = send(output(first), decision(first, approve), after=first, model=agent).output
    assert (call.approval_request_id, said.content[0].text) == (first.output[0].id, "Done.")
    assert lines(tmp_path / "ledger") == ledger


def test_an_approval_that_the_console_gave_first_stands(send, embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky")]), Say("Done."))
    first = send(user(marker), model=embedded.agent(enabledTools={"risky": True}))
    ok(answer(embedded, first.run_id, pending(embedded, first.run_id)[0], "allow"))
    assert send(decision(first, False), after=first).output[0].status == "completed"


def test_a_new_message_in_place_of_an_approval_cancels_its_run(send, embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky")]))
    first = send(user(marker), model=embedded.agent(enabledTools={"risky": True}))
    second = send(user("Never mind."), after=first)
    assert (second.thread_id, second.output_text) == (first.thread_id, "echo: Never mind.")
    assert embedded.run(first.run_id)["status"] == "cancelled"


def test_an_output_with_a_new_message_is_kept(send, embedded, model, marker):
    model.script(marker, Say(calls=[CIRCLE]))
    first = send(user(marker))
    assert send(output(first), user("Thanks."), after=first).output_text == "echo: Thanks."
    assert tool_results(embedded, first.thread_id) == ["drawn"]


def test_new_instructions_with_an_output_reach_the_model_on_the_same_thread(send, model, marker):
    model.script(marker, Say(calls=[CIRCLE]), Say("Hola."))
    first = send(user(marker), instructions="Speak English.")
    second = send(output(first), after=first, instructions="Speak Spanish.")
    seen = model.requests(marker)[-1]
    assert "Speak Spanish." in seen.system
    assert "drawn" in [said.text for said in seen.messages]
    assert {second.thread_id, send(user("More."), after=second).thread_id} == {first.thread_id}


@pytest.mark.parametrize("way", ["by history", "by references"])
def test_a_history_that_was_edited_counts_as_it_is_sent(client, embedded, way):
    conversation = Conversation(client, way)
    first = conversation.send(user("one"))
    conversation.histories[first.id] = [user("edited")]
    assert texts(embedded, conversation.send(user("two"), after=first))[:3] == ["edited", "echo: one", "two"]


def test_a_history_without_its_oldest_turn_stays_on_its_thread(client):
    conversation = Conversation(client, "by history")
    second = conversation.send(user("two"), after=conversation.send(user("one")))
    conversation.histories[second.id] = [user("two")]
    assert conversation.send(user("three"), after=second).thread_id == second.thread_id


def test_a_response_waits_for_the_unfinished_one_that_it_follows(client, embedded, model, marker):
    model.script(marker, Say("Done now.", hold=(release := threading.Event())))
    first = client.responses.create(model="general", input=marker, background=True)
    second = client.responses.create(model="general", input="two", background=True, previous_response_id=first.id)
    release.set()
    embedded.finished(second.run_id)
    assert texts(embedded, second) == [marker, "Done now.", "two", "echo: two"]


def test_a_thread_in_the_trash_is_not_continued_by_id(client, embedded):
    first = client.responses.create(model="general", input="one")
    embedded.api.delete(f"/threads/{first.thread_id}").raise_for_status()
    with pytest.raises(openai.NotFoundError, match="trash"):
        client.responses.create(model="general", input="two", previous_response_id=first.id)


def test_a_cancel_ends_a_run_that_waits_for_an_output(client, embedded, model, marker):
    model.script(marker, Say(calls=[CIRCLE]))
    first = client.responses.create(model="general", input=marker, tools=TOOLS)
    client.responses.cancel(first.id)
    with pytest.raises(openai.BadRequestError, match="cancelled"):
        client.responses.create(model="general", input=[output(first)], previous_response_id=first.id)


def test_a_user_is_not_asked_for_an_approval_that_is_the_owners(embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky")]), Say("Done."))
    with openai_client(as_user(embedded, "ada")) as ada:
        first = ada.responses.create(model=embedded.agent(enabledTools={"risky": True}), input=marker, background=True)
        [asked] = pending(embedded, first.run_id)
        assert ada.responses.retrieve(first.id).status == "in_progress"
        ok(answer(embedded, first.run_id, asked, "allow"))
        assert eventually(lambda: ada.responses.retrieve(first.id).output_text) == "Done."
