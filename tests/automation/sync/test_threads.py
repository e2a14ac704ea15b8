import base64
import random
import threading

import pytest

from chalicelib.platform.ports import LAMBDA
from tests.support.belongings import agent_with_tools, attach, new_thread
from tests.support.server import ok
from tests.support.syncing import Line, assert_a_conflict_keeps_both_sides, listed, said_in_threads, sync
from tests.support.users import as_user
from tests.support.vendors import Call, Say

HELLO = ["hello", "echo: hello"]


def erase(client, thread_id):
    ok(client.api.delete(f"/threads/{thread_id}"), 204)
    ok(client.api.post(f"/threads/{thread_id}/erase"), 204)


def files(client, thread_id):
    found = listed(client, f"threads/{thread_id}/attachments", "attachments")
    return [client.api.get(f"/attachments/{file['id']}/content").content for file in found]


@pytest.fixture
def thread(embedded, other):
    """One that both have."""
    thread_id = embedded.ask("hello")["threadId"]
    sync(embedded, other)
    return thread_id


def test_threads_travel_only_on_request(embedded, other):
    embedded.ask("hello")
    assert sync(embedded, other, threads=False) == {}


def test_a_users_thread_never_travels(embedded, other):
    as_user(embedded, "ada").ask("private words")
    assert sync(embedded, other, line := Line()) == {}
    assert "private words" not in line.carried


def test_a_thread_goes_on_elsewhere_with_its_history_and_comes_back(embedded, other, thread, model, marker):
    [run_id] = {message["runId"] for message in embedded.messages(thread)}
    other.ask(marker, threadId=thread)
    assert "echo: hello" in str(model.requests(marker)[0].body)
    assert sync(embedded, other) == {"here": 1}
    assert said_in_threads(embedded) == {thread: [*HELLO, marker, f"echo: {marker}"]}
    assert embedded.run(run_id)["content"] == "echo: hello"
    assert sync(embedded, other) == {}


def test_files_documents_and_long_results_can_be_used_there(embedded, other, model, marker):
    agent, thread = agent_with_tools(embedded), new_thread(embedded)
    file = attach(embedded, thread, "the figures")
    calls = [
        Call("slate", {"action": "write", "name": "Plan", "content": "Step one."}),
        Call("slow", {"text": "long " * 20_000 + "end"}),
    ]
    model.script(marker, Say(calls=calls), Say("Done."))
    embedded.ask(marker, agentId=agent, threadId=thread, input={"attachments": [file]})
    sync(embedded, other)

    [document] = listed(other, f"threads/{thread}/documents", "documents")
    assert ok(other.api.get(f"/threads/{thread}/documents/{document['id']}"))["document"]["content"] == "Step one."
    result_id = other.messages(thread)[-2]["toolCallId"]
    model.script(marker, Say(calls=[Call("read_result", {"resultId": result_id, "offset": 99_990})]), Say("Read."))
    other.ask(marker, agentId=agent, threadId=thread)
    assert "long end" in other.messages(thread)[-2]["content"]
    assert "the figures" in str(model.requests(marker)[-1].body)


def test_a_thread_that_went_on_in_both_places_becomes_two_with_their_files(embedded, other, thread):
    attach(embedded, thread, "shared")
    sync(embedded, other)
    embedded.ask("left", threadId=thread, input={"attachments": [attach(embedded, thread, "only left")]})
    other.ask("right", threadId=thread)
    assert sync(embedded, other)["conflicts"] == 1
    [copy] = said_in_threads(embedded).keys() - {thread}
    for client in (embedded, other):
        said = said_in_threads(client)
        assert (said[thread][:3], said[copy][:3]) == ([*HELLO, "right"], [*HELLO, "left"])
        assert (files(client, thread), files(client, copy)) == ([b"shared"], [b"shared", b"only left"])
        [carried] = client.messages(copy)[2]["attachments"]
        assert client.api.get(f"/attachments/{carried}/content").text == "only left"


def test_each_backend_keeps_both_sides_of_a_conflict(skerry, other):
    assert_a_conflict_keeps_both_sides(other, skerry)


def test_a_message_that_arrived_can_be_replaced_and_forked_from(embedded, other, thread):
    other.ask("again", threadId=thread, replaceFrom=other.messages(thread)[0]["id"])
    fork = ok(other.api.post(f"/threads/{thread}/fork"), 201)["thread"]["id"]
    assert sync(embedded, other) == {"here": 2}
    assert said_in_threads(embedded) == dict.fromkeys((thread, fork), ["again", "echo: again"])  # noqa: RUF024


def test_the_anonymisers_table_stays_and_the_thread_is_masked_there_too(embedded, other, model, marker):
    agent = embedded.agent(anonymize=True)
    thread = embedded.ask("Write to ada@example.org", agentId=agent)["threadId"]
    sync(embedded, other)
    assert "anonymizerSnapshot" not in ok(other.api.get(f"/threads/{thread}"))["thread"]
    model.script(marker, Say("I wrote to [EMAIL_1]."))
    assert other.ask(marker, agentId="general", threadId=thread)["content"] == "I wrote to ada@example.org."
    assert "ada@example.org" not in str(model.requests(marker)[0].body)
    assert sync(embedded, other) == {"here": 1}


def test_thinking_that_holds_another_tables_placeholders_is_sent_to_no_model(embedded, other, model, marker):
    agent = embedded.agent(anonymize=True, model="anthropic/scripted")
    thread = embedded.ask("Write to bob@example.org", agentId=agent)["threadId"]
    model.script(marker, Say("Sure.", thinking="It is for [EMAIL_2]."))
    first = embedded.messages(thread)[0]["id"]
    embedded.ask(f"{marker} to ada@example.org", agentId=agent, threadId=thread, replaceFrom=first)
    sync(embedded, other)
    assert other.messages(thread)[-1]["thinking"] == "It is for ada@example.org."
    other.ask(f"{marker} and to eve@example.org", agentId=agent, threadId=thread)
    sent = str(model.requests(marker)[-1].body)
    assert "and to [EMAIL_2]" in sent
    assert "It is for" not in sent
    assert sync(embedded, other) == {"here": 1}
    assert sync(embedded, other) == {}


def test_a_document_that_is_written_with_no_run_travels(embedded, other, thread):
    call = {"threadId": thread, "input": {"action": "write", "name": "Plan"}}
    for text in ("Step one.", "Step two."):
        call["input"]["content"] = text
        ok(embedded.api.post("/tools/slate/invoke", json=call))
        assert sync(embedded, other) == {"there": 1}
    [document] = listed(other, f"threads/{thread}/documents", "documents")
    assert ok(other.api.get(f"/threads/{thread}/documents/{document['id']}"))["document"]["content"] == "Step two."


def test_a_thread_with_a_run_under_way_waits_for_the_next_sync(embedded, other, thread, model, marker):
    model.script(marker, Say("Slowly.", hold=(hold := threading.Event())))
    run_id = embedded.submit(marker, threadId=thread)["runId"]
    other.ask("meanwhile", threadId=thread)
    assert sync(embedded, other) == {"busy": 1}
    hold.set()
    embedded.finished(run_id)
    sync(embedded, other)
    assert sorted(said[-1] for said in said_in_threads(other).values()) == ["Slowly.", "echo: meanwhile"]


def test_the_trash_and_a_restore_travel(embedded, other, thread):
    ok(embedded.api.delete(f"/threads/{thread}"), 204)
    sync(embedded, other)
    assert [each["id"] for each in listed(other, "threads/trash", "threads")] == [thread]
    ok(other.api.post(f"/threads/{thread}/restore"))
    sync(embedded, other)
    assert said_in_threads(embedded) == {thread: HELLO}


def test_an_erased_thread_goes_to_the_trash_there_and_never_comes_back(embedded, other, thread):
    erase(embedded, thread)
    assert sync(embedded, other) == {"there": 1}
    ok(other.api.post(f"/threads/{thread}/restore"))
    assert sync(embedded, other) == {"erased": 1}
    assert said_in_threads(embedded) == {}


def test_an_erased_thread_does_not_come_back_as_a_conflict_copy(embedded, other, third, thread):
    sync(other, third)
    erase(embedded, thread)
    for client in (other, third):
        client.ask(client.url, threadId=thread)
    sync(other, third)
    assert sync(embedded, other)["erased"] == 2
    assert (len(said_in_threads(embedded)), len(said_in_threads(other))) == (0, 2)


def test_a_copy_whose_original_was_erased_still_keeps_both_sides_of_a_conflict(embedded, other, thread):
    def go_on_in_both(thread_id, *words):
        for client, word in zip((embedded, other), words, strict=True):
            client.ask(word, threadId=thread_id)
        sync(embedded, other)

    go_on_in_both(thread, "one", "two")
    for client in (embedded, other):
        erase(client, thread)
    go_on_in_both(*said_in_threads(embedded), "three", "four")
    assert sorted(said[-2] for said in said_in_threads(embedded).values()) == ["four", "three"]
    assert said_in_threads(other) == said_in_threads(embedded)


def test_a_second_profile_cannot_take_a_thread_that_its_installation_has(embedded, other, thread):
    assert sync(other, embedded.new_profile()) == {"refused": 1}
    assert said_in_threads(embedded) == {thread: HELLO}


def test_no_request_is_larger_than_a_stage_takes(embedded, other, model, marker):
    thread = new_thread(embedded)
    contents = [random.Random(size).randbytes(size) for size in (2_000_000, 2_000_001, 4_500_000)]
    for data in contents:
        file = {"threadId": thread, "fileName": "a.bin", "dataUrl": f"data:;base64,{base64.b64encode(data).decode()}"}
        ok(embedded.api.post("/attachments", json=file), 201)
    agent = embedded.agent(systemPrompt='"quoted"\n' * 400_000)
    assert sync(embedded, other, line := Line()) == {"there": 2}
    assert max(len(request.content) for request in line.requests) < LAMBDA.body_bytes
    assert files(other, thread) == contents
    assert len(ok(other.api.get(f"/agents/{agent}"))["agent"]["defaultSettings"]["systemPrompt"]) == 3_600_000
