"""Old turns that no longer fit are summarised once."""

import asyncio
import threading

import pytest

from chalicelib.resources.agents import Agent
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import thread_partition
from chalicelib.runs.agent.summaries import MAX_CALLS, _pieces
from chalicelib.runs.engine.erasure import erase_thread
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import RunInput, RunSpec
from chalicelib.workers.queue import deliver
from tests.runs.test_recordings import recording_of, replay
from tests.support.assistants import Visitor, new_assistant
from tests.support.manual_queue import drain
from tests.support.scripted import scripted_runtime
from tests.support.server import eventually, ok
from tests.support.starting import submit
from tests.support.vendors import Fail, Say

SMALL = "anthropic/context-1000"


class Talk:
    """A thread on a model of 1,000 words, which answers each turn with "ok" and each summary as `summarise` says."""

    def __init__(self, client, model, marker):
        self.client, self.model, self.marker, self.turns = client, model, marker, 0
        self.on = {"agentId": client.agent(model=SMALL, summarize=True)}
        self.summarise, self.answer = Say("GIST"), Say("ok")
        model.script(marker, lambda seen: self.summarise if self.is_summary(seen) else self.answer)

    @staticmethod
    def is_summary(seen):
        return seen.system.startswith("You summarise")

    def next_text(self):
        self.turns += 1
        return f"turn-{self.turns} " + f"{self.marker} a b c d " * 12

    def say(self):
        run = self.client.finished(self.client.submit(self.next_text(), **self.on)["runId"])
        self.on["threadId"] = run["threadId"]
        return run

    def until_summarised(self, say=None):
        before = len(self.summaries())
        for _ in range(20):
            run = (say or self.say)()
            if len(self.summaries()) > before:
                return run
        raise AssertionError("The thread was never summarised.")

    def summaries(self):
        return [seen for seen in self.model.requests(self.marker) if self.is_summary(seen)]

    def last_sent(self):
        return "\n".join(message.text for message in self.model.requests(self.marker)[-1].messages)


@pytest.fixture
def talk(embedded, model, marker):
    return Talk(embedded, model, marker)


def test_the_built_in_agents_summarise(embedded):
    agents = ok(embedded.api.get("/agents"))["agents"]

    assert {agent["defaultSettings"].get("summarize") for agent in agents} == {True}


def test_the_turn_that_overflows_is_sent_a_summary_and_later_turns_use_it(skerry, model, marker):
    talk = Talk(skerry, model, marker)
    talk.until_summarised()
    first, calls = talk.last_sent(), len(talk.summaries())

    talk.say()

    assert "turn-1 " in talk.summaries()[0].prompt
    assert ("GIST" in first, "turn-1 " in first) == (True, False)
    assert talk.last_sent().startswith(first)
    assert len(talk.summaries()) == calls
    assert [shown["role"] for shown in skerry.messages(talk.on["threadId"])] == ["user", "assistant"] * talk.turns


def test_the_next_summary_builds_on_the_last(talk):
    talk.until_summarised()
    calls, talk.summarise = len(talk.summaries()), Say("NEWER")

    talk.until_summarised()

    asked = talk.summaries()[calls].prompt
    assert ("GIST" in asked, "turn-1 " in asked) == (True, False)
    assert ("NEWER" in talk.last_sent(), "GIST" in talk.last_sent()) == (True, False)


def test_a_summary_counts_in_the_runs_usage(talk, model, marker):
    run = talk.until_summarised()

    accepted = [*talk.summaries(), model.requests(marker)[-1]]
    assert run["usage"]["inputTokens"] == sum(seen.input_tokens for seen in accepted)


@pytest.mark.parametrize("failure", [Fail(400, "No."), Say(" "), Say("I will not.", stop="refusal")])
def test_a_failed_summary_does_not_fail_the_turn(talk, failure):
    talk.summarise = failure

    run = talk.until_summarised()

    assert (run["status"], run["content"]) == ("completed", "ok")
    assert talk.last_sent().startswith("turn-")


def test_a_message_that_can_never_fit_is_not_worth_a_summary(talk, embedded, marker):
    talk.say()

    run = embedded.finished(embedded.submit(marker + " word" * 2000, **talk.on)["runId"])

    assert (run["errorCode"], talk.summaries()) == ("context_too_long", [])


def test_runs_before_and_with_a_summary_replay(talk, embedded):
    before = [talk.say() for _ in range(12)][-1]
    summarising = talk.until_summarised()

    recordings = [recording_of(embedded, run) for run in (before, summarising, talk.say())]

    for recording in recordings:
        replay(recording)
    assert ["GIST" in str(recording["history"][0]) for recording in recordings[1:]] == [True, True]


@pytest.fixture
async def crashed(platform, model, marker):
    """A run whose worker died while it answered from a new summary, and which another worker then took over."""
    hold = threading.Event()
    model.script(
        marker, Say("ok"), Say("ok"), lambda seen: Say("GIST") if Talk.is_summary(seen) else Say("ok", hold=hold)
    )
    agent = Agent(id="brief", default_settings={"model": SMALL, "summarize": True})
    spec = RunSpec.for_agent(agent, RunInput(message=f"{marker} a b c d " * 80))
    async with scripted_runtime(platform, model) as runtime:
        scope, thread_id = Scope(runtime.platform, "default"), None
        for _ in range(3):
            await drain(runtime)
            run = await submit(scope, spec, thread_id)
            thread_id = run.thread_id
        delivery = runtime.platform.queue.take()
        worker = asyncio.create_task(deliver(runtime, delivery))
        await asyncio.to_thread(eventually, lambda: _answers_from_a_summary(model, marker))
        worker.cancel()
        await asyncio.wait([worker])
        hold.set()
        await runtime.leases.withdraw(run.run_id)
        await deliver(runtime, delivery)
        yield runtime, scope, await get_run(scope, run.run_id)


def _answers_from_a_summary(model, marker):
    return [seen for seen in model.requests(marker) if seen.prompt.startswith("[A summary")]


async def test_a_summary_is_not_made_again_after_a_crash(crashed, model, marker):
    *_, run = crashed

    assert (run.status, run.epoch) == ("completed", 2)
    assert model.requests(marker)[-2:] == _answers_from_a_summary(model, marker)


async def test_a_summary_is_erased_with_its_thread(crashed):
    runtime, scope, run = crashed
    partition = thread_partition(run.thread_id)
    assert any(b"GIST" in item.value for item in await scope.table.query(partition))

    await erase_thread(runtime, scope, run.thread_id)

    assert await scope.table.query(partition) == []


def test_the_owners_turns_and_summary_never_reach_a_visitors_context(talk, embedded, model, marker):
    settings = {"model": SMALL, "summarize": True}
    agent = new_assistant(embedded, settings, public=True, defaultActions=[{"type": "basic_reply"}])
    visitor = Visitor(embedded, agent)
    talk.on["threadId"] = embedded.run(visitor.say(talk.next_text())["runId"])["threadId"]
    talk.summarise = Say("PRIVATE gist")
    talk.until_summarised(lambda: embedded.ask(f"PRIVATE {talk.next_text()}", **talk.on))
    owners, talk.summarise = len(model.requests(marker)), Say("GIST")

    talk.until_summarised(lambda: visitor.say(talk.next_text()))

    assert "GIST" in talk.last_sent()
    assert [seen for seen in model.requests(marker)[owners:] if "PRIVATE" in str(seen.body)] == []


def test_a_huge_history_is_read_in_few_calls_with_its_long_lines_cut_first():
    pieces = _pieces(["first", "x" * 1_000_000, "last"], 1000)

    assert len(pieces) <= MAX_CALLS
    assert (pieces[0][:5], pieces[-1][-4:]) == ("first", "last")
