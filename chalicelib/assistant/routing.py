"""Deciding what answers a message: pre-flight, then one of the three routers."""

import logging
from typing import Literal

from pydantic import Field

from chalicelib.assistant import preflight, sentences
from chalicelib.assistant.choices import Choice, options_of, routing_request
from chalicelib.assistant.embeddings import ExampleRouter
from chalicelib.assistant.report import observation_writes
from chalicelib.assistant.routers import (
    CLASSIFIER_TASK,
    only_asks_for_a_person,
    read_verdict,
    route_by_keywords,
    translations_of,
)
from chalicelib.assistant.turn import Turn
from chalicelib.providers.messages import ModelError
from chalicelib.resources.assistant_results import Preflight, Route, RoutedBy
from chalicelib.resources.assistants import EMBEDDINGS
from chalicelib.runs.engine.events import Progress
from chalicelib.runs.engine.steps import Step

log = logging.getLogger(__name__)

THINKING = {"human": sentences.FINDING_A_PERSON, "flow": sentences.FOUND_A_FLOW, "faq": sentences.FOUND_AN_FAQ}


class RouteStep(Step):
    kind: Literal["route"] = "route"
    by: RoutedBy
    choice: Choice
    suggestions: list[str] = Field(default_factory=list)
    """What the visitor may have meant, when the router was unsure. Each is a message that it is sure of."""


class PreflightStep(Step):
    """The mode is stored too, as the variables may be different after a restart."""

    kind: Literal["preflight"] = "preflight"
    preflight: Preflight | None = None
    shadow: bool | None = None
    """The call is left to `shadow.py`."""


async def look_ahead(turn: Turn) -> PreflightStep:
    return await turn.context.step("preflight", PreflightStep, lambda: _look_ahead(turn))


async def choose(turn: Turn, looked: Preflight | None, by_examples: ExampleRouter) -> RouteStep:
    context = turn.context

    async def route() -> RouteStep:
        decision = _by_button(turn) or _by_preflight(turn, looked) or await _by_router(turn, by_examples)
        if decision.choice == Choice():
            decision.by = "default"
            wordings = translations_of(turn.assistant, turn.message)
            if turn.assistant.help_desks and any(map(only_asks_for_a_person, wordings)):
                decision = RouteStep(by="keywords", choice=Choice(human=True))
        context.run.route = Route(by=decision.by, flow_id=decision.choice.flow, faq_id=decision.choice.faq)
        if looked:
            context.journal.staged.add(*observation_writes(context, looked, decision.choice))
        return decision

    return await context.step("route", RouteStep, route)


async def _look_ahead(turn: Turn) -> PreflightStep:
    context, assistant = turn.context, turn.assistant
    mode = preflight.mode_of(assistant, context.scope.platform.settings.environ)
    if mode != "routing" or _by_button(turn):
        return PreflightStep(shadow=mode == "shadow" or None)
    request = routing_request(turn.agent, assistant, preflight.TASK, turn.message, turn.context.spec.anonymization)
    answers = preflight.read_answers(await turn.consult("preflight/model", request))
    outcome = preflight.outcome_of(preflight.decide(assistant, answers)) if answers else "failed"
    context.run.preflight = Preflight(mode=mode, answers=answers, outcome=outcome)
    if answers:
        detected = preflight.language_of(assistant, answers)
        context.run.languages = assistant.languages_for(context.spec.input.locale, detected)
        context.journal.emit(Progress(text=turn.words(THINKING.get(outcome, sentences.LOOKING_INTO_IT))))
    return PreflightStep(preflight=context.run.preflight)


def _by_button(turn: Turn) -> RouteStep | None:
    """Our own button for a person is obeyed before any router or model is asked."""
    if turn.assistant.help_desks and turn.message in sentences.TALK_TO_A_PERSON.values():
        return RouteStep(by="keywords", choice=Choice(human=True))
    return None


def _by_preflight(turn: Turn, looked: Preflight | None) -> RouteStep | None:
    if looked and looked.mode == "routing" and looked.answers and looked.outcome != "none":
        return RouteStep(by="preflight", choice=preflight.decide(turn.assistant, looked.answers))
    return None


async def _by_router(turn: Turn, by_examples: ExampleRouter) -> RouteStep:
    assistant = turn.assistant
    if assistant.language_model and options_of(assistant):
        request = routing_request(turn.agent, assistant, CLASSIFIER_TASK, turn.message, turn.context.spec.anonymization)
        if verdict := read_verdict(assistant, await turn.consult("route/model", request) or ""):
            return RouteStep(by="classifier", choice=verdict)
    by_keywords = RouteStep(by="keywords", choice=route_by_keywords(assistant, turn.message))
    matched = by_keywords.choice != Choice()
    as_fallback = assistant.reads_examples and not matched and by_examples.embedder.available
    if assistant.classifier_model == EMBEDDINGS or as_fallback:
        by_meaning = await _by_meaning(turn, by_examples)
        if by_meaning.choice != Choice() or not matched:
            return by_meaning
    return by_keywords


async def _by_meaning(turn: Turn, by_examples: ExampleRouter) -> RouteStep:
    context = turn.context
    try:
        choice, suggestions = await by_examples.route(
            context.scope, turn.agent.id, turn.assistant, turn.message, turn.languages, context.spec.anonymization
        )
    except ModelError as error:
        log.warning("Run %s is routed by keywords, as there are no embeddings (%s).", context.run.run_id, error.code)
        choice, suggestions = Choice(), []
    return RouteStep(by="embeddings", choice=choice, suggestions=suggestions)
