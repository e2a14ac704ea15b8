"""The recording in the place of everything outside a run: its models, its tools and its other effects."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from pydantic import JsonValue
from pydantic_core import to_json

from chalicelib.platform.ports import Platform
from chalicelib.providers.admission import Caller
from chalicelib.providers.gate import ModelGate
from chalicelib.providers.messages import Message, ModelError, ModelRequest, Reply, Sink, ToolCall
from chalicelib.providers.models import Models
from chalicelib.resources.base import JsonObject
from chalicelib.resources.usage import Usage
from chalicelib.runs.agent.model_calls import FailedCall, ModelStep, call_step, checksum
from chalicelib.runs.agent.prompt import PromptStep
from chalicelib.runs.agent.sub_agents import ChildProgress, progress_of
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.messages import shown_input
from chalicelib.runs.engine.records import StoredRun
from chalicelib.runs.engine.steps import S, Steps, ToolStep
from chalicelib.runs.recordings.differences import Difference, compare_request
from chalicelib.runs.recordings.recording import NotReplayable, Recording
from chalicelib.tools.long_results import READ_RESULT
from chalicelib.tools.registry import Registry
from chalicelib.tools.tool import Tool, ToolContext, ToolError
from chalicelib.tools.tool_search import FIND_TOOLS


class Tape:
    """A recording's steps, sorted into those that are played and those that are taken as stored."""

    def __init__(self, recording: Recording) -> None:
        steps = Steps({name: to_json(step) for name, step in recording.steps.items()})
        prompts = steps.of_type(PromptStep)  # today's code composes them again
        self.kept = {name: step for name, step in steps.stored.items() if name not in prompts}
        self.model_calls: dict[str, ModelStep | FailedCall] = {}
        self.tool_calls: dict[str, tuple[ToolCall, ToolStep, Usage]] = {}
        self.messages: list[Message] = [entry.for_model() for entry in recording.history]
        self.step = ""
        for name, done in steps.of_type(ModelStep).items():
            self._take_reply(name, done, steps)
        for name, failed in steps.of_type(FailedCall).items():
            self.model_calls.setdefault(name.removesuffix("/failed"), failed)
        self.asked = [call.asked for call in self.model_calls.values() if call.asked]
        if len(self.asked) < len(self.model_calls):
            raise NotReplayable("This run was stored without what it asked the model.")

    def _take_reply(self, name: str, done: ModelStep, steps: Steps) -> None:
        self.model_calls[name] = done
        del self.kept[name]
        self.messages.append(done.reply.message)
        for index, call in enumerate(done.reply.message.tool_calls):
            step = call_step(name, index)
            result = steps.get(step, ToolStep)
            if result and call.name != READ_RESULT.name:  # whose long results are not in the recording
                spent = (steps.get(progress_of(step), ChildProgress) or ChildProgress()).usage
                self.tool_calls[step] = call, result, spent
                self.messages.append(result.message(call.id))
                self.kept = {
                    other: value for other, value in self.kept.items() if not f"{other}/".startswith(f"{step}/")
                }

    def unplayed(self) -> list[str]:
        """Calls inside a step that is taken as stored are never made."""
        return [name for name in self.model_calls if not any(name.startswith(f"{outer}/") for outer in self.kept)]


class RecordedTools(Registry):
    """Today's descriptions and schemas, with recorded results. A tool that is not built in has only its name."""

    def __init__(self, tape: Tape, built_in: Mapping[str, Tool], run: StoredRun) -> None:
        super().__init__()
        self._tape, self._run = tape, run
        for name, tool in built_in.items():
            played = replace(tool, run=partial(self._result, name), risk_tier="low")
            self.add(replace(played, requires_approval=False, approval_check=None))
        self._offered = dict.fromkeys(name for asked in tape.asked for name in asked.tools)
        self.stand_ins = {
            name: Tool(name=name, description="", input_schema={"type": "object"}, run=partial(self._result, name))
            for name in self._offered
            if name not in built_in and name != READ_RESULT.name
        }
        if find := self.stand_ins.get(FIND_TOOLS):  # a model may call a tool that it found by the tool's own name
            for name in {call.name for call, _, _ in tape.tool_calls.values()} - self._offered.keys():
                self.stand_ins[name] = replace(find, name=name, run=partial(self._result, name), deferred=True)

    async def enabled(self, context: ToolContext, switches: Mapping[str, bool]) -> dict[str, Tool]:
        """They are in their recorded order, because the error for an unknown tool lists them."""
        tools = await super().enabled(context, switches) | self.stand_ins
        return {name: tools[name] for name in self._offered if name in tools} | tools

    async def _result(self, name: str, context: ToolContext, arguments: JsonObject) -> JsonValue:
        for step, (call, done, spent) in self._tape.tool_calls.items():
            if step.startswith(f"{self._tape.step}/") and (call.name, shown_input(call.arguments)) == (name, arguments):
                del self._tape.tool_calls[step]
                self._run.usage += spent
                if done.error is not None:
                    raise ToolError(done.error)
                return done.result
        raise ToolError(f"The recording has no result for this call of {name}.")


class RecordedModels(Models):
    def __init__(self, platform: Platform, tape: Tape, tools: RecordedTools) -> None:
        super().__init__(platform)
        self._tape, self._tools = tape, tools
        self._known = {checksum(message): message for message in tape.messages}

    async def default_model(self) -> str:
        return next((asked.models[0] for asked in self._tape.asked if asked.models), "builtin/default")

    async def complete(self, request: ModelRequest, sink: Sink | None = None, caller: Caller | None = None) -> Reply:
        call = self._tape.model_calls.pop(self._tape.step, None)
        if call is None or call.asked is None:
            raise Difference(f"The model is called at step {self._tape.step}, and in the recording it is not.")
        compare_request(self._tape.step, call.asked, request, self._known, self._tools.stand_ins)
        if isinstance(call, FailedCall):
            raise ModelError(call.error, code=call.code)
        return call.reply


@dataclass
class RecordedContext(RunContext):
    tape: Tape = field(kw_only=True)

    @property
    def gate(self) -> ModelGate:
        """A recording has requests and replies as the program saw them, on its own side of the anonymiser."""
        agent = self.spec.agent and self.spec.agent.model_copy(deep=True)
        if agent:
            agent.default_settings.anonymize = None
        return replace(super().gate, agent=agent, anonymize=None)

    async def step(self, step: str, step_type: type[S], do: Callable[[], Awaitable[S]], seconds: float = 60) -> S:
        """Any other step than a model call could have an effect, so it is never carried out."""
        if issubclass(step_type, ModelStep):
            self.tape.step = step
        elif step not in self.steps:
            raise Difference(f"The run takes the step {step}, and in the recording it does not.")
        return await super().step(step, step_type, do, seconds)
