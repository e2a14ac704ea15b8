"""A model call as a durable step."""

from collections.abc import Awaitable, Callable

from chalicelib.providers.messages import ModelRequest, Reply, Sink
from chalicelib.resources.shape import Shape, Time, now
from chalicelib.resources.spending import Spend
from chalicelib.runs.records import OpenCall
from chalicelib.runs.transcript import Entry
from chalicelib.runs.work import Work

SECONDS_FOR_A_CALL = 300

Complete = Callable[[ModelRequest, Sink | None], Awaitable[Reply]]


class ModelStep(Shape):
    started_at: Time
    finished_at: Time
    reply: Reply


def call_step(model_step: str, index: int) -> str:
    return f"{model_step}/call/{index:03d}"


async def ask_model(
    work: Work, step: str, request: Callable[[], ModelRequest], *, aloud: bool = True, complete: Complete | None = None
) -> Reply:
    """A reply that is `aloud` is streamed, and enters the thread with its tool calls open."""

    async def call() -> ModelStep:
        started_at = now()
        reply = await (complete or work.runtime.models.complete)(request(), work.journal.stream if aloud else None)
        run = work.run
        run.usage += reply.usage
        spend = Spend(agent_id=run.agent_id, trigger_id=run.trigger_id, model=reply.model, usage=reply.usage)
        work.journal.staged.add(spend.put(work.scope))
        if aloud:
            run.model = reply.model
            work.journal.append(Entry(run_id=run.run_id, message=reply.message))
            run.open_calls += [
                OpenCall(step=call_step(step, index), id=asked.id, name=asked.name)
                for index, asked in enumerate(reply.message.tool_calls)
            ]
        return ModelStep(started_at=started_at, finished_at=now(), reply=reply)

    return (await work.step(step, ModelStep, call, SECONDS_FOR_A_CALL)).reply
