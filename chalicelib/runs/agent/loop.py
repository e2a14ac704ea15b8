"""The agent program: ask the model, run the tools that it calls, and go round until it answers."""

from dataclasses import replace
from functools import partial

from chalicelib.providers.messages import Message, Reply
from chalicelib.resources.agents import AgentSettings
from chalicelib.runs.agent.model_calls import ask_model
from chalicelib.runs.agent.output import Output
from chalicelib.runs.agent.prompt import prepare
from chalicelib.runs.agent.tool_calls import run_calls, specs_for
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.outcomes import Failed, Finished, Outcome, Waiting

DEFAULT_MAX_STEPS = 25


async def run_agent(context: RunContext) -> Outcome:
    settings = context.spec.agent.default_settings if context.spec.agent else AgentSettings()
    request, tools = await prepare(context, settings)
    output = None if request.output_schema is None else Output(context, request.output_schema)
    messages, max_steps = list(request.messages), settings.max_steps or DEFAULT_MAX_STEPS

    for number in range(max_steps):
        step, first_seq = f"model/{number:04d}", context.run.seq + 1
        # Servers that enforce a schema by grammar can do so only with no tools, so a repair is offered none.
        offered = [] if output and output.repairs else specs_for(tools, messages)
        reply = await ask_model(context, step, partial(replace, request, messages=messages, tools=offered))
        answers: list[Message] | Waiting = []
        if not reply.message.tool_calls:
            ending = conclude(reply)
            verdict = await output.judge(ending.content) if output and isinstance(ending, Finished) else ending
            if not isinstance(verdict, Message):
                return verdict
            if step not in context.steps:
                context.journal.emit("STEP_RESTARTED", discardFromSeq=first_seq)
            answers = [verdict]
        if (limit := settings.max_total_tokens) and context.run.usage.total_tokens >= limit:
            return Failed("max_total_tokens", f"The run stopped at its limit of {limit} tokens (maxTotalTokens).")
        if reply.message.tool_calls and number + 1 < max_steps:  # no model would read the last step's results
            answers = await run_calls(context, step, reply.message.tool_calls, tools)
        if isinstance(answers, Waiting):
            return answers
        messages = [*messages, reply.message, *answers]
    return Failed("max_steps", f"The run stopped at its limit of {max_steps} model calls (maxSteps) with no answer.")


def conclude(reply: Reply) -> Finished | Failed:
    text = reply.message.text
    match reply.stop:
        case "length":
            return Failed("max_output_tokens", f"The answer was cut off at the output limit of {reply.model}.", text)
        case "refusal":
            return Failed("model_refusal", f"{reply.model} declined to answer. Reword the request.", text)
        case "end":
            return Finished(text)
