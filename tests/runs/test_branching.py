"""Regenerating, editing and forking, through the real server."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runs.test_recordings import recording_of, replay
from tests.support.asking import pending
from tests.support.documents import attach
from tests.support.plugin import lines
from tests.support.server import ok
from tests.support.vendors import Call, Say


def talk(client, *texts, **fields):
    """Gives the thread's id, and its runs."""
    runs = []
    for text in texts:
        runs.append(client.ask(text, **fields))
        fields["threadId"] = runs[-1]["threadId"]
    return fields["threadId"], runs


def asked(client, thread_id):
    return {each["content"]: each["id"] for each in client.messages(thread_id) if each["role"] == "user"}


def questions_sent(model, marker):
    return [each.text for each in model.requests(marker)[-1].messages if each.role == "user"]


def fork(client, thread_id, **body):
    return ok(client.api.post(f"/threads/{thread_id}/fork", json=body), 201)["thread"]


def test_an_edit_takes_the_later_turns_out_of_the_conversation(skerry, model, marker):
    thread_id, runs = talk(skerry, "one", "two", "three")
    skerry.ask(marker, threadId=thread_id, replaceFrom=asked(skerry, thread_id)["two"])
    assert questions_sent(model, marker) == list(asked(skerry, thread_id)) == ["one", marker]
    assert skerry.run(runs[2]["runId"])["content"] == runs[2]["content"]


def test_edits_build_on_each_other_and_pages_skip_them(embedded, model, marker):
    thread_id, _ = talk(embedded, "one", "two", "three")
    embedded.ask("3", threadId=thread_id, replaceFrom=asked(embedded, thread_id)["three"])
    embedded.ask("2", threadId=thread_id, replaceFrom=asked(embedded, thread_id)["two"])
    embedded.ask(marker, threadId=thread_id)
    assert questions_sent(model, marker) == ["one", "2", marker]
    first = ok(embedded.api.get(f"/threads/{thread_id}/messages", params={"limit": 2}))
    rest = ok(embedded.api.get(f"/threads/{thread_id}/messages", params={"cursor": first["nextCursor"], "limit": 9}))
    assert first["messages"] + rest["messages"] == embedded.messages(thread_id)


@pytest.mark.parametrize(("given", "after"), [({}, "uno"), ({"title": "Mine"}, "Mine")])
def test_a_title_follows_the_first_message_unless_it_was_chosen(embedded, given, after):
    thread_id, _ = talk(embedded, "one")
    ok(embedded.api.patch(f"/threads/{thread_id}", json=given))
    embedded.ask("uno", threadId=thread_id, replaceFrom=asked(embedded, thread_id)["one"])
    assert ok(embedded.api.get(f"/threads/{thread_id}"))["thread"]["title"] == after


def test_a_replaced_request_is_never_carried_out(embedded, model, marker, tmp_path):
    model.script(marker, Say(calls=[Call("risky", {"ledger": str(tmp_path / "ledger")})]))
    waiting = embedded.submit(marker, agentId=embedded.agent(enabledTools={"risky": True}))
    pending(embedded, waiting["runId"])
    queued = embedded.submit("and then", threadId=(thread_id := waiting["threadId"]))
    embedded.ask("never mind", threadId=thread_id, replaceFrom=asked(embedded, thread_id)[marker])
    assert [embedded.run(run["runId"])["status"] for run in (waiting, queued)] == ["cancelled"] * 2
    assert [each["role"] for each in embedded.messages(thread_id)] == ["user", "assistant"]
    assert lines(tmp_path / "ledger") == []


def test_retries_of_an_edit_give_one_run(embedded, marker):
    thread_id, _ = talk(embedded, "one")
    fields = {"threadId": thread_id, "replaceFrom": asked(embedded, thread_id)["one"], "input": {"messageId": marker}}
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(lambda _: embedded.ask("uno", **fields)["runId"], range(6)))) == 1


def test_only_a_standing_user_message_can_be_replaced(embedded):
    thread_id, _ = talk(embedded, "one")
    question, reply = (each["id"] for each in embedded.messages(thread_id))
    ok(embedded.post_run("x", replaceFrom=question), 400)
    ok(embedded.post_run("x", threadId=thread_id, replaceFrom=reply), 400)
    embedded.ask("uno", threadId=thread_id, replaceFrom=question)
    ok(embedded.post_run("x", threadId=thread_id, replaceFrom=question), 404)


def test_runs_on_both_sides_of_an_edit_replay(embedded):
    thread_id, runs = talk(embedded, "one", "two", "three")
    edit = embedded.ask("2", threadId=thread_id, replaceFrom=asked(embedded, thread_id)["two"])
    for run in (runs[2], edit):
        assert replay(recording_of(embedded, run)).run.content == run["content"]


def test_a_fork_goes_its_own_way(skerry, model, marker):
    thread_id, _ = talk(skerry, "one", "two")
    copy = fork(skerry, thread_id, beforeMessageId=asked(skerry, thread_id)["two"])
    assert copy["messages"] == skerry.messages(thread_id)[:2]
    skerry.ask(marker, threadId=copy["id"])
    assert questions_sent(model, marker) == ["one", marker]
    assert list(asked(skerry, thread_id)) == ["one", "two"]
    assert ok(skerry.api.get("/threads/trash/count"))["count"] == 0


def test_a_fork_keeps_its_files_when_the_original_is_erased(embedded, model, marker):
    file = attach(embedded, b"Buy milk")
    embedded.ask("Read it.", threadId=file["threadId"], input={"attachments": [file["id"]]})
    copy = fork(embedded, file["threadId"])
    ok(embedded.api.delete(f"/threads/{file['threadId']}"), 204)
    ok(embedded.api.post("/threads/trash/empty"))
    embedded.ask(marker, threadId=copy["id"])
    assert "Buy milk" in questions_sent(model, marker)[0]


def test_a_fork_has_the_documents_as_they_were_at_that_point(embedded, model, marker):
    for version in ("first", "second"):
        write = Call("slate", {"action": "write", "name": "plan", "content": version})
        model.script(f"{marker}-{version}", Say(calls=[write]), Say("done"))
    agent = embedded.agent(enabledTools={"slate": True})
    thread_id, _ = talk(embedded, f"{marker}-first", f"{marker}-second", agentId=agent)
    copy = fork(embedded, thread_id, beforeMessageId=asked(embedded, thread_id)[f"{marker}-second"])
    for each, versions in ((thread_id, [2]), (copy["id"], [1])):
        documents = ok(embedded.api.get(f"/threads/{each}/documents"))["documents"]
        assert [document["version"] for document in documents] == versions


def test_a_fork_leaves_out_replaced_and_unfinished_turns(embedded, model, marker):
    thread_id, _ = talk(embedded, "one")
    embedded.ask("uno", threadId=thread_id, replaceFrom=asked(embedded, thread_id)["one"])
    model.script(marker, Say(calls=[Call("risky")]))
    agent = embedded.agent(enabledTools={"risky": True})
    pending(embedded, embedded.submit(marker, threadId=thread_id, agentId=agent)["runId"])
    assert list(asked(embedded, fork(embedded, thread_id)["id"])) == ["uno"]


def test_a_fork_needs_no_body(embedded):
    thread_id, _ = talk(embedded, "one")
    assert len(ok(embedded.api.post(f"/threads/{thread_id}/fork"), 201)["thread"]["messages"]) == 2


def test_replaced_runs_are_marked_in_their_threads_list_and_alone(embedded):
    thread_id, runs = talk(embedded, "one", "two", "three")
    embedded.ask("2", threadId=thread_id, replaceFrom=asked(embedded, thread_id)["two"])
    listed = ok(embedded.api.get("/runs", params={"threadId": thread_id}))["runs"]
    assert [run["input"]["message"] for run in listed if run.get("replaced")] == ["three", "two"]
    assert embedded.run(runs[1]["runId"])["replaced"]
