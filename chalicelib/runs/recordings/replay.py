"""Runs a recording's program again, on an empty store."""

from dataclasses import replace
from functools import partial

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.table import Put
from chalicelib.providers.gate import ModelGate
from chalicelib.resources.agents import AGENTS, Agent
from chalicelib.resources.base import JsonObject
from chalicelib.resources.scope import Scope
from chalicelib.resources.server_settings import DEFAULT_PROFILE_ID
from chalicelib.runs.engine.context import Failed, Finished, Outcome, RunContext
from chalicelib.runs.engine.journal import Journal
from chalicelib.runs.engine.messages import message_key
from chalicelib.runs.engine.start import Submission, new_thread, stage_run
from chalicelib.runs.engine.steps import Steps
from chalicelib.runs.recordings.differences import Difference, differ
from chalicelib.runs.recordings.recording import RecordedNote, Recording, check_replayable
from chalicelib.runs.recordings.stand_ins import RecordedContext, RecordedModels, RecordedTools, Tape
from chalicelib.runs.runtime import PromptNote, Runtime
from chalicelib.tools.long_results import shortened
from chalicelib.tools.tool import ToolContext


async def replay(runtime: Runtime, recording: Recording) -> None:
    """Raises the first `Difference`. Nothing must deliver this runtime's queue."""
    check_replayable(recording.run, recording.spec)
    context = await _set_up(runtime, recording)
    try:
        outcome = await runtime.programs[recording.spec.program](context)
    except SkerryError as error:
        outcome = Failed(error.code, str(error))
    finally:
        context.journal.close()
    was = recording.run
    recorded: JsonObject = {"status": was.status, "errorCode": was.error_code, "content": was.content}
    now = _ending(outcome)
    if (recorded, was.output) != (now, context.run.output):
        raise differ(
            "The run ends differently.", recorded | {"output": was.output}, now | {"output": context.run.output}
        )
    if missed := context.tape.unplayed():
        raise Difference(f"The recording calls the model at step {missed[0]}, and the run no longer does.")


def _ending(outcome: Outcome) -> JsonObject:
    match outcome:
        case Finished():
            return {"status": "completed", "errorCode": None, "content": outcome.content}
        case Failed():
            return {"status": "error", "errorCode": outcome.code, "content": outcome.content}
        case _:
            return {"status": "running"}


async def _set_up(runtime: Runtime, recording: Recording) -> RecordedContext:
    scope, tape = Scope(runtime.platform, DEFAULT_PROFILE_ID, recording.spec.principal), Tape(recording)
    given = recording.spec.input.model_copy(update={"attachments": None})
    # A client's tools are played as any others that are not built in.
    spec = recording.spec.model_copy(update={"input": given, "parent_run_id": None, "client_tools": None})
    thread, batch = new_thread(scope, spec), scope.batch()
    thread.thread_variables, thread.thread_tool_overrides = recording.thread_variables, recording.thread_tool_overrides
    thread.turns = 1
    run_id = stage_run(batch, scope, Submission(spec, thread)).run_id
    await batch.commit()
    *earlier, own = recording.history
    for place, entry in enumerate(earlier):
        given_as_is = entry.model_copy(update={"run_id": ""})  # the history has its notes, and must get no more
        await scope.table.transact(Put(message_key(thread.id, 0, place), given_as_is.encode()))
    for call_id, text in recording.long_results.items():
        await scope.table.transact(*shortened(thread.id, call_id, text)[1])
    for colleague in recording.colleagues:
        if not await AGENTS.find(scope, colleague.id):
            await AGENTS.create(scope, Agent(id=colleague.id, branding=colleague.branding))
    journal = await Journal.open(runtime.platform, run_id)
    assert journal
    journal.append(own)
    await journal.commit()

    every_tool = await runtime.tools.all(ToolContext(scope, ModelGate(runtime.models, scope)))
    tools = RecordedTools(
        tape, {one.name: one for one in every_tool if runtime.tools.has_built_in(one.name)}, journal.run
    )
    models = RecordedModels(runtime.platform, tape, tools)
    notes = [partial(_recorded_note, note) for note in recording.notes]
    recorded = replace(runtime, models=models, tools=tools, prompt_notes=[*notes])
    return RecordedContext(recorded, journal, spec, thread, Steps(tape.kept), tape=tape)


async def _recorded_note(recorded: RecordedNote, context: RunContext) -> PromptNote:
    return recorded.note
