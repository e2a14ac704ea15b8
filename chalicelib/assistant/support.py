"""Whether what was retrieved supports an answer that cites nothing, as a small model's usually does not."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from chalicelib.resources.assistant_results import Source

LEAST_SHARE = 0.6
"""So many of the words that an answer adds to the question must be in the documents."""
NUMBER = re.compile(r"\d+")
LIST_NUMBER = re.compile(r"^\s*\d+[.)]\s", re.MULTILINE)
PLEASANTRY = re.compile(
    r"hi|hello|hey|there|good (morning|afternoon|evening)|thanks?( you)?|very much|a lot|ok(ay)?|great|(good)?bye"
    r"|ciao|buongiorno|grazie|hola|gracias|adiós|bonjour|salut|merci|hallo|danke|tschüss|olá|obrigad[oa]|bedankt"
    r"|こんにちは|ありがとう(ございます)?|你好|谢谢"
)


class Evidence(NamedTuple):
    source: Source
    text: str


def is_small_talk(message: str) -> bool:
    """A greeting or thanks asks nothing, so its answer needs no support."""
    rest, found = re.subn(rf"\b(?:{PLEASANTRY.pattern})\b", "", message.casefold())
    return bool(found) and not re.search(r"\w", rest)


def supporting(answer: str, question: str, evidence: Sequence[Evidence]) -> list[Source]:
    """The fewest documents that hold most of the answer's words, and all of its figures. None, if there are none such.

    The question's own words count for nothing, as "I know nothing about delivery" repeats them too.
    """
    from chalicelib.knowledge.index.words import query_terms, text_terms

    answer = LIST_NUMBER.sub("", answer)
    known_figures = NUMBER.findall(" ".join([question, *(each.text for each in evidence)]))
    if not set(NUMBER.findall(answer)) <= set(known_figures):
        return []
    claimed = query_terms(answer) - set(text_terms(question))
    held = [(each.source, claimed.intersection(text_terms(each.text))) for each in evidence]
    sources, missing = [], set(claimed)
    while held and len(claimed - missing) < LEAST_SHARE * len(claimed):
        source, terms = held.pop(max(range(len(held)), key=lambda at: len(held[at][1] & missing)))
        sources.append(source)
        missing -= terms
    return sources if len(claimed - missing) >= LEAST_SHARE * len(claimed) else []
