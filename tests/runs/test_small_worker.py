"""Which of the two workers on AWS carries a run out."""

from contextlib import aclosing
from dataclasses import replace

import pytest

from chalicelib.platform.jobs import sweep
from chalicelib.resources.agents import AGENTS, AgentSettings
from chalicelib.resources.attachments import save_attachment
from chalicelib.resources.scope import Scope
from chalicelib.runs.agent.worker_size import SMALL_HISTORY
from chalicelib.runs.engine.context import Finished
from chalicelib.runs.engine.events import follow_events
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import RunInput, RunSpec
from chalicelib.wiring import assemble
from chalicelib.workers import small
from chalicelib.workers.queue import deliver
from tests.support.manual_queue import ManualQueue, drain
from tests.support.scripted import scripted_runtime
from tests.support.starting import submit
from tests.support.vendors import Call, Say


class Stage:
    def __init__(self, large):
        self.large, self.small = large, assemble(large.platform)
        small.make_small(self.small)
        self.queues = small.RunsStartSmall(ManualQueue(), large.platform.queue)
        self.scope = Scope(replace(large.platform, queue=self.queues), "default")

    async def submit(self, message, thread_id=None, attachments=None, program="agent", **settings):
        agent = await AGENTS.get(self.scope, "general")
        agent = agent.model_copy(update={"default_settings": AgentSettings(**settings)})
        spec = RunSpec(program=program, agent=agent, input=RunInput(message=message, attachments=attachments))
        return await submit(self.scope, spec, thread_id)

    async def on_small(self, *arguments, **options):
        """Gives the run as the small worker leaves it."""
        run = await self.submit(*arguments, **options)
        await deliver(self.small, self.queues.small.take())
        return await get_run(self.scope, run.run_id)

    async def on_large(self, run):
        await drain(self.large)
        return await get_run(self.scope, run.run_id)

    async def a_file(self):
        fields = {"content_type": "text/plain", "file_name": "tides.txt", "type": "user_upload"}
        return (await save_attachment(self.scope, thread_id=None, data=b"High water at noon.", **fields)).id


@pytest.fixture
async def stage(platform, model):
    async with scripted_runtime(platform, model) as large:
        stage = Stage(large)
        async with aclosing(stage.small.models):
            yield stage


async def test_a_plain_run_ends_on_the_small_worker(stage, marker):
    assert (await stage.on_small(marker)).status == "completed"
    assert stage.queues.large.bodies == []


async def test_a_tool_call_moves_the_run_and_nothing_is_asked_or_said_twice(stage, model, marker):
    model.script(marker, Say("Let me see.", calls=[Call("calculator", {"expression": "6 * 7"})]), Say("It is 42."))
    left = await stage.on_small(marker, enabled_tools={"calculator": True})
    assert (left.status, len(model.requests(marker))) == ("running", 1)
    assert (await stage.on_large(left)).content == "It is 42."
    assert len(model.requests(marker)) == 2
    looks = follow_events(stage.scope.platform, left.run_id, 0)
    kinds = [event.parse().type async for look in looks for event in look]
    assert (kinds.count("TOOL_CALL_STARTED"), kinds.count("STEP_RESTARTED")) == (1, 0)


async def test_a_run_with_a_file_is_passed_on_unclaimed(stage, marker):
    left = await stage.on_small(marker, attachments=[await stage.a_file()])
    assert left.epoch == 0
    assert (await stage.on_large(left)).status == "completed"


async def test_an_agent_with_knowledge_is_passed_on_unclaimed(stage, marker):
    assert (await stage.on_small(marker, knowledge_base_ids=["kb_1"])).epoch == 0


async def test_another_program_is_passed_on_unclaimed(stage, marker):
    async def finish(context):
        return Finished("done")

    stage.large.programs["other"] = finish
    left = await stage.on_small(marker, program="other")
    assert left.epoch == 0
    assert (await stage.on_large(left)).content == "done"


async def test_a_thread_of_many_turns_is_passed_on_unclaimed(stage, marker, monkeypatch):
    monkeypatch.setattr(small, "MOST_TURNS", 1)
    first = await stage.on_small(marker)
    assert (first.epoch, (await stage.on_small(marker, first.thread_id)).epoch) == (1, 0)


async def test_a_file_earlier_in_the_thread_moves_the_run_before_the_model_is_asked(stage, model, marker):
    first = await stage.on_large(await stage.on_small("Read this.", attachments=[await stage.a_file()]))
    left = await stage.on_small(marker, first.thread_id)
    assert model.requests(marker) == []
    assert (await stage.on_large(left)).status == "completed"


async def test_a_large_history_moves_the_run_before_the_model_is_asked(stage, model, marker):
    left = await stage.on_small(marker + "x" * SMALL_HISTORY)
    assert (left.status, model.requests(marker), len(stage.queues.large.bodies)) == ("running", [], 1)


async def test_the_sweep_finds_a_run_whose_message_was_lost_as_it_was_passed_on(stage, marker):
    left = await stage.on_small(marker, attachments=[await stage.a_file()])
    stage.queues.large.bodies.clear()
    await sweep(stage.large.platform, left.created_at.timestamp() + 600)
    assert (await stage.on_large(left)).status == "completed"


async def test_a_request_sends_other_jobs_to_the_large_worker(stage):
    batch = stage.scope.batch()
    batch.start("index", "kb_1")
    await batch.commit()
    assert (len(stage.queues.small.bodies), len(stage.queues.large.bodies)) == (0, 1)
