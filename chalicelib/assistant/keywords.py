"""The keyword router."""

import re
import unicodedata

from chalicelib.assistant.choices import LONGEST_MESSAGE, Choice, options_of
from chalicelib.resources.assistants import Assistant

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Myanmar, Hangul, Khmer, kana and Han, where a word's edges are not marked."""
ACCENT = re.compile("[\u0300-\u036f]")
WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+|[^\w\s\x00-\u036f\u2000-\u206f\u3000-\u303f]")


def _words(text: str) -> list[str]:
    """Without case, accents, punctuation or a plural's s."""
    plain = ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return [word.removesuffix("s") if len(word) > 3 else word for word in WORD.findall(plain)]


def route_by_keywords(assistant: Assistant, message: str) -> Choice:
    """The option with the most words matched. A keyword matches as a run of whole words."""
    said = f" {' '.join(_words(message[:LONGEST_MESSAGE]))} "

    def score(keywords: list[str]) -> int:
        phrases = {tuple(_words(keyword)) for keyword in keywords}
        return sum(len(phrase) for phrase in phrases if f" {' '.join(phrase)} " in said)

    scored = [(score(option.keywords), option.choice) for option in options_of(assistant)]
    best, choice = max(scored, key=lambda pair: pair[0], default=(0, Choice()))
    return choice if best else Choice()
