"""From text to the terms that are indexed and looked up. A change here needs stored indexes to be rebuilt."""

import hashlib
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache

from Stemmer import Stemmer

_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
# Thai, Lao, Tibetan, Myanmar, Khmer and kana. Korean has spaces, but joins its particles to the word.
_UNSPACED = f"{_HAN}\u0e01-\u0fbc\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\uac00-\ud7a3"
_INDIC_MARKS = "\u0900-\u0963\u0971-\u0dff"  # \w leaves out vowel signs, and would cut a word at each
_TOKENS = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_INDIC_MARKS}])+)")
_IDEOGRAPH = re.compile(f"[{_HAN}]")
# Accents, the optional vowels of Hebrew and Arabic, and invisible hyphens and joiners.
_UNTYPED = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u00ad\u200c\u200d]")
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_WORD_STARTS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)")
_SHORTEST_PREFIX = 3

_FUNCTION_WORDS = """
    a about all also am an and any are as at be been being but by can could did do does for from had has have he her
    his how i if in into is it its may me must my of on or our s she should so some such t than that the their them
    then there these they this those to us was we were what when where which who whom why will with would you your
"""
STOP_WORDS = frozenset(_FUNCTION_WORDS.split())


def _words(text: str) -> Iterator[str]:
    """A script with no spaces gives each pair of characters, and each ideograph, which can be a word alone."""
    if not text.isascii():
        bare = _UNTYPED.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_UNDECOMPOSED)
        text = unicodedata.normalize("NFC", bare)
    for run, word in _TOKENS.findall(text.lower()):
        if len(run) < 2:
            yield word or run
        else:
            yield from (run[at : at + 2] for at in range(len(run) - 1))
            yield from _IDEOGRAPH.findall(run)


@lru_cache(maxsize=100_000)
def _term(word: str) -> int:
    """Hashes a word's stem, so that segments need no vocabulary. A stemmer may not be shared between threads."""
    return hashed(Stemmer("english", 0).stemWord(word))


def hashed(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def text_terms(text: str) -> list[int]:
    return [_term(word) for word in _words(text)]


def name_terms(file_name: str) -> set[int]:
    """`RefundPolicy2024.pdf` is also found by `policy`, and by `refu`."""
    words = {*_words(file_name), *_words(_WORD_STARTS.sub(" ", file_name))}
    starts = {word[:length] for word in words for length in range(_SHORTEST_PREFIX, len(word))}
    return {_term(word) for word in words | starts}


def query_terms(query: str) -> set[int]:
    """Stop words count only in a query that has nothing else."""
    words = set(_words(query))
    return {_term(word) for word in words - STOP_WORDS or words}


def match_scores(matches: Mapping[str, Mapping[int, int]]) -> dict[str, float]:
    """Scores texts that are in no index, from the weight of each query term in each. A rare term counts for more."""
    holders = Counter(term for terms in matches.values() for term in terms)
    return {
        name: math.fsum(weight * math.log1p(len(matches) / holders[term]) for term, weight in terms.items())
        for name, terms in matches.items()
    }
