"""What search knows of each language: how to recognise it, its stemmer and its stop words. Codes are ISO 639-1."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from Stemmer import Stemmer

from chalicelib.resources.knowledge import ENGLISH

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

LEAST_CONFIDENCE = 0.5
LEAST_LETTERS = 16
"""In a text of fewer, such as a product's name, the identifier sees any language."""
PLAINLY_ENGLISH = 0.15
"""The share of English stop words that spares a text the identifier, whose model takes 80 MB."""

_ENGLISH_STOP_WORDS = """
    a about all also am an and any are as at be been being but by can could did do does for from had has have he her
    his how i if in into is it its may me must my of on or our s she should so some such t than that the their them
    then there these they this those to us was we were what when where which who whom why will with would you your
"""
_STOP_WORD_LISTS = {
    "da": "DANISH",
    "de": "GERMAN",
    "es": "SPANISH",
    "fr": "FRENCH",
    "it": "ITALIAN",
    "nl": "DUTCH",
    "no": "NORWEGIAN",
    "pt": "PORTUGUESE",
    "ru": "RUSSIAN",
    "sv": "SWEDISH",
    "tr": "TURKISH",
}
_LOOK_ALIKES = {"an", "la", "lb", "nn", "oc", "vo", "wa"}
"""Rare languages for which short texts of their larger neighbours are mistaken."""
_LETTERS = re.compile(r"[^\W\d_]+")


def stem(word: str, language: str) -> str:
    """Applies the language's Snowball stemmer, if it has one. A stemmer may not be shared between threads."""
    try:
        return str(Stemmer(language, 0).stemWord(word))
    except KeyError:
        return word


@cache
def stop_words(language: str) -> frozenset[str]:
    if language == ENGLISH:
        return frozenset(_ENGLISH_STOP_WORDS.split())
    if language not in _STOP_WORD_LISTS:
        return frozenset()
    from bm25s import stopwords

    return frozenset(getattr(stopwords, f"STOPWORDS_{_STOP_WORD_LISTS[language]}"))


def identify(passages: Sequence[str], usual: str) -> list[str]:
    """Names the language of each of a document's passages. An unclear one has that of most others, or `usual`."""
    found = [_identified(passage) for passage in passages]
    most = Counter(filter(None, found)).most_common(1)
    return [language or (most[0][0] if most else usual) for language in found]


def _identified(text: str) -> str | None:
    words = _LETTERS.findall(text.lower())
    if len("".join(words).encode()) < LEAST_LETTERS:
        return None
    english = [word for word in words if word in stop_words(ENGLISH)]
    if len(english) >= PLAINLY_ENGLISH * len(words) and {"the", "and", "you", "with"}.intersection(english):
        return ENGLISH
    ranked = [
        (language, float(share))
        for language, share in _identifier().rank(text)
        if len(language) == 2 and language not in _LOOK_ALIKES
    ]
    language, share = ranked[0]
    return language if share > LEAST_CONFIDENCE * sum(share for _, share in ranked) else None


@cache
def _identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
