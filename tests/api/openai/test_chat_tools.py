"""A chat completion's `tools`, which the client carries out."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.support.asking import answer, pending
from tests.support.openai_client import DRAW, user
from tests.support.plugin import lines
from tests.support.server import eventually, ok
from tests.support.vendors import Call, Say

TOOLS = [{"type": "function", "function": DRAW}]
CIRCLE = Call("draw", {"shape": "circle"})


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def ask(request, client):
    def ask(*messages, **fields):
        fields = {"model": "general", "messages": messages, "tools": TOOLS} | fields
        if not request.param:
            return client.chat.completions.create(**fields).choices[0]
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in client.chat.completions.create(**fields, stream=True):
            state.handle_chunk(chunk)
        return state.get_final_completion().choices[0]

    return ask


def answered(choice, content="drawn"):
    calls = choice.message.tool_calls
    return [choice.message, *({"role": "tool", "tool_call_id": call.id, "content": content} for call in calls)]


def runs(server):
    return ok(server.api.get("/runs"))["runs"]


def test_a_call_ends_the_completion(ask, model, marker):
    model.script(marker, Say("Watch.", calls=[CIRCLE]))
    choice = ask(user(marker))
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", "Watch.")
    assert (call.function.name, call.function.arguments) == ("draw", '{"shape": "circle"}')


def test_results_continue_the_run_and_its_own_tool_runs_once(ask, embedded, model, marker, tmp_path):
    own = Call("slow", {"ledger": str(tmp_path / "ledger")})
    model.script(marker, Say(calls=[own, CIRCLE, CIRCLE]), Say("Done."))
    agent = embedded.agent(enabledTools={"slow": True})
    messages = [user(marker), *answered(ask(user(marker), model=agent))]
    assert [ask(*messages, model=agent).message.content for _ in range(2)] == ["Done.", "Done."]
    assert lines(tmp_path / "ledger") == ["started", "done"]
    assert [run["status"] for run in runs(embedded)] == ["completed"]
    assert len(model.requests(marker)) == 2


def test_a_later_question_keeps_the_calls_and_their_results(ask, model, marker):
    model.script(marker, Say(calls=[CIRCLE]), Say("Done."))
    messages = [user(marker), *answered(ask(user(marker)))]
    ask(*messages, ask(*messages).message, user(f"{marker} again"))
    seen = model.requests(marker)[-1].messages
    assert [(said.role, said.text) for said in seen[1:4]] == [
        ("assistant", ""),
        ("tool", "drawn"),
        ("assistant", "Done."),
    ]


def test_results_of_calls_from_another_server_start_a_run(ask, model, marker):
    call = {"id": "call_abc", "type": "function", "function": {"name": "draw", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "call_abc", "content": "drawn"}
    ask(user(marker), {"role": "assistant", "tool_calls": [call]}, result)
    assert model.requests(marker)[-1].messages[2].text == "drawn"


def test_calls_come_one_at_a_time_if_the_client_asks(ask, model, marker):
    model.script(marker, Say(calls=[CIRCLE, Call("draw", {"shape": "square"})]), Say("Done."))
    messages, counts = [user(marker)], []
    while (choice := ask(*messages, parallel_tool_calls=False)).finish_reason == "tool_calls":
        counts.append(len(choice.message.tool_calls))
        messages += answered(choice)
    assert counts == [1, 1]


def test_a_missing_result_is_named_and_none_is_taken(ask, embedded, model, marker):
    model.script(marker, Say(calls=[CIRCLE, CIRCLE]))
    *messages, left_out = answered(ask(user(marker)))
    with pytest.raises(openai.BadRequestError, match=left_out["tool_call_id"]):
        ask(user(marker), *messages)
    assert len(embedded.run(runs(embedded)[0]["runId"])["pendingClientCalls"]) == 2


def test_a_second_result_for_a_call_is_refused(ask, model, marker):
    model.script(marker, Say(calls=[CIRCLE]), Say("Done."))
    choice = ask(user(marker))
    ask(user(marker), *answered(choice))
    with pytest.raises(openai.BadRequestError, match="another result"):
        ask(user(marker), *answered(choice, "failed"))


def test_an_approval_keeps_the_client_waiting_for_the_console(ask, embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky")]), Say("Done."))
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask, user(marker), model=embedded.agent(enabledTools={"risky": True}))
        run_id = eventually(lambda: runs(embedded))[0]["runId"]
        ok(answer(embedded, run_id, pending(embedded, run_id)[0], "allow"))
        assert asking.result().message.content == "Done."


def only(name):
    tools = [{"type": "function", "function": {"name": name}}]
    return {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": tools}}


@pytest.mark.parametrize(
    ("choice", "offered"), [("auto", True), ("none", False), (only("draw"), True), (only("x"), False)]
)
def test_tool_choice_decides_what_is_offered(client, model, marker, choice, offered):
    client.chat.completions.create(model="general", messages=[user(marker)], tools=TOOLS, tool_choice=choice)
    assert ("draw" in model.requests(marker)[0].tools) == offered


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"tool_choice": "required"}, "cannot be made to call"),
        ({"tool_choice": {"type": "function", "function": {"name": "draw"}}}, "cannot be made to call"),
        ({"tools": [{"type": "function", "function": {"name": "a b"}}]}, "tools.0: name"),
        ({"tools": TOOLS * 2}, "two tools"),
        ({"tools": TOOLS * 129}, "limit is 128"),
        ({"messages": [user("hi"), {"role": "tool", "tool_call_id": "call_x", "content": "1"}]}, "call_x"),
    ],
)
def test_what_cannot_be_honoured_is_refused_and_starts_no_run(client, embedded, fields, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        client.chat.completions.create(**{"model": "general", "messages": [user("hi")], "tools": TOOLS} | fields)
    assert runs(embedded) == []
