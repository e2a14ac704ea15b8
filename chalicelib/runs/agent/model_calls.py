"""A model call as a durable step."""

from collections.abc import Awaitable, Callable

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.table import Put
from chalicelib.providers.messages import ModelRequest, Reply, Sink
from chalicelib.resources.base import CamelModel, Time, now
from chalicelib.resources.spending import Spend
from chalicelib.runs.agent.digest import Asked, FailedCall
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.journal import STEP_PREFIX
from chalicelib.runs.engine.messages import Entry
from chalicelib.runs.engine.records import OpenCall, run_key

SECONDS_FOR_A_CALL = 300

Complete = Callable[[ModelRequest, Sink | None], Awaitable[Reply]]


class ModelStep(CamelModel):
    started_at: Time
    finished_at: Time
    reply: Reply
    asked: Asked | None = None


def call_step(model_step: str, index: int) -> str:
    return f"{model_step}/call/{index:03d}"


async def ask_model(
    context: RunContext,
    step: str,
    request: Callable[[], ModelRequest],
    *,
    aloud: bool = True,
    complete: Complete | None = None,
) -> Reply:
    """A reply that is `aloud` is streamed, and enters the thread with its tool calls open."""

    async def call() -> ModelStep:
        started_at, sent, run = now(), request(), context.run
        try:
            reply = await (complete or context.runtime.models.complete)(sent, context.journal.stream if aloud else None)
        except SkerryError as error:  # kept for the recording, under a name that no later attempt takes for a result
            failed = FailedCall(asked=Asked.of(sent), code=error.code, error=str(error))
            context.journal.staged.add(Put(run_key(run.run_id, f"{STEP_PREFIX}{step}/failed"), failed.encode()))
            raise
        run.usage += reply.usage
        spend = Spend(agent_id=run.agent_id, trigger_id=run.trigger_id, model=reply.model, usage=reply.usage)
        context.journal.staged.add(spend.put(context.scope))
        if aloud:
            run.model = reply.model
            context.journal.append(Entry(run_id=run.run_id, message=reply.message))
            run.open_calls += [
                OpenCall(step=call_step(step, index), id=asked.id, name=asked.name)
                for index, asked in enumerate(reply.message.tool_calls)
            ]
        return ModelStep(started_at=started_at, finished_at=now(), reply=reply, asked=Asked.of(sent))

    return (await context.step(step, ModelStep, call, SECONDS_FOR_A_CALL)).reply
