"""A model call as a durable step."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal
from zlib import crc32

from pydantic_core import to_json

from chalicelib.platform.errors import SkerryError
from chalicelib.providers.admission import Caller
from chalicelib.providers.gate import ModelGate
from chalicelib.providers.messages import Message, ModelRequest, Reply, Sink
from chalicelib.providers.truncation import Outgrown
from chalicelib.resources.base import CamelModel, JsonObject, Time, now
from chalicelib.runs.agent.guardrails import Guardrail
from chalicelib.runs.agent.sub_agents import family_allowances
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.records import OpenCall
from chalicelib.runs.engine.steps import Step

SECONDS_FOR_A_CALL = 300
DIGESTED_APART = 24
"""So many lines of the system prompt, and so many of the latest messages, get a checksum each. The rest share one."""
DIGESTED_OPTIONS = ("temperature", "reasoning", "max_output_tokens")


class RequestDigest(CamelModel):
    """A request as checksums, which cost a step a few hundred bytes and show a replay where the request changed."""

    models: list[str]
    options: JsonObject
    system: list[int]
    tools: dict[str, int]
    messages: list[int]

    @classmethod
    def of(cls, request: ModelRequest) -> "RequestDigest":
        options = {name: value for name in DIGESTED_OPTIONS if (value := getattr(request, name)) is not None}
        schema = {} if request.output_schema is None else {"output_schema": checksum(request.output_schema)}
        return cls(
            models=list(request.models),
            options=options | schema,
            system=[checksum(line) for line in system_pieces(request)],
            tools={tool.name: checksum(tool) for tool in request.tools},
            messages=[checksum(piece) for piece in message_pieces(request)],
        )


class ModelStep(Step):
    kind: Literal["model"] = "model"
    started_at: Time
    finished_at: Time
    reply: Reply
    asked: RequestDigest | None = None


class FailedCall(Step):
    """It is kept for the recording, under a name that no later attempt takes for a result."""

    kind: Literal["failed_call"] = "failed_call"
    asked: RequestDigest
    code: str
    error: str
    started_at: Time | None = None
    finished_at: Time | None = None


class Addition(Step):
    """What a request held that is neither in the thread nor in another step. `sent_requests.py` puts them together."""

    kind: Literal["addition"] = "addition"
    system: str = ""
    messages: list[Message]


def addition_of(model_step: str) -> str:
    return f"{model_step}/addition"


def keep_addition(context: RunContext, model_step: str, system: str | None, messages: Sequence[Message]) -> None:
    if (system or messages) and addition_of(model_step) not in context.steps:
        context.journal.keep(addition_of(model_step), Addition(system=system or "", messages=list(messages)))


def call_step(model_step: str, index: int) -> str:
    return f"{model_step}/call/{index:03d}"


async def ask_model(context: RunContext, step: str, request: Callable[[], ModelRequest], guardrail: Guardrail) -> Reply:
    """Asks aloud: the reply is streamed through the guardrail, and enters the thread with its tool calls open."""

    async def call() -> ModelStep:
        run, sent = context.run, request()
        done = await _call(context, step, sent, guardrail.watch(context.journal.stream))
        fitting = done.reply.message.fitting
        done.reply = guardrail.amend(sent, done.reply)
        done.reply.message.fitting = fitting
        run.model = done.reply.model
        context.journal.append_reply(done.reply.message)
        calls = enumerate(done.reply.message.tool_calls)
        context.journal.open_calls([OpenCall(step=call_step(step, at), id=one.id, name=one.name) for at, one in calls])
        return done

    return (await context.step(step, ModelStep, call, SECONDS_FOR_A_CALL)).reply


async def consult_model(context: RunContext, step: str, request: ModelRequest) -> Reply:
    """Asks in private: the reply is for the program alone."""
    keep_addition(context, step, request.system, request.messages)
    return (await context.step(step, ModelStep, lambda: _call(context, step, request, None), SECONDS_FOR_A_CALL)).reply


def gate_of(context: RunContext) -> ModelGate:
    run, spec = context.run, context.spec
    caller = Caller(
        id=run.run_id,
        run_id=run.run_id,
        profile_id=run.profile_id,
        since=run.created_at.timestamp(),
        interactive=spec.interactive,
    )
    return replace(context.gate, run=caller, allowances=family_allowances(spec))


async def _call(context: RunContext, step: str, request: ModelRequest, sink: Sink | None) -> ModelStep:
    journal, started_at = context.journal, now()
    gate = gate_of(context)
    request = gate.bounded(request)
    try:
        reply = await gate.complete(request, sink, stage=lambda spend: journal.staged.add(spend))
    except Outgrown:  # no failure: the call is made again after a summary
        raise
    except SkerryError as error:
        asked = RequestDigest.of(request)
        failed = FailedCall(asked=asked, code=error.code, error=str(error), started_at=started_at, finished_at=now())
        journal.keep(f"{step}/failed", failed)
        raise
    context.run.usage += reply.usage
    context.run.model_calls += 1
    return ModelStep(started_at=started_at, finished_at=now(), reply=reply, asked=RequestDigest.of(request))


def checksum(value: object) -> int:
    return crc32(to_json(value, exclude_none=True, bytes_mode="base64"))


def system_pieces(request: ModelRequest) -> list[str]:
    return request.system.split("\n", DIGESTED_APART)


def message_pieces(request: ModelRequest) -> list[Message | Sequence[Message]]:
    earlier = request.messages[:-DIGESTED_APART]
    return [*([earlier] if earlier else []), *request.messages[-DIGESTED_APART:]]
