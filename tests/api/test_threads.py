import re
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.support.server import ok
from tests.support.vendors import Say


def new_thread(client, **fields):
    return ok(client.api.post("/threads", json=fields), 201)["thread"]["id"]


def ids(client, path="/threads", **params):
    return [thread["id"] for thread in ok(client.api.get(path, params=params))["threads"]]


def test_threads_are_listed_newest_first_without_messages_or_inner_state(skerry):
    first = new_thread(skerry, title="Plans", modeId="shopping")
    answer = skerry.ask("What   is\nnew?")
    listed = ok(skerry.api.get("/threads"))["threads"]
    assert [(thread["id"], thread["title"]) for thread in listed] == [
        (answer["threadId"], "What is new?"),
        (first, "Plans"),
    ]
    assert listed[0]["usage"] == answer["usage"] and listed[0]["lastUsedModel"] == "openai-compatible/scripted"
    assert not listed[0].keys() & {"messages", "pending", "turns", "version"}
    whole = ok(skerry.api.get(f"/threads/{answer['threadId']}"))["thread"]
    assert [message["role"] for message in whole["messages"]] == ["user", "assistant"]
    assert whole["messages"] == skerry.messages(answer["threadId"])


@pytest.mark.parametrize("limit", [1, 2, 3, 50])
def test_pages_join_up_to_the_whole_list(skerry, limit):
    thread_id = new_thread(skerry)
    for _ in range(2):
        skerry.ask("hi", threadId=thread_id)
        skerry.ask("hi")
    for path, name in [
        (f"/threads/{thread_id}/messages", "messages"),
        *((f"/{n}", n) for n in ("threads", "runs", "agents")),
    ]:
        whole, paged, cursor = ok(skerry.api.get(path)), [], ""
        while cursor is not None:
            page = ok(skerry.api.get(path, params={"limit": limit, "cursor": cursor}))
            assert 0 < len(page[name]) <= limit
            paged, cursor = paged + page[name], page["nextCursor"]
        assert whole == {name: paged}


def test_a_thread_is_patched_and_filtered(skerry):
    kept, archived = new_thread(skerry), new_thread(skerry)
    patch = {"title": "Old", "archived": True, "modeId": "workplace", "usage": {"inputTokens": 5}}
    thread = ok(skerry.api.patch(f"/threads/{archived}", json=patch))["thread"]
    assert (thread["title"], thread["modeId"], thread["usage"]["inputTokens"]) == ("Old", "workplace", 0)
    assert (ids(skerry, archived=False), ids(skerry, archived=True)) == ([kept], [archived])
    ok(skerry.api.patch(f"/threads/{kept}", json={"archived": "yes"}), 400)
    ok(skerry.api.patch(f"/threads/{kept}", json={"modeId": "ghost"}), 404)


def test_the_active_thread_changes_only_when_set(skerry):
    thread_id = new_thread(skerry)
    assert ok(skerry.api.get("/threads/active")) == {"threadId": None}
    ok(skerry.api.put("/threads/active", json={"threadId": "ghost"}), 404)
    ok(skerry.api.put("/threads/active", json={"threadId": thread_id}))
    new_thread(skerry)
    assert ok(skerry.api.get("/threads/active")) == {"threadId": thread_id}
    ok(skerry.api.delete(f"/threads/{thread_id}"), 204)
    assert ok(skerry.api.get("/threads/active")) == {"threadId": None}


def test_the_trash_keeps_a_thread_whole_until_it_is_emptied(skerry):
    restored, erased = (skerry.ask("hi") for _ in range(2))
    protected = new_thread(skerry, protected=True)
    for thread_id in (restored["threadId"], erased["threadId"], protected):
        ok(skerry.api.delete(f"/threads/{thread_id}"), 204)
    assert ids(skerry) == [] and ok(skerry.api.get("/threads/trash/count")) == {"count": 3}
    assert "trash" in ok(skerry.post_run("hi", threadId=erased["threadId"]), 404)["error"]

    ok(skerry.api.post(f"/threads/{restored['threadId']}/restore"))
    assert ok(skerry.api.post("/threads/trash/empty")) == {"deletedCount": 1, "protectedCount": 1}
    assert (ids(skerry), ids(skerry, "/threads/trash")) == ([restored["threadId"]], [protected])
    assert len(skerry.messages(restored["threadId"])) == 2
    ok(skerry.api.get(f"/runs/{erased['runId']}"), 404)
    ok(skerry.api.post(f"/threads/{erased['threadId']}/restore"), 404)
    assert [run["runId"] for run in ok(skerry.api.get("/runs"))["runs"]] == [restored["runId"]]


def test_emptying_the_trash_stops_runs_and_leaves_no_text_behind(own_server, model, marker):
    server = own_server()
    thread_id = server.ask("private words " * 10_000, input={"messageId": "once"})["threadId"]
    model.script(marker, Say("private words go on", hold=threading.Event()))
    working, _queued = (server.submit(marker, threadId=thread_id) for _ in range(2))
    server.wait_for_event(working["runId"], "STREAMING_CONTENT")
    ok(server.api.delete(f"/threads/{thread_id}"), 204)
    assert ok(server.api.post("/threads/trash/empty"))["deletedCount"] == 1

    assert len(model.requests(marker)) == 1
    assert [path for path in (server.data_dir / "blobs").rglob("*") if path.is_file()] == []
    with closing(sqlite3.connect(server.data_dir / "skerry.db")) as database:
        assert b"private".hex().upper() not in "".join(database.iterdump())
    assert server.ask("another request", input={"messageId": "once"})["content"] == "echo: another request"


def test_changes_reach_an_open_stream_as_metadata(skerry):
    with skerry.api.sse("/changes") as frames:
        lines = frames.response.iter_lines()
        assert next(lines) == ": listening"
        answer = skerry.ask("private words")
        ok(skerry.api.delete(f"/threads/{answer['threadId']}"), 204)
        seen = ""
        while "THREAD_DELETED" not in seen:
            seen += next(lines)
    assert f'"runId":"{answer["runId"]}","status":"completed"' in seen and "THREAD_CHANGED" in seen
    assert "private" not in seen


@pytest.mark.parametrize(("query", "kinds"), [("", []), ("?records=true", ["skills"])])
def test_other_lists_changes_are_told_only_when_asked_for(skerry, query, kinds):
    with skerry.api.sse(f"/changes{query}") as frames:
        lines = frames.response.iter_lines()
        assert next(lines) == ": listening"
        ok(skerry.api.post("/skills", json={"prompt": "Do it."}), 201)
        ok(skerry.api.post("/threads", json={}), 201)
        seen = ""
        while "THREAD_CHANGED" not in seen or len(re.findall('"kind":"skills"', seen)) < len(kinds):
            seen += next(lines)
    assert re.findall('"kind":"(skills)"', seen) == kinds


def test_sorting_by_last_change_pages_through_each_thread_once(skerry):
    first, second, third = (ok(skerry.api.post("/threads", json={}), 201)["thread"]["id"] for _ in range(3))
    skerry.ask("Hello", threadId=first)

    page = ok(skerry.api.get("/threads?sort=updated&limit=2"))
    rest = ok(skerry.api.get(f"/threads?sort=updated&limit=2&cursor={page['nextCursor']}"))

    assert [thread["id"] for thread in page["threads"] + rest["threads"]] == [first, third, second]


def test_a_thread_in_the_trash_is_read_only_when_that_is_asked_for(embedded):
    thread_id = embedded.ask("Hello.")["threadId"]
    ok(embedded.api.delete(f"/threads/{thread_id}"), 204)
    for part in ("", "/messages", "/attachments", "/documents"):
        ok(embedded.api.get(f"/threads/{thread_id}{part}"), 404)
        ok(embedded.api.get(f"/threads/{thread_id}{part}", params={"includeTrashed": True}))


def test_one_thread_is_erased_and_the_rest_of_the_trash_stays(embedded):
    gone, kept = embedded.ask("One."), embedded.ask("Two.")
    for run in (gone, kept):
        ok(embedded.api.delete(f"/threads/{run['threadId']}"), 204)
    ok(embedded.api.post(f"/threads/{gone['threadId']}/erase"), 204)
    assert [thread["id"] for thread in ok(embedded.api.get("/threads/trash"))["threads"]] == [kept["threadId"]]
    ok(embedded.api.get(f"/runs/{gone['runId']}"), 404)
    ok(embedded.api.post(f"/threads/{gone['threadId']}/erase"), 404)


def test_a_thread_that_is_protected_or_not_in_the_trash_is_not_erased(embedded):
    path = f"/threads/{embedded.ask('Hello.')['threadId']}"
    assert ok(embedded.api.post(f"{path}/erase"), 409)["code"] == "not_in_trash"
    ok(embedded.api.patch(path, json={"protected": True}))
    ok(embedded.api.delete(path), 204)
    assert ok(embedded.api.post(f"{path}/erase"), 409)["code"] == "thread_protected"
