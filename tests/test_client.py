"""The Python client against a real server."""

import asyncio
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from skerry import ApiError, AsyncClient, Client, RunFailed, ToolContext, ToolError, tool
from tests.support.budgets import set_budget
from tests.support.plugin import lines
from tests.support.receiver import Reply
from tests.support.server import ROOT, TOKEN, eventually, ok, text_of
from tests.support.users import issue_token
from tests.support.vendors import Call, Fail, Say

CIRCLE = Call("draw", {"shape": "circle"})


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda server, token=TOKEN, **options: stack.enter_context(Client(server.url, token, **options))


@pytest.fixture
def profile(embedded):
    return {"profile_id": embedded.api.headers["X-Profile-Id"]}


@pytest.fixture
def client(connect, embedded, profile):
    return connect(embedded, **profile)


@pytest.fixture
def drawn():
    return []


@pytest.fixture
def draw(drawn):
    @tool
    def draw(shape: str) -> str:
        drawn.append(shape)
        return f"a {shape}"

    return draw


def last_result(model, marker):
    return model.requests(marker)[-1].messages[-1].text


def test_the_manuals_examples_print_their_answers(own_server, model):
    server = own_server()
    model.script("Where is order 17?", Say(calls=[Call("order_status", {"order": 17})]), Say("On its way."))
    examples = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / "docs/python-client.md").read_text())
    script = "\n".join([f"TOKEN = {TOKEN!r}", *examples]).replace("localhost:3847", f"127.0.0.1:{server.port}")

    done = subprocess.run([sys.executable, "-c", script], env=server.env, capture_output=True, text=True)

    echoes = ["echo: Hello", "echo: And again", "echo: Tell me a story"]
    assert (done.stdout.splitlines(), done.stderr) == ([*echoes, "On its way.", "1", "echo: Take your time"], "")
    assert last_result(model, "Where is order 17?") == "Order 17 has shipped."


def test_each_call_is_carried_out_once(client, model, marker, draw, drawn):
    model.script(marker, Say(calls=[CIRCLE, Call("draw", {"shape": "square"})]), Say(calls=[CIRCLE]), Say("Done."))
    assert client.run("general", marker, tools=[draw]).content == "Done."
    assert sorted(drawn) == ["circle", "circle", "square"]


def test_the_same_key_joins_the_run_and_repeats_no_call(client, model, marker, draw, drawn):
    model.script(marker, Say(calls=[CIRCLE]), Say("Done."))
    first, again = (client.run("general", marker, tools=[draw], idempotency_key="clé") for _ in "12")
    assert (again, drawn) == (first, ["circle"])


def test_a_call_from_before_the_position_is_answered(client, embedded, model, marker, draw):
    model.script(marker, Say(calls=[CIRCLE]), Say("Done."))
    run_id = client.start("general", marker, tools=[draw]).run_id
    asked = embedded.wait_for_event(run_id, "CLIENT_TOOL_REQUESTED")["seq"]
    events = list(client.follow(run_id, after=asked, tools=[draw]))
    assert (events[0].seq, events[-1].content) == (asked + 1, "Done.")


@pytest.mark.parametrize(
    ("error", "told"), [(ToolError("No pen."), "No pen."), (KeyError("private"), "KeyError"), (ToolError(""), "failed")]
)
def test_the_model_is_told_of_a_failure(client, model, marker, error, told):
    @tool
    def draw(shape: str) -> str:
        raise error

    model.script(marker, Say(calls=[CIRCLE]), Say("Sorry."))
    client.run("general", marker, tools=[draw])
    assert told in last_result(model, marker)
    assert "private" not in last_result(model, marker)


def test_a_tool_that_returns_nothing_is_answered(client, model, marker):
    model.script(marker, Say(calls=[Call("beep")]), Say("Done."))
    assert client.run("general", marker, tools=[tool(lambda: None, name="beep")]).content == "Done."


def test_a_run_that_is_cancelled_during_a_call_raises(client, model, marker):
    @tool
    def draw(shape: str, context: ToolContext) -> str:
        return client.cancel(context.run_id).status

    model.script(marker, Say(calls=[CIRCLE]))
    with pytest.raises(RunFailed, match="cancelled"):
        client.run("general", marker, tools=[draw])


def test_a_run_that_fails_raises_with_its_record(client, model, marker):
    model.script(marker, Fail(400))
    with pytest.raises(RunFailed) as failure:
        client.run("general", marker)
    assert (failure.value.run.status, str(failure.value)) == ("error", failure.value.run.error)


@pytest.mark.parametrize(("verdict", "ran"), [(True, ["started", "done"]), (False, [])])
def test_an_approval_is_asked_for_once(client, embedded, model, marker, tmp_path, draw, verdict, ran):
    model.script(marker, Say(calls=[Call("risky", {"ledger": str(tmp_path / "ledger")}), CIRCLE]), Say("Done."))
    agent, asked = embedded.agent(enabledTools={"risky": True}), []
    client.run(agent, marker, tools=[draw], approve=lambda call: asked.append(call.name) or verdict)
    assert (asked, lines(tmp_path / "ledger")) == (["risky"], ran)


def test_the_word_deny_allows_nothing(client, embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky")]))
    with pytest.raises(TypeError, match="True or False"):
        client.run(embedded.agent(enabledTools={"risky": True}), marker, approve=lambda call: "deny")


async def test_the_async_client_runs_async_tools_for_its_user(embedded, profile, model, marker):
    @tool
    async def whoami(context: ToolContext) -> str:
        await asyncio.sleep(0)
        return f"{context.user_id} of {context.group_id}"

    model.script(marker, Say(calls=[Call("whoami")]), Say("Done."))
    async with AsyncClient(embedded.url, TOKEN, user_id="ada", group_id="acme", **profile) as client:
        await client.run("general", marker, tools=[whoami])
    assert last_result(model, marker) == "ada of acme"


async def test_the_blocking_client_works_inside_a_running_loop(client):
    assert client.run("general", "hi").content == "echo: hi"


def test_threads_share_a_client(client):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda text: client.run("general", text).content, "abcd")) == [
            f"echo: {x}" for x in "abcd"
        ]


def test_a_users_token_reaches_only_their_runs(connect, embedded):
    ada, bob = (connect(embedded, issue_token(embedded, name)) for name in ("ada", "bob"))
    with pytest.raises(ApiError) as refusal:
        bob.wait(ada.run("general", "hi").run_id)
    assert (refusal.value.status, refusal.value.code) == (404, "not_found")


def test_a_token_that_is_refused_is_renewed(connect, embedded):
    client = connect(embedded, lambda: issue_token(embedded, "ada"))
    client.run("general", "hi")
    ok(embedded.api.delete("/users/ada"), 204)
    assert client.run("general", "again").user_id == "ada"


def test_a_stream_and_a_tool_come_through_a_kill(connect, own_server, model, marker, drawn):
    server, release, events = own_server(), threading.Event(), []

    @tool
    def draw(shape: str) -> None:
        drawn.append(shape)
        server.kill()
        pool.submit(server.start)

    model.script(marker, Say("Half", hold=release), Say(calls=[CIRCLE]), Say("All of it."))
    with ThreadPoolExecutor() as pool:
        for event in connect(server).stream("general", marker, tools=[draw]):
            events.append(event.to_json())
            if event.type == "STREAMING_CONTENT" and not release.is_set():
                server.kill()
                release.set()
                pool.submit(server.start)
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert (text_of(events), drawn) == ("All of it.", ["circle"])


def test_a_start_that_is_tried_again_keeps_its_key(connect, receiver):
    receiver.script("/v1/runs", Reply(503), Reply(429), Reply(400))
    with pytest.raises(ApiError, match="answered 400"):
        connect(receiver).start("general", "hi")
    keys = [request.json()["input"]["messageId"] for request in receiver.requests("/v1/runs")]
    assert keys == [keys[0]] * 3


@pytest.mark.parametrize("reply", [Reply(503), Reply(429, headers={"Retry-After": "3600"})])
def test_a_write_that_may_have_happened_or_must_wait_long_is_not_repeated(connect, receiver, reply):
    receiver.script("/v1/threads", reply)
    with pytest.raises(ApiError):
        connect(receiver).request("POST", "/threads", {})
    assert len(receiver.requests("/v1/threads")) == 1


def test_an_unknown_type_of_event_is_passed_over(connect, receiver):
    frames = (
        'id: 1\ndata: {"type":"NEW"}\n\nid: 2\ndata: {"type":"PROGRESS","text":"a"}\n\nevent: terminal\ndata: {}\n\n'
    )
    receiver.script("/v1/runs/r/events", Reply(200, frames, headers={"Content-Type": "text/event-stream"}))
    assert [event.type for event in connect(receiver).follow("r")] == ["PROGRESS"]


def test_a_server_that_stays_away_is_reported(connect, own_server):
    (server := own_server()).kill()
    with pytest.raises(ApiError, match=f"No answer came from {server.url}") as failure:
        connect(server, retry_seconds=0.2).run("general", "hi")
    assert failure.value.code == "unreachable"


def test_leaving_a_stream_leaves_the_run_going(client, model, marker):
    model.script(marker, Say("Slowly.", hold=(release := threading.Event())))
    run_id = next(client.stream("general", marker)).run_id
    eventually(lambda: model.requests(marker))
    release.set()
    assert client.wait(run_id).content == "Slowly."


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"thread": "t"}, "no option thread"),
        ({"tools": [print]}, "@skerry.tool"),
        ({"tools": [tool(lambda: 1, name="a", requires_approval=True)]}, "cannot require approval"),
    ],
)
def test_a_wrong_option_starts_no_run(client, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        client.run("general", "hi", **options)
    assert client.request("GET", "/runs")["runs"] == []


@pytest.mark.parametrize("options", [{"user": "ada"}, {"user_id": None}, {"user_id": ""}])
def test_a_user_who_is_not_named_properly_does_not_become_the_owner(embedded, options):
    with pytest.raises((TypeError, ValueError), match="user"):
        Client(embedded.url, TOKEN, **options)


def test_a_budget_that_is_used_up_is_not_waited_for(embedded, client, caplog):
    set_budget(embedded, maxTokens=0)
    with pytest.raises(ApiError) as raised:
        client.run("general", "hi")
    assert raised.value.code == "budget_exhausted"
    assert "Trying again" not in caplog.text
