"""Pre-flight: seven questions in one model call, and what its answers decide."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from chalicelib.assistant.choices import Choice, object_in
from chalicelib.resources.assistant_results import Answers, Guess, PreflightOutcome
from chalicelib.resources.assistants import Assistant, PreflightMode

TASK = """Answer seven questions about the message. Reply with one JSON object and nothing else. \
Each of its keys holds {"value": ..., "confidence": <0 to 1>}:
"flow": the id of the flow that fits, or null
"faq": the id of the FAQ that asks the same, or null
"human": whether the visitor asks for a person, true or false
"helpDesk": the id of the desk that suits the matter, or null
"reasoning": what an answer takes: "lookup", "explanation" or "judgment"
"frustration": 0 (calm) to 3 (angry)
"language": the message's language as an ISO 639-1 code"""


def mode_of(assistant: Assistant, environ: Mapping[str, str]) -> PreflightMode:
    def is_on(name: str) -> bool:
        return environ.get(name, "").lower() in ("1", "true")

    by_variables: PreflightMode = "shadow" if is_on("PREFLIGHT_SHADOW") else "off"
    return assistant.preflight or ("routing" if is_on("PREFLIGHT_ROUTING") else by_variables)


def read_answers(text: str | None) -> Answers | None:
    try:
        return Answers.model_validate_json(object_in(text or ""))
    except ValidationError:
        return None


def is_sure(guess: Guess[Any] | None, threshold: float) -> bool:
    return bool(guess and guess.value and guess.confidence >= threshold)


def decide(assistant: Assistant, answers: Answers) -> Choice:
    """A sure answer with an unknown id decides nothing, and discredits those after it."""
    thresholds = assistant.thresholds
    if assistant.help_desks and is_sure(answers.human, thresholds.human):
        desk = (
            answers.help_desk.value if answers.help_desk and is_sure(answers.help_desk, thresholds.help_desk) else None
        )
        return Choice(human=True, help_desk=desk if assistant.desk(desk) else None)
    if is_sure(answers.flow, thresholds.flow):
        return Choice(flow=answers.flow.value) if assistant.flow(answers.flow.value) else Choice()
    if is_sure(answers.faq, thresholds.faq) and assistant.faq(answers.faq.value):
        return Choice(faq=answers.faq.value)
    return Choice()


def outcome_of(choice: Choice) -> PreflightOutcome:
    if choice.human:
        return "human"
    if choice.flow:
        return "flow"
    return "faq" if choice.faq else "none"


def language_of(assistant: Assistant, answers: Answers | None) -> str | None:
    guess = answers.language if answers else None
    return guess.value[:100] if guess and guess.value and is_sure(guess, assistant.thresholds.language) else None
