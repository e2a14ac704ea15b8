"""A recording, put together from what a run stores anyway."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic_core import from_json

from chalicelib.platform import format_2
from chalicelib.platform.errors import Conflict, SkerryError
from chalicelib.resources.agents import AGENTS, Agent
from chalicelib.resources.base import CamelModel, JsonObject
from chalicelib.resources.principal import Principal
from chalicelib.resources.scope import Scope
from chalicelib.runs.agent.attachments import with_attachments
from chalicelib.runs.agent.model_calls import FailedCall, ModelStep
from chalicelib.runs.agent.prompt import PromptStep, known_history, plugged_in_notes
from chalicelib.runs.engine.context import RunContext, read_only_context
from chalicelib.runs.engine.messages import StoredMessage
from chalicelib.runs.engine.records import Run, RunSpec
from chalicelib.runs.engine.steps import Steps, ToolStep
from chalicelib.runs.runtime import PromptNote, Runtime
from chalicelib.tools.long_results import READ_RESULT
from chalicelib.tools.windows import MAX_LENGTH

PROGRAMS = ("agent", "assistant")
SOME_VISITOR = Principal(kind="visitor", id="visitor")
"""A visitor's own id opens their conversations, so a recording has this in its place."""


class NotReplayable(Conflict):
    code = "not_replayable"


class RecordedNote(CamelModel):
    text: str
    tools: list[str]

    @property
    def note(self) -> PromptNote:
        return PromptNote(self.text, tuple(self.tools))


def _with_principal(spec: object) -> object:
    return format_2.with_principal(spec) if isinstance(spec, dict) else spec


def _with_kinds(steps: dict[str, JsonObject]) -> dict[str, JsonObject]:
    return {name: format_2.with_kind(name, step) for name, step in steps.items()}


class RecordedSpec(RunSpec):
    visitor_id: str | None = Field(None, description="Set when the principal is a visitor.")


class RecordedMessage(StoredMessage):
    run_id: str
    by_visitor: bool | None = Field(None, description="Set when the author is a visitor.")

    @model_validator(mode="after")
    def _with_author(self) -> Self:
        self.author = self.author or (SOME_VISITOR if self.by_visitor else None)
        return self


class Recording(CamelModel):
    """One that was made from stored format 1 has no principal, authors or kinds of step. Reading it adds them."""

    format: Literal["skerry.recording/v1"]
    run: Run
    spec: Annotated[RecordedSpec, BeforeValidator(_with_principal)] = Field(alias="brief")
    thread_variables: JsonObject | None = None
    thread_tool_overrides: dict[str, bool] | None = None
    history: list[RecordedMessage] = Field(min_length=1, description="The thread up to the run's own message.")
    notes: list[RecordedNote] = Field(description="What skills, knowledge bases and attachments add to the prompt.")
    colleagues: list[Agent] = Field(description="The names of the agents that `sub_agent` could ask.")
    steps: Annotated[dict[str, JsonObject], AfterValidator(_with_kinds)]
    long_results: dict[str, str] = Field(description="By call id, for an assistant, which finds its sources in them.")


def check_replayable(run: Run, spec: RunSpec) -> None:
    if run.status in ("running", "cancelled"):
        raise NotReplayable(f"The run is {run.status}. Only one that came to its own ending can be replayed.")
    if spec.program not in PROGRAMS:
        raise NotReplayable(f"A {spec.program} cannot be replayed. Each agent's run in it has a recording of its own.")


async def record(runtime: Runtime, scope: Scope, run_id: str) -> Recording:
    context = await read_only_context(runtime, scope, run_id)
    run, spec, thread, stored = context.run, context.spec, context.thread, context.steps
    check_replayable(run, spec)
    calls: list[ModelStep | FailedCall] = [*stored.of_type(ModelStep).values(), *stored.of_type(FailedCall).values()]
    delegates = any(call.asked and "sub_agent" in call.asked.tools for call in calls)
    principal = _anonymous(spec.principal)
    hidden = {
        "principal": principal,
        "visitor_id": principal.visitor_id,
        "metadata": None,
        "callback_url": None,
    }  # a URL may hold a token
    return Recording(
        format="skerry.recording/v1",
        run=run.narrow_to(Run).model_copy(update={"user_id": None, "group_id": None, "metadata": None}),
        spec=RecordedSpec(**dict(spec) | hidden),
        thread_variables=thread.thread_variables,
        thread_tool_overrides=thread.thread_tool_overrides,
        history=await _history(context),
        notes=[RecordedNote(text=note.text, tools=list(note.tools)) for note in await plugged_in_notes(context)],
        colleagues=[Agent(id=one.id, branding=one.branding) for one in await AGENTS.all(scope)] if delegates else [],
        steps={name: from_json(step) for name, step in stored.stored.items()},
        long_results=await _long_results(context, stored) if spec.program == "assistant" else {},
    )


async def _long_results(context: RunContext, steps: Steps) -> dict[str, str]:
    texts = {}
    for step in steps.of_type(ToolStep).values():
        if isinstance(result := step.result, dict) and (call_id := result.get("resultId")):
            with suppress(SkerryError):  # a tool's own result may have a field of that name
                read: Any = await READ_RESULT.run(context.tool_context, {"resultId": call_id, "length": MAX_LENGTH})
                texts[str(call_id)] = read["content"]
    return texts


def _anonymous(principal: Principal) -> Principal:
    if principal.visitor_id:
        return SOME_VISITOR
    return principal.model_copy(update={"user_id": principal.user_id and "user", "group_id": None})


async def _history(context: RunContext) -> list[RecordedMessage]:
    """Attachments are put in as the model got them, since a replay has no files to read."""
    prompt = context.steps.get("prompt", PromptStep)
    history = await known_history(context, StoredMessage, prompt.models[0] if prompt else None)
    if any(each.attachments for each in history):
        model = context.run.model or await context.runtime.models.default_model()
        for each, message in zip(history, await with_attachments(context, history, model), strict=True):
            each.message, each.page_context, each.attachments = message, None, None
    return [
        RecordedMessage(
            **dict(each) | {"run_id": each.run_id or "", "author": each.author and _anonymous(each.author)},
            by_visitor=each.is_visitors or None,
        )
        for each in history
    ]
