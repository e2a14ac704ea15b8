"""What the user and the model are left with when a run is cancelled or fails."""

import asyncio
import threading
from dataclasses import replace

import pytest

from chalicelib.providers.messages import Delta, Message, Text
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.history import NOTES, with_notes
from chalicelib.runs.engine.leases import Leases
from chalicelib.runs.engine.messages import HistoryMessage
from chalicelib.runs.engine.records import RunInput, RunSpec
from chalicelib.workers.queue import deliver
from tests.runs.test_recordings import recording_of, replay
from tests.support.assistants import Visitor, message, new_assistant
from tests.support.server import eventually, ok, text_of
from tests.support.starting import submit
from tests.support.vendors import Call, Fail, Say


@pytest.fixture
def hold():
    event = threading.Event()
    yield event
    event.set()


def cancel(client, run):
    return ok(client.api.post(f"/runs/{run['runId']}/cancel"))["run"]


def wait_for_text(client, run, text):
    events = []
    for event in client.follow(run["runId"]):
        events.append(event)
        if text_of(events) == text:
            return


def sent_next(client, model, run, text):
    client.ask(text, threadId=run["threadId"])
    return [(seen.role, seen.text) for seen in model.requests(text)[-1].messages]


@pytest.fixture
def stopped(skerry, model, marker, hold):
    model.script(f"tell {marker}", Say("Once upon a time", hold=hold, hold_after=2))
    run = skerry.submit(f"tell {marker}")
    wait_for_text(skerry, run, "Once upon ")
    return cancel(skerry, run)


def test_a_cancelled_request_is_not_joined_to_the_next(embedded, model, marker, hold):
    model.script(f"mail {marker}", Say("Sending", hold=hold, hold_after=0))
    run = embedded.submit(f"mail {marker}")
    eventually(lambda: model.requests(f"mail {marker}"))
    cancel(embedded, run)

    asked, note, following = sent_next(embedded, model, run, f"2+2? {marker}")

    assert (asked, following) == (("user", f"mail {marker}"), ("user", f"2+2? {marker}"))
    assert note[1].endswith(NOTES["cancelled"])


def test_the_text_so_far_is_kept_for_the_user_and_the_model(skerry, model, marker, stopped):
    kept = skerry.messages(stopped["threadId"])[-1]

    assert (stopped["content"], kept["content"], kept["stopped"]) == ("Once upon ", "Once upon ", True)
    assert sent_next(skerry, model, stopped, f"go on {marker}")[1][1] == f"Once upon \n\n{NOTES['cancelled']}"


async def test_another_process_keeps_the_text_but_not_an_abandoned_attempt(runtime, scope):
    streamed = asyncio.Event()

    async def talk(context):
        for delta in (Delta("text", "wrong"), Delta("restart"), Delta("thinking", "hm"), Delta("text", "right")):
            context.journal.stream(delta)
            await context.journal.flush()
        streamed.set()
        await asyncio.Event().wait()

    runtime.programs["test"] = talk
    run = await submit(scope, RunSpec(program="test", input=RunInput(message="go")))
    worker = asyncio.create_task(deliver(runtime, runtime.platform.queue.take()))
    await streamed.wait()

    cancelled = await cancel_run(replace(runtime, leases=Leases(runtime.platform)), scope, run.run_id)

    await worker
    assert cancelled.content == "right"


def test_a_visitor_keeps_what_was_said_but_no_citation_that_was_held_back(embedded, model, marker, hold):
    model.script(marker, Say("Two days [source: Invented name]", hold=hold, hold_after=4))
    actions = [message("Hello."), {"type": "basic_reply"}]
    visitor = Visitor(embedded, new_assistant(embedded, public=True, defaultActions=actions))
    run = ok(visitor.request("POST", "/messages", json={"text": marker, "mode": "async"}), 202)["run"]
    wait_for_text(embedded, run, "Hello.\n\nTwo days")

    cancel(embedded, run)

    assert visitor.history()[-1]["content"] == "Hello.\n\nTwo days"


@pytest.fixture
def failed(embedded, model, marker):
    model.script(f"mail {marker}", Fail(400, "No."), Say("Sent."))
    return embedded.finished(embedded.submit(f"mail {marker}")["runId"])


def test_a_retry_after_a_failure_asks_once(embedded, model, marker, failed):
    assert sent_next(embedded, model, failed, f"mail {marker}") == [("user", f"mail {marker}")]


def test_a_failed_request_is_closed_for_the_model_only(embedded, model, marker, failed):
    assert [shown["role"] for shown in embedded.messages(failed["threadId"])] == ["user"]
    assert sent_next(embedded, model, failed, f"2+2? {marker}")[1] == ("assistant", NOTES["error"])


def test_a_retry_sees_the_tools_that_the_failed_run_called(embedded, model, marker):
    model.script(marker, Say(calls=[Call("calculator", {"expression": "6*7"})]), Fail(400, "No."), Say("42"))
    run = embedded.finished(embedded.submit(marker)["runId"])

    roles = [role for role, _ in sent_next(embedded, model, run, marker)]

    assert roles == ["user", "assistant", "tool", "assistant", "user"]


def test_a_run_that_follows_a_failed_one_replays(embedded, marker, failed):
    recording = recording_of(embedded, embedded.submit(f"2+2? {marker}", threadId=failed["threadId"]))

    replay(recording)

    assert recording["history"][1]["message"]["parts"][0]["text"] == NOTES["error"]


def test_a_message_that_was_too_long_goes_and_the_earlier_turns_stay(embedded, model, marker):
    on = {"agentId": embedded.agent(model="openai/context-300")}
    on["threadId"] = embedded.ask("turn 0", **on)["threadId"]
    for number in range(1, 5):
        embedded.ask(f"turn {number}", **on)
    assert embedded.finished(embedded.submit("word " * 400, **on)["runId"])["errorCode"] == "context_too_long"

    embedded.ask(f"hi {marker}", **on)

    [request] = model.requests(f"hi {marker}")
    assert [seen.text for seen in request.messages[::2]] == [*(f"turn {n}" for n in range(5)), f"hi {marker}"]


@pytest.mark.parametrize(("run_id", "between"), [("run_1", [NOTES[None]]), (None, [])])
def test_an_unmarked_request_with_no_answer_gets_a_note_if_a_run_wrote_it(run_id, between):
    history = [HistoryMessage(run_id=run_id, message=Message(role="user", parts=[Text(text=text)])) for text in "ab"]

    assert [each.message.text for each in with_notes(history)] == ["a", *between, "b"]
