"""The keyword router, and the one that asks a language model. The router by examples is in `embeddings.py`."""

import re
import unicodedata

from pydantic import ValidationError

from chalicelib.assistant.choices import LONGEST_MESSAGE, Choice, object_in, options_of
from chalicelib.resources.actions import ShowButton
from chalicelib.resources.assistants import Assistant
from chalicelib.resources.base import CamelModel
from chalicelib.resources.languages import in_every_language

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Myanmar, Hangul, Khmer, kana and Han, where a word's edges are not marked."""
ACCENT = re.compile("[\u0300-\u036f]")
WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+|[^\w\s\x00-\u036f\u2000-\u206f\u3000-\u303f]")
PERSON_AND_NO_MORE = re.compile(
    r"((i (want|need) )?(to )?((talk|speak|chat) (to|with) )?(an? )?(real |live )?"
    r"(human|person|agent|operator|someone|staff)|operatore|agente|humano|conseiller|mitarbeiter)( please)?"
)


def words_of(text: str) -> list[str]:
    """Without case, accents, punctuation or a plural's s."""
    plain = ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return [word.removesuffix("s") if len(word) > 3 else word for word in WORD.findall(plain)]


def route_by_keywords(assistant: Assistant, message: str) -> Choice:
    """The option with the most words matched. A keyword matches as a run of whole words."""
    said = f" {' '.join(words_of(message[:LONGEST_MESSAGE]))} "

    def score(keywords: list[str]) -> int:
        phrases = {tuple(words_of(keyword)) for keyword in keywords}
        return sum(len(phrase) for phrase in phrases if f" {' '.join(phrase)} " in said)

    scored = [(score(option.keywords), option.choice) for option in options_of(assistant)]
    best, choice = max(scored, key=lambda pair: pair[0], default=(0, Choice()))
    return choice if best else Choice()


def only_asks_for_a_person(message: str) -> bool:
    """Whether the message is nothing but such a request, as a button's is. No router may leave that unanswered."""
    words = " ".join(words_of(message[:LONGEST_MESSAGE]))
    return bool(PERSON_AND_NO_MORE.fullmatch(words))


def translations_of(assistant: Assistant, message: str) -> list[str]:
    """The message and, if it is the reply of one of the assistant's buttons, that reply in its other languages."""
    actions = [*assistant.default_actions, *(action for flow in assistant.flows for action in flow.actions)]
    replies = [in_every_language(each.reply or each.label) for each in actions if isinstance(each, ShowButton)]
    return next((reply for reply in replies if message in reply), [message])


CLASSIFIER_TASK = """Reply with one JSON object and nothing else:
{"flow": <the id of the flow that fits, or null>, "faq": <the id of the FAQ that asks the same, or null>, \
"human": <true only if the visitor asks for a person>, "helpDesk": <the id of the desk for that, or null>}
Use null when nothing fits well."""


class Classification(CamelModel):
    flow: str | None = None
    faq: str | None = None
    human: bool | None = None
    help_desk: str | None = None


def read_verdict(assistant: Assistant, text: str) -> Choice | None:
    """None for nonsense, which is not the same as a verdict that nothing fits."""
    try:
        verdict = Classification.model_validate_json(object_in(text))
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
