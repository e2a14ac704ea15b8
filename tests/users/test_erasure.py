"""What is kept of a user can be exported, and erasing them leaves none of it."""

import base64
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from urllib.parse import quote

import httpx2
import pytest

from chalicelib.resources.indexes import digest
from skerry.local.backends import DATABASE_FILE
from tests.support.assistants import IDENTITY_SECRET, SHOP, Visitor, new_assistant, signed
from tests.support.belongings import agent_with_tools, attach, new_thread, one_of_everything
from tests.support.receiver import Reply
from tests.support.server import Client, eventually, ok, unique
from tests.support.users import as_user, signed_in
from tests.support.vendors import Call, Say


def stored(server):
    """Every item and blob, by its name."""
    with closing(sqlite3.connect(server.data_dir / DATABASE_FILE)) as database:
        rows = database.execute("SELECT partition, sort, value FROM items").fetchall()
    found = {f"{partition} {sort}": value for partition, sort, value in rows}
    for file in server.data_dir.glob("blobs/*"):
        with suppress(FileNotFoundError):
            found[f"blob {file.name}"] = file.read_bytes()
    return found


def holding_any(server, *words):
    spellings = [spelling for word in words for spelling in (word.encode(), word.encode().hex().encode())]
    return [name for name, value in stored(server).items() if any(each in name.encode() + value for each in spellings)]


def erase(owner, user_id):
    ok(owner.api.delete(f"/users/{quote(user_id, safe='')}"), 204)


@pytest.fixture
def user_id():
    return f"{unique('auth0|')}#/?"


@pytest.fixture
def server(shared_servers):
    return shared_servers("embedded")


STAYS = (
    "#tombstones ",
    "#changes#",
    "#record-changes ",
    "#erased#",
    "#chat-attempts#",
    "audit ",
    "default#spending#sum",
    "due#",
)
"""Random ids of what is gone, the mark that revokes tokens, and entries that name no user. The rest expire soon."""


def test_nothing_of_an_erased_user_is_left(own_server, model, receiver, user_id):
    server = own_server()
    agent, shop = agent_with_tools(server), new_assistant(server, **SHOP, public=True, identitySecret=IDENTITY_SECRET)
    for made_on_first_use in ("/callbacks/secret", "/profiles/default"):
        ok(server.api.get(made_on_first_use))
    before = stored(server)
    user = signed_in(server, user_id, groupId="acme", agentIds=[agent, "general"])
    theirs = one_of_everything(user, agent, model)
    Visitor(server, shop, identity=signed(user_id)).say(theirs.secret)
    server.ask(theirs.secret, threadId=theirs.thread, callbackUrl=receiver.script("/down", Reply(503)))
    receiver.wait_for("/down")
    assert any(name.startswith("blob") for name in holding_any(server, theirs.secret))

    erase(server, user_id)

    assert holding_any(server, user_id, quote(user_id, safe=""), digest(user_id), theirs.secret) == []
    added = [name for name in stored(server) if name not in before]
    assert [name for name in added if not any(kind in name for kind in STAYS)] == []


def test_an_erasure_spares_other_users_and_the_same_id_in_another_profile(embedded, model):
    other = embedded.new_profile()
    for owner, user_id in ((embedded, "ada"), (embedded, "adam"), (other, "ada")):
        one_of_everything(as_user(owner, user_id), agent_with_tools(owner), model)
    kept = [ok(embedded.api.get("/users/adam/export")), ok(other.api.get("/users/ada/export"))]

    erase(embedded, "ada")

    assert [ok(embedded.api.get("/users/adam/export")), ok(other.api.get("/users/ada/export"))] == kept


def test_an_export_holds_the_text_of_messages_documents_and_files(skerry, model):
    theirs = one_of_everything(as_user(skerry, "ada", "acme"), agent_with_tools(skerry), model)

    export = ok(skerry.api.get("/users/ada/export"))

    threads = {thread["id"]: thread for thread in export["threads"]}
    assert {theirs.thread, theirs.trashed, theirs.child_thread} <= set(threads)
    assert threads[theirs.thread]["messages"][-1]["content"] == f"Done, {theirs.secret}."
    assert threads[theirs.thread]["documents"][0]["content"].startswith(theirs.secret)
    assert {theirs.run, theirs.child_run, theirs.asking_run} <= {run["runId"] for run in export["runs"]}
    assert base64.b64decode(export["attachments"][0]["dataUrl"].partition(",")[2]).decode() == theirs.secret


def test_an_erased_users_tokens_still_count_for_their_group(skerry):
    spent = as_user(skerry, "ada", "acme").ask("hello")["usage"]["totalTokens"]

    erase(skerry, "ada")

    (row,) = ok(skerry.api.get("/usage", params={"groupBy": "user", "groupId": "acme"}))["usage"]
    assert (row["key"], row["totalTokens"]) == (None, spent)


def test_a_user_is_erased_in_the_middle_of_an_answer(embedded, server, model, marker, user_id):
    model.script(marker, Say(f"{marker} and so on", hold=(hold := threading.Event())))
    user = signed_in(embedded, user_id)
    first = user.submit(marker)
    user.submit(marker, threadId=first["threadId"])
    user.wait_for_event(first["runId"], "STREAMING_CONTENT")

    erase(embedded, user_id)
    hold.set()

    eventually(lambda: not holding_any(server, f"run#{first['runId']}"))
    assert holding_any(server, user_id, marker) == []
    assert len(model.requests(marker)) == 1


def test_a_user_is_erased_while_they_keep_writing(embedded, server, model, marker, user_id):
    agent = agent_with_tools(embedded)
    write = Call("slate", {"action": "write", "content": marker})
    model.script(marker, Say(calls=[write, Call("sub_agent", {"agentId": "general", "message": "help"})]))
    user = signed_in(embedded, user_id, agentIds=[agent, "general"])

    def keep_writing():
        with pytest.raises(AssertionError, match=r"revoked|no thread"):
            while True:
                attach(user, thread_id := new_thread(user, title=marker), marker)
                user.submit(marker, agentId=agent, threadId=thread_id)

    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(keep_writing) for _ in range(3)]
        try:
            eventually(lambda: len(model.requests(marker)) > 5)
        finally:
            erase(embedded, user_id)
        for writer in writers:
            writer.result()

    assert holding_any(server, user_id, marker) == []


def test_an_erasure_that_a_crash_cuts_short_is_finished_after_the_restart(own_server, marker, user_id):
    server = own_server()
    user = as_user(server, user_id)
    for _ in range(100):
        new_thread(user, title=marker)

    with ThreadPoolExecutor(1) as pool:
        erasing = pool.submit(erase, Client().connect(server.url), user_id)
        eventually(lambda: any("#erased#" in name for name in stored(server)))
        server.kill()
        with suppress(httpx2.TransportError):
            erasing.result()
    server.start()

    eventually(lambda: not holding_any(server, user_id, marker))


def test_erasing_a_visitor_spares_what_they_did_as_a_user(embedded):
    shop = new_assistant(embedded, **SHOP, public=True, identitySecret=IDENTITY_SECRET)
    Visitor(embedded, shop, identity=signed("ada")).say("refund")
    kept = new_thread(as_user(embedded, "ada"))

    ok(embedded.api.delete("/visitors/ada"), 204)

    assert [thread["id"] for thread in ok(embedded.api.get("/users/ada/export"))["threads"]] == [kept]


def test_users_are_listed_by_group_a_page_at_a_time(skerry):
    for user_id, group_id in (("c#1", "acme"), ("a", "old"), ("b", "other"), ("a", "acme")):
        new_thread(as_user(skerry, user_id, group_id))

    first = ok(skerry.api.get("/users", params={"groupId": "acme", "limit": 1}))
    rest = ok(skerry.api.get("/users", params={"groupId": "acme", "limit": 1, "cursor": first["nextCursor"]}))
    assert [user["id"] for user in first["users"] + rest["users"]] == ["a", "c#1"]
    assert ok(skerry.api.get("/users", params={"groupId": "old"}))["users"] == []
