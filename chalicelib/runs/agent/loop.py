"""The agent loop: ask the model, run the tools that it calls, and go round until it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from chalicelib.providers.messages import Message, ModelRequest, Reply
from chalicelib.runs.agent.client_tools import with_client_tools
from chalicelib.runs.agent.guardrails import Guardrail, StructuredOutput
from chalicelib.runs.agent.model_calls import ask_model, keep_addition
from chalicelib.runs.agent.prompt import agent_notes, paragraphs, prompt_for
from chalicelib.runs.agent.retrieval import retrieve
from chalicelib.runs.agent.summaries import with_summaries
from chalicelib.runs.agent.tool_calls import run_calls, specs_for
from chalicelib.runs.engine.context import Failed, Outcome, RunContext, Waiting
from chalicelib.runs.engine.events import StepRestarted
from chalicelib.tools.long_results import READ_RESULT
from chalicelib.tools.tool import Tool
from chalicelib.tools.tool_search import unwrapped, with_tool_search

DEFAULT_MAX_STEPS = 25


@dataclass(frozen=True, kw_only=True)
class Loop:
    """What sets one use of the loop apart from another: an agent's, or that of an assistant's generative action."""

    opening: ModelRequest
    tools: Mapping[str, Tool]
    max_steps: int
    """The most model calls that it makes."""
    guardrail: Guardrail = field(default_factory=Guardrail)
    last_call_note: str | None = None
    """With this, reaching a limit is no failure: the model is told it, is offered no tools, and so must answer."""
    step_name: str = "model/{:04d}"

    def request(self, messages: Sequence[Message], *, must_answer: bool) -> ModelRequest:
        system = paragraphs(self.opening.system, self.last_call_note if must_answer else None)
        tools = specs_for(self.tools, messages) if self.guardrail.allows_tools and not must_answer else []
        request = replace(self.opening, system=system, messages=messages, tools=tools, later_tools=[READ_RESULT.spec])
        # Only before its first reply can the loop start again from a summary.
        return request if len(messages) == len(self.opening.messages) else replace(request, keeps_history=False)


async def run_loop(context: RunContext, loop: Loop) -> Outcome:
    loop = replace(loop, tools=with_tool_search(loop.tools))
    messages, correction, spent = list(loop.opening.messages), list[Message](), 0
    max_tokens, fails_at_limit = context.settings.max_total_tokens, loop.last_call_note is None
    for number in range(loop.max_steps):
        step, first_seq = loop.step_name.format(number), context.run.seq + 1
        is_last = number + 1 == loop.max_steps or bool(max_tokens and spent >= max_tokens)
        if failed := _over_limit(context, loop, step):  # as its sub-agents may have taken it
            return failed
        must_answer = is_last and not fails_at_limit
        keep_addition(context, step, loop.last_call_note if must_answer else None, correction)
        request = partial(loop.request, messages, must_answer=must_answer)
        reply = await ask_model(context, step, request, loop.guardrail)
        spent += reply.usage.total_tokens

        follow_up, correction = list[Message](), []
        if not (calls := [unwrapped(call, loop.tools) for call in reply.message.tool_calls]):
            verdict = _broken_off(reply) or await loop.guardrail.judge(reply)
            if not isinstance(verdict, Message):
                return verdict
            if step not in context.steps:
                context.journal.emit(StepRestarted(discard_from_seq=first_seq))
            follow_up = correction = [verdict]
        if failed := _over_limit(context, loop, step, spent):
            return failed
        if calls and not is_last:  # no model would read the last step's results
            results = await run_calls(context, step, calls, loop.tools)
            if isinstance(results, Waiting):
                return results
            await loop.guardrail.note_results(calls, results)
            follow_up = results
        messages = [*messages, reply.message, *follow_up]
    return Failed(
        "max_steps", f"The run stopped at its limit of {loop.max_steps} model calls (maxSteps) with no answer."
    )


def _over_limit(context: RunContext, loop: Loop, step: str, spent: int = 0) -> Failed | None:
    """At a stored step, the run's usage holds later ones too, so only what was `spent` up to it counts."""
    limit = context.settings.max_total_tokens if loop.last_call_note is None else None
    if limit and (spent if step in context.steps else context.run.usage.total_tokens) >= limit:
        return Failed("max_total_tokens", f"The run stopped at its limit of {limit} tokens (maxTotalTokens).")
    return None


def _broken_off(reply: Reply) -> Failed | None:
    text = reply.message.text
    match reply.stop:
        case "length":
            return Failed("max_output_tokens", f"The answer was cut off at the output limit of {reply.model}.", text)
        case "refusal":
            return Failed("model_refusal", f"{reply.model} declined to answer. Reword the request.", text)
        case "end":
            return None


async def run_agent(context: RunContext) -> Outcome:
    """The program of an ordinary agent."""
    settings = context.settings
    schema = settings.output_schema if context.spec.output_schema is None else context.spec.output_schema
    prompt = await prompt_for(context, "prompt", partial(agent_notes, context, schema))
    switches = dict.fromkeys(prompt.tools, True) | context.tool_switches
    tools = with_client_tools(context, await context.runtime.tools.enabled(context.tool_context, switches))
    found = await retrieve(context, "retrieval", tools, only_without_tools=True)

    async def run(opening: ModelRequest) -> Outcome:
        messages = found.added_to(opening.messages) if found else opening.messages
        loop = Loop(
            tools=tools,
            opening=replace(opening, messages=messages, output_schema=schema),
            max_steps=settings.max_steps or DEFAULT_MAX_STEPS,
            guardrail=Guardrail() if schema is None else StructuredOutput(context, schema),
        )
        return await run_loop(context, loop)

    return await with_summaries(context, "summary", prompt, run)
