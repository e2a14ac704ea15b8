"""A recording, put together from what a run stores anyway."""

from contextlib import suppress
from typing import Any, Literal

from pydantic import Field
from pydantic_core import from_json

from chalicelib.platform.errors import Conflict, NotFound, SkerryError
from chalicelib.platform.table import walk
from chalicelib.resources.agents import AGENTS, Agent
from chalicelib.resources.scope import Scope
from chalicelib.resources.shape import JsonObject, Shape
from chalicelib.resources.threads import THREADS
from chalicelib.runs.attachments import history_for
from chalicelib.runs.index import get_run
from chalicelib.runs.journal import STEP_PREFIX, Journal
from chalicelib.runs.records import Brief, Run, find_brief, run_partition
from chalicelib.runs.runtime import AgentExtra, Runtime
from chalicelib.runs.transcript import Entry, opening_entries
from chalicelib.runs.work import Work
from chalicelib.tools.long_results import READ_RESULT
from chalicelib.tools.windows import MAX_LENGTH

PROGRAMS = ("agent", "assistant")


class NotReplayable(Conflict):
    code = "not_replayable"


class Note(Shape):
    text: str
    tools: list[str]

    @property
    def extra(self) -> AgentExtra:
        return AgentExtra(self.text, tuple(self.tools))


class Recording(Shape):
    format: Literal["skerry.recording/v1"]
    run: Run
    brief: Brief
    thread_variables: JsonObject | None = None
    thread_tool_overrides: dict[str, bool] | None = None
    history: list[Entry] = Field(min_length=1, description="The thread up to the run's own message.")
    notes: list[Note] = Field(description="What skills, knowledge bases and attachments add to the prompt.")
    colleagues: list[Agent] = Field(description="The names of the agents that `sub_agent` could ask.")
    steps: dict[str, JsonObject]
    long_results: dict[str, str] = Field(description="By call id, for an assistant, which finds its sources in them.")


def check_replayable(run: Run, brief: Brief) -> None:
    if run.status in ("running", "cancelled"):
        raise NotReplayable(f"The run is {run.status}. Only one that came to its own ending can be replayed.")
    if brief.program not in PROGRAMS:
        raise NotReplayable(f"A {brief.program} cannot be replayed. Each agent's run in it has a recording of its own.")


async def record(runtime: Runtime, scope: Scope, run_id: str) -> Recording:
    run = await get_run(scope, run_id)
    journal, brief = await Journal.open(scope.platform, run_id), await find_brief(scope.table, run_id)
    thread = await THREADS.find(scope, run.thread_id)
    if not (journal and brief and thread):
        raise NotFound("The run's thread has been erased.")
    check_replayable(run, brief)
    journal.close()
    work = Work(runtime, journal, brief, thread, {})
    items = walk(scope.table, run_partition(run_id), prefix=STEP_PREFIX)
    steps = {item.key.sort.removeprefix(STEP_PREFIX): from_json(item.value) async for item in items}
    extras = [extra for note in runtime.prompt_notes if (extra := await note(work))]
    delegates = any("sub_agent" in step.get("asked", {}).get("tools", ()) for step in steps.values())
    return Recording(
        format="skerry.recording/v1",
        run=run.as_shape(Run),
        # A callback's URL may hold a token, and a visitor's id opens their conversations.
        brief=brief.model_copy(update={"callback_url": None, "visitor_id": brief.visitor_id and "visitor"}),
        thread_variables=thread.thread_variables,
        thread_tool_overrides=thread.thread_tool_overrides,
        history=await _history(work),
        notes=[Note(text=extra.note, tools=list(extra.tools)) for extra in extras],
        colleagues=[Agent(id=one.id, branding=one.branding) for one in await AGENTS.all(scope)] if delegates else [],
        steps=steps,
        long_results=await _long_results(work, steps) if brief.program == "assistant" else {},
    )


async def _long_results(work: Work, steps: dict[str, JsonObject]) -> dict[str, str]:
    texts = {}
    for step in steps.values():
        if isinstance(result := step.get("result"), dict) and (call_id := result.get("resultId")):
            with suppress(SkerryError):  # a tool's own result may have a field of that name
                read: Any = await READ_RESULT.run(work.tool_context, {"resultId": call_id, "length": MAX_LENGTH})
                texts[str(call_id)] = read["content"]
    return texts


async def _history(work: Work) -> list[Entry]:
    """Attachments are put in as the model got them, since a replay has no files to read."""
    entries = await opening_entries(work.scope.table, work.run.thread_id, work.run.turn)
    if not any(entry.attachments for entry in entries):
        return entries
    model = work.run.model or await work.runtime.models.default_model()
    messages = await history_for(work, model)
    return [Entry(run_id=entry.run_id, message=message) for entry, message in zip(entries, messages, strict=True)]
