"""The router that asks a language model."""

from pydantic import ValidationError

from chalicelib.assistant.choices import Choice, object_in
from chalicelib.resources.assistants import Assistant
from chalicelib.resources.base import CamelModel

TASK = """Reply with one JSON object and nothing else:
{"flow": <the id of the flow that fits, or null>, "faq": <the id of the FAQ that asks the same, or null>, \
"human": <true only if the visitor asks for a person>, "helpDesk": <the id of the desk for that, or null>}
Use null when nothing fits well."""


class Verdict(CamelModel):
    flow: str | None = None
    faq: str | None = None
    human: bool | None = None
    help_desk: str | None = None


def read_verdict(assistant: Assistant, text: str) -> Choice | None:
    """None for nonsense, which is not the same as a verdict that nothing fits."""
    try:
        verdict = Verdict.model_validate_json(object_in(text))
    except ValidationError:
        return _bare_id(assistant, text.strip(" \n`\"'."))
    if verdict.human and assistant.help_desks:
        return Choice(human=True, help_desk=verdict.help_desk if assistant.desk(verdict.help_desk) else None)
    if verdict.flow:
        return Choice(flow=verdict.flow) if assistant.flow(verdict.flow) else None
    if verdict.faq:
        return Choice(faq=verdict.faq) if assistant.faq(verdict.faq) else None
    return Choice() if verdict.model_fields_set else None


def _bare_id(assistant: Assistant, word: str) -> Choice | None:
    """Small models often answer with the id alone."""
    if assistant.flow(word):
        return Choice(flow=word)
    return Choice(faq=word) if assistant.faq(word) else None
