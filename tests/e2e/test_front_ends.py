"""The chat of npm's `ai` and the agent of `@ag-ui/client`, each in a page that `front_ends.mjs` stands for."""

import json
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.npm import npm_install
from tests.support.plugin import lines
from tests.support.server import ok, unique
from tests.support.users import signed_in
from tests.support.vendors import Call, Fail, Say

PACKAGES = ("ai@7.1.5", "@ag-ui/client@1.0.5")
SCRIPT = Path(__file__).with_name("front_ends.mjs").read_text()
CIRCLE = Call("draw", {"shape": "circle"})


class Page:
    def __init__(self, process):
        self._process = process

    def begin(self, *command):
        print(json.dumps(command), file=self._process.stdin, flush=True)

    def wait_for_text(self):
        assert json.loads(self._process.stdout.readline()) == "text"

    def settled(self):
        return next(shown for shown in map(json.loads, self._process.stdout) if shown != "text")

    def do(self, *command):
        self.begin(*command)
        shown = self.settled()
        assert "error" not in shown
        return shown


@pytest.fixture(params=["ai-sdk", "ag-ui"])
def open_page(request, tmp_path):
    (tmp_path / "node_modules").symlink_to(npm_install(*PACKAGES) / "node_modules")
    (tmp_path / "page.mjs").write_text(SCRIPT)

    def open_page(client, chat=None, **tools):
        agent = client.agent(enabledTools=tools) if tools else "general"
        headers = {
            name: client.api.headers[name] for name in ("Authorization", "X-Profile-Id") if name in client.api.headers
        }
        url = f"{client.url}/v1/{request.param}/{agent}"
        command = ["node", tmp_path / "page.mjs", request.param, url, chat or unique(), json.dumps(headers)]
        process = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        stack.callback(process.kill)
        return Page(process)

    with ExitStack() as stack:
        yield open_page


def stored(client):
    [thread] = ok(client.api.get("/threads"))["threads"]
    return [message["content"] for message in client.messages(thread["id"])]


def test_two_turns_are_one_thread(embedded, open_page, model, marker):
    model.script(marker, Say("Hello there.", thinking="Be kind."))
    page = open_page(embedded)
    assert page.do("send", marker)["thinking"] == ["Be kind."]
    assert page.do("send", "more")["texts"] == stored(embedded) == [marker, "Hello there.", "more", "echo: more"]


def test_regenerating_and_editing_replace_the_answer(embedded, open_page, model, marker):
    model.script(marker, Say("one"), Say("two"))
    page = open_page(embedded)
    page.do("send", marker)
    assert page.do("regenerate")["texts"] == stored(embedded) == [marker, "two"]
    assert page.do("edit", "other")["texts"] == stored(embedded) == ["other", "echo: other"]


def test_a_server_tool_is_shown_and_is_not_the_pages_to_run(embedded, open_page, model, marker):
    model.script(marker, Say("Let me see.", calls=[Call("calculator", {"expression": "6*7"})]), Say("42"))
    shown = open_page(embedded, calculator=True).do("send", marker)
    assert (shown["texts"], shown["calls"]) == ([marker, "Let me see.", "42"], [["calculator", True]])


def test_a_tool_in_the_page_answers_within_one_run(embedded, open_page, model, marker):
    model.script(marker, Say("Drawing.", calls=[CIRCLE]), Say(calls=[CIRCLE]), Say("done"))
    page = open_page(embedded)
    assert page.do("send", marker)["calls"] == [["draw", False]]
    assert page.do("answer")["calls"] == [["draw", True], ["draw", False]]
    shown = page.do("answer")
    assert (shown["texts"], shown["drawn"]) == ([marker, "Drawing.", "done"], [CIRCLE.arguments] * 2)
    assert model.requests(marker)[-1].messages[-1].text == "drawn"
    assert len(ok(embedded.api.get("/runs"))["runs"]) == 1


@pytest.mark.parametrize(("approved", "ran"), [(True, ["started", "done"]), (False, [])])
def test_an_approval_beside_both_kinds_of_tool(embedded, open_page, model, marker, tmp_path, approved, ran):
    calls = [Call("risky", {"ledger": str(tmp_path / "ledger")}), CIRCLE, Call("calculator", {"expression": "1"})]
    model.script(marker, Say(calls=calls), Say("done"))
    page = open_page(embedded, risky=True, calculator=True)
    assert page.do("send", marker)["approvals"] == 1
    shown = page.do("answer", approved)
    assert (shown["texts"], shown["approvals"]) == ([marker, "done"], 0)
    assert sorted(shown["calls"]) == [["calculator", True], ["draw", True], ["risky", True]]
    assert lines(tmp_path / "ledger") == ran


def test_a_failure_reaches_the_page(embedded, open_page, model, marker):
    model.script(marker, Fail(400, "no good"))
    page = open_page(embedded)
    page.begin("send", marker)
    assert "no good" in page.settled()["error"]


def test_after_a_kill_the_page_shows_the_answer_once(own_server, open_page, model, marker, tmp_path):
    hold, act = threading.Event(), Call("slow", {"ledger": str(tmp_path / "ledger")})
    model.script(marker, Say(calls=[act]), Say("lost words", hold=hold), Say("the whole answer"))
    server = own_server()
    page = open_page(server, slow=True)
    page.begin("send", marker)
    page.wait_for_text()
    server.kill()
    page.settled()
    hold.set()
    server.start()
    shown = page.do("resume")
    assert (shown["texts"], shown["calls"]) == ([marker, "the whole answer"], [["slow", True]])
    assert lines(tmp_path / "ledger") == ["started", "done"]


def test_users_with_the_same_chat_id_see_only_their_own(embedded, open_page):
    ann, bob = signed_in(embedded, "ann"), signed_in(embedded, "bob")
    open_page(ann, "chat").do("send", "hers")
    open_page(bob, "chat").do("send", "his")
    assert (stored(ann), stored(bob)) == (["hers", "echo: hers"], ["his", "echo: his"])
