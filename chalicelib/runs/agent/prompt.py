"""The one place that builds what a model is sent: the prompt, which is stored as a step, and the thread's history."""

import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from chalicelib.providers.excerpts import start_of
from chalicelib.providers.messages import Message, ModelRequest
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.base import JsonObject
from chalicelib.resources.templates import fill
from chalicelib.runs.agent.attachments import with_attachments
from chalicelib.runs.engine.context import RunContext
from chalicelib.runs.engine.history import read_history, with_notes
from chalicelib.runs.engine.messages import HistoryMessage, M
from chalicelib.runs.engine.steps import Step
from chalicelib.runs.runtime import PromptNote

AGENTS_NAMED = 50


class PromptStep(Step):
    """It is composed once, so a run that is resumed tells the same model the same, whatever has been edited since."""

    kind: Literal["prompt"] = "prompt"
    models: list[str]
    """The model, then its fallbacks."""
    system: str
    tools: list[str]
    """The tools that its notes switch on."""


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


async def prompt_for(
    context: RunContext, step: str, read_notes: Callable[[], Awaitable[Sequence[PromptNote]]]
) -> PromptStep:
    """The agent's system prompt with its variables filled in, and then the notes."""
    if stored := context.steps.get(step, PromptStep):
        return stored
    settings, notes = context.settings, await read_notes()
    variables = (
        (settings.variables or {}) | (context.thread.thread_variables or {}) | (context.spec.input.variables or {})
    )
    model = context.spec.model or settings.model or await context.runtime.models.default_model()
    prompt = PromptStep(
        models=[model, *(settings.fallback_models or [])],
        system=paragraphs(fill(settings.system_prompt, variables), *(note.text for note in notes)),
        tools=[name for note in notes for name in note.tools],
    )
    context.journal.keep(step, prompt)
    return prompt


async def opening_request(context: RunContext, prompt: PromptStep) -> ModelRequest:
    return ModelRequest(
        models=prompt.models,
        system=prompt.system,
        messages=await history_for(context, prompt.models[0]),
        temperature=context.settings.temperature,
        reasoning=context.settings.reasoning,
    )


async def history_for(context: RunContext, model: str) -> list[Message]:
    """The thread up to the run's own message, with attachments in the form that this model takes."""
    return await with_attachments(context, await known_history(context, HistoryMessage, model), model)


async def known_history(context: RunContext, message_type: type[M], model: str | None) -> list[M]:
    """The thread as the model is told it, with its summary and its notes."""
    table, summarised = context.scope.table, bool(context.settings.summarize)
    model = model if context.spec.program == "agent" else None  # any other retells the thread before it is sent
    return with_notes(await read_history(table, context.run, message_type, summarised=summarised, model=model))


async def plugged_in_notes(context: RunContext) -> list[PromptNote]:
    """What attachments, skills, knowledge bases and the like add to an agent's prompt."""
    return [note for offer in context.runtime.prompt_notes if (note := await offer(context))]


async def agent_notes(context: RunContext, output_schema: JsonObject | None) -> list[PromptNote]:
    notes = await plugged_in_notes(context)
    if context.tool_switches.get("sub_agent"):
        agents = (await AGENTS.all(context.scope))[:AGENTS_NAMED]
        about = {agent.id: agent.branding.description or agent.name for agent in agents}
        lines = (f"- {name}: {start_of(text, 200, context.spec.anonymization)}" for name, text in about.items())
        notes.append(PromptNote("\n".join(["Agents that sub_agent can ask, by agentId:", *lines])))
    if output_schema is not None:  # few providers can enforce every schema, and none says why an answer has its form
        form = "Give your final answer as JSON that fits this JSON Schema, with no other text:"
        is_masked = context.spec.anonymization is not None  # a placeholder must stand for a name, not for its escapes
        notes.append(PromptNote(f"{form}\n{json.dumps(output_schema, ensure_ascii=not is_masked)}"))
    return notes
