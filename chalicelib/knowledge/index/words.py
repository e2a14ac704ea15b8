"""From text to the terms that are indexed and looked up. A change here needs a new `state.RECIPE`."""

import hashlib
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from chalicelib.knowledge.index.languages import stem, stop_words
from chalicelib.resources.knowledge import ENGLISH

_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
# Thai, Lao, Tibetan, Myanmar, Khmer and kana. Korean has spaces, but joins its particles to the word.
_UNSPACED = f"{_HAN}\u0e01-\u0fbc\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\uac00-\ud7a3"
_MARKS = (
    "\u0300-\u036f\u0900-\u0963\u0971-\u0dff"  # \w leaves out accents and vowel signs, and would cut a word at each
)
_LETTER = rf"[^\W_{_UNSPACED}]"
_TOKENS = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}(?:{_LETTER}|[{_MARKS}])*)")
_HYPHEN = re.compile("[-\u2010-\u2013\u2212]")
_HYPHENATED = re.compile(rf"{_LETTER}+(?:{_HYPHEN.pattern}{_LETTER}+)*")
_DIGIT = re.compile(r"\d")
_IDEOGRAPH = re.compile(f"[{_HAN}]")
# The optional vowels of Hebrew and Arabic, and invisible hyphens and joiners.
_UNTYPED = re.compile("[\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u00ad\u200c\u200d]")
_SET_APART = re.compile(
    r"""(?!(?<=[a-z])(?<![^\W\d]{3})[²³](?![⁰¹²³⁴-⁹]))[⁰¹²³⁴-⁾]+  # a footnote or a power, unless of a unit such as km²
      | (?<=\d)[₀-₎]+
      | [¼-¾⅐-⅟①-⒛™℠]""",
    re.VERBOSE,
)
"""What normalising would join to its neighbour, making 401 of `40¹` and 11/2 of `1½`."""
_ACCENTS = re.compile("[\u0300-\u036f]")
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_WORD_STARTS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)")
_SHORTEST_PREFIX = 3
_SHORTEST_CODE, _SHORTEST_NUMERIC_CODE = 3, 5
"""A shorter number is more often a year or a range, and `10-20` is not `1020`."""


class QueryWord(NamedTuple):
    """A word or a code of a query. A passage that has any of its terms has the word."""

    terms: frozenset[int]
    stop_terms: frozenset[int] = frozenset()
    """Its terms in the languages where it is a stop word. They make it less rare, and score nothing."""
    is_code: bool = False
    part_of: int | None = None
    """The term of the code in which it stands."""


def _normal(text: str) -> str:
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", _SET_APART.sub(r" \g<0> ", text))
    return unicodedata.normalize("NFC", _UNTYPED.sub("", decomposed.casefold()))


def _bare(word: str) -> str:
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word)).translate(_UNDECOMPOSED))


def _words(text: str) -> Iterator[str]:
    """A script with no spaces gives each pair of characters, and each ideograph, which can be a word alone."""
    for run, word in _TOKENS.findall(_normal(text)):
        if len(run) < 2:
            yield word or run
        else:
            yield from (run[at : at + 2] for at in range(len(run) - 1))
            yield from _IDEOGRAPH.findall(run)


def _codes(text: str) -> Iterator[tuple[str, int]]:
    """Yields each code, such as a part number, with its term. That is never stemmed, and ignores hyphens."""
    for written in filter(_DIGIT.search, _HYPHENATED.findall(_normal(text))):
        code = _HYPHEN.sub("", written)
        if len(code) >= (_SHORTEST_NUMERIC_CODE if code.isdigit() else _SHORTEST_CODE):
            yield written, hashed(f"#{code}")


@lru_cache(maxsize=100_000)
def _terms(word: str, language: str) -> tuple[int, ...]:
    """Hashes a word's stems, so that segments need no vocabulary.

    Most stemmers need the accents that people often leave out, so a word is stemmed both with and without them.
    """
    if language == ENGLISH:
        return (hashed(stem(_bare(word), ENGLISH)),)
    return tuple({hashed(f"{language}:{_bare(stem(form, language))}") for form in {word, _bare(word)}})


@cache
def _bare_stop_words(language: str) -> frozenset[str]:
    return frozenset(_bare(_normal(word)) for word in stop_words(language))


def hashed(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def text_terms(text: str, language: str = ENGLISH) -> list[int]:
    codes = [term for _, term in _codes(text)] if _DIGIT.search(text) or not text.isascii() else []
    return [term for word in _words(text) for term in _terms(word, language)] + codes


def name_terms(file_name: str, language: str) -> set[int]:
    """`RefundPolicy2024.pdf` is also found by `policy`, and by `refu`."""
    words = {*_words(file_name), *_words(_WORD_STARTS.sub(" ", file_name))}
    starts = {word[:length] for word in words for length in range(_SHORTEST_PREFIX, len(word))}
    codes = {term for _, term in _codes(file_name)}
    return {term for word in words | starts for term in _terms(word, language)} | codes


def query_words(query: str, languages: Collection[str]) -> list[QueryWord]:
    """Reads a query in each of the languages. Stop words count only in a query that has nothing else."""
    words, codes = dict.fromkeys(_words(query)), list(_codes(query))
    parts = {word: term for written, term in codes for word in _words(written)}
    stopped = {
        language: {word for word in words if _bare(word) in _bare_stop_words(language)} for language in languages
    }
    found = [QueryWord(frozenset([term]), is_code=True) for _, term in codes]
    for word in words:
        stop_in = {language for language, stops in stopped.items() if word in stops and len(stops) < len(words)}
        terms, stop_terms = (
            frozenset(term for language in some for term in _terms(word, language))
            for some in (stopped.keys() - stop_in, stop_in)
        )
        if terms:
            found.append(QueryWord(terms, stop_terms, part_of=parts.get(word)))
    return list(dict.fromkeys(found))


def query_terms(query: str) -> set[int]:
    return {term for word in query_words(query, [ENGLISH]) for term in word.terms}


def match_scores(matches: Mapping[str, Mapping[int, int]]) -> dict[str, float]:
    """Scores texts that are in no index, from the weight of each query term in each. A rare term counts for more."""
    holders = Counter(term for terms in matches.values() for term in terms)
    return {
        name: math.fsum(weight * math.log1p(len(matches) / holders[term]) for term, weight in terms.items())
        for name, terms in matches.items()
    }
