"""The agent program: ask the model, run the tools that it calls, and go round until it answers."""

from dataclasses import replace
from functools import partial

from chalicelib.providers.messages import ModelRequest, Reply
from chalicelib.resources.agents import AgentSettings
from chalicelib.resources.templates import fill
from chalicelib.runs.model_step import ask_model
from chalicelib.runs.outcomes import Failed, Finished, Outcome
from chalicelib.runs.tool_step import run_calls
from chalicelib.runs.transcript import opening_entries
from chalicelib.runs.work import Work

DEFAULT_MAX_STEPS = 25


async def run_agent(work: Work) -> Outcome:
    settings = work.brief.agent.default_settings if work.brief.agent else AgentSettings()
    switches = settings.enabled_tools | (work.thread.thread_tool_overrides or {})
    tools = await work.runtime.tools.enabled(work.tool_context, switches)
    request = replace(await opening_request(work, settings), tools=[tool.spec for tool in tools.values()])
    messages = list(request.messages)
    max_steps, spent = settings.max_steps or DEFAULT_MAX_STEPS, 0

    for number in range(max_steps):
        step = f"model/{number:04d}"
        reply = await ask_model(work, step, partial(replace, request, messages=messages))
        if not reply.message.tool_calls:
            return conclude(reply)
        spent += reply.usage.total_tokens
        if settings.max_total_tokens and spent >= settings.max_total_tokens:
            limit = settings.max_total_tokens
            return Failed("max_total_tokens", f"The run stopped at its limit of {limit} tokens (maxTotalTokens).")
        if number + 1 < max_steps:  # no model would read the results of the last step's calls
            messages = [*messages, reply.message, *await run_calls(work, step, reply.message.tool_calls, tools)]
    return Failed("max_steps", f"The run stopped at its limit of {max_steps} model calls (maxSteps) with no answer.")


async def opening_request(work: Work, settings: AgentSettings) -> ModelRequest:
    variables = (settings.variables or {}) | (work.thread.thread_variables or {}) | (work.brief.input.variables or {})
    model = work.brief.model or settings.model or await work.runtime.models.default_model()
    entries = await opening_entries(work.scope.table, work.run.thread_id, work.run.turn)
    return ModelRequest(
        models=[model, *(settings.fallback_models or [])],
        system=fill(settings.system_prompt, variables),
        messages=[entry.for_model() for entry in entries],
        temperature=settings.temperature,
        reasoning=settings.reasoning,
    )


def conclude(reply: Reply) -> Finished | Failed:
    text = reply.message.text
    match reply.stop:
        case "length":
            return Failed("max_output_tokens", f"The answer was cut off at the output limit of {reply.model}.", text)
        case "refusal":
            return Failed("model_refusal", f"{reply.model} declined to answer. Reword the request.", text)
        case "end":
            return Finished(text)
