"""A recording, put together from what a run stores anyway."""

from contextlib import suppress
from typing import Any, Literal

from pydantic import Field
from pydantic_core import from_json

from chalicelib.platform.errors import Conflict, NotFound, SkerryError
from chalicelib.platform.table import walk
from chalicelib.resources.agents import AGENTS, Agent
from chalicelib.resources.base import CamelModel, JsonObject
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS
from chalicelib.runs.agent.attachments import history_for
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.journal import STEP_PREFIX, Journal
from chalicelib.runs.engine.messages import Entry, opening_entries
from chalicelib.runs.engine.records import Run, RunSpec, find_spec, run_partition
from chalicelib.runs.runtime import AgentExtra, Runtime
from chalicelib.tools.long_results import READ_RESULT
from chalicelib.tools.windows import MAX_LENGTH

PROGRAMS = ("agent", "assistant")


class NotReplayable(Conflict):
    code = "not_replayable"


class Note(CamelModel):
    text: str
    tools: list[str]

    @property
    def extra(self) -> AgentExtra:
        return AgentExtra(self.text, tuple(self.tools))


class Recording(CamelModel):
    format: Literal["skerry.recording/v1"]
    run: Run
    spec: RunSpec = Field(alias="brief")
    thread_variables: JsonObject | None = None
    thread_tool_overrides: dict[str, bool] | None = None
    history: list[Entry] = Field(min_length=1, description="The thread up to the run's own message.")
    notes: list[Note] = Field(description="What skills, knowledge bases and attachments add to the prompt.")
    colleagues: list[Agent] = Field(description="The names of the agents that `sub_agent` could ask.")
    steps: dict[str, JsonObject]
    long_results: dict[str, str] = Field(description="By call id, for an assistant, which finds its sources in them.")


def check_replayable(run: Run, spec: RunSpec) -> None:
    if run.status in ("running", "cancelled"):
        raise NotReplayable(f"The run is {run.status}. Only one that came to its own ending can be replayed.")
    if spec.program not in PROGRAMS:
        raise NotReplayable(f"A {spec.program} cannot be replayed. Each agent's run in it has a recording of its own.")


async def record(runtime: Runtime, scope: Scope, run_id: str) -> Recording:
    run = await get_run(scope, run_id)
    journal, spec = await Journal.open(scope.platform, run_id), await find_spec(scope.table, run_id)
    thread = await THREADS.find(scope, run.thread_id)
    if not (journal and spec and thread):
        raise NotFound("The run's thread has been erased.")
    check_replayable(run, spec)
    journal.close()
    context = RunContext(runtime, journal, spec, thread, {})
    items = walk(scope.table, run_partition(run_id), prefix=STEP_PREFIX)
    steps = {item.key.sort.removeprefix(STEP_PREFIX): from_json(item.value) async for item in items}
    extras = [extra for note in runtime.prompt_notes if (extra := await note(context))]
    delegates = any("sub_agent" in step.get("asked", {}).get("tools", ()) for step in steps.values())
    return Recording(
        format="skerry.recording/v1",
        run=run.narrow_to(Run),
        # A callback's URL may hold a token, and a visitor's id opens their conversations.
        spec=spec.model_copy(update={"callback_url": None, "visitor_id": spec.visitor_id and "visitor"}),
        thread_variables=thread.thread_variables,
        thread_tool_overrides=thread.thread_tool_overrides,
        history=await _history(context),
        notes=[Note(text=extra.note, tools=list(extra.tools)) for extra in extras],
        colleagues=[Agent(id=one.id, branding=one.branding) for one in await AGENTS.all(scope)] if delegates else [],
        steps=steps,
        long_results=await _long_results(context, steps) if spec.program == "assistant" else {},
    )


async def _long_results(context: RunContext, steps: dict[str, JsonObject]) -> dict[str, str]:
    texts = {}
    for step in steps.values():
        if isinstance(result := step.get("result"), dict) and (call_id := result.get("resultId")):
            with suppress(SkerryError):  # a tool's own result may have a field of that name
                read: Any = await READ_RESULT.run(context.tool_context, {"resultId": call_id, "length": MAX_LENGTH})
                texts[str(call_id)] = read["content"]
    return texts


async def _history(context: RunContext) -> list[Entry]:
    """Attachments are put in as the model got them, since a replay has no files to read."""
    entries = await opening_entries(context.scope.table, context.run.thread_id, context.run.turn)
    if not any(entry.attachments for entry in entries):
        return entries
    model = context.run.model or await context.runtime.models.default_model()
    messages = await history_for(context, model)
    return [Entry(run_id=entry.run_id, message=message) for entry, message in zip(entries, messages, strict=True)]
