"""Where a text holds something to mask: an identifier, one of the owner's terms, or the form of a placeholder."""

import hashlib
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from zlib import crc32

import regex  # type: ignore[import-untyped]

from chalicelib.providers.anonymiser.background import giving_way
from chalicelib.providers.anonymiser.identifiers import UNSPACED, Span, identifiers_in
from chalicelib.providers.anonymiser.placeholders import PLACEHOLDER
from chalicelib.resources.anonymization import DEFAULT_REGIONS, Anonymization

SPANS_REMEMBERED = 200_000
"""A text counts as one more than its spans."""
NEARBY = 500
"""No value is longer than so many characters."""

_ESCAPE = re.compile(r"(?<!\\)\\++(?:[ntr]|u([0-9a-fA-F]{4})|([/_.]))|&amp;|&nbsp;|&#64;|%20|%2[Bb]")
"""Those of JSON, Markdown, HTML and URLs. JSON that is quoted within JSON has more than one backslash."""
_MEANINGS = {"&amp;": "&", "&nbsp;": " ", "&#64;": "@", "%20": " ", "%2b": "+"}
_ACCENT = re.compile("[\u0300-\u036f]")
_TOKEN = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}]--[{UNSPACED}]]++|\d++|[^\s\p{{Cf}}*_>\-]")
"""What it leaves out may stand between a term's words, as in a file's name or in Markdown."""

Trie = dict[str, "Trie"]
"""Terms by their tokens. The key `WHOLE` marks where one ends."""
WHOLE = ""


class Scanner:
    """Remembers what it found in each text, since every call of a thread sends the earlier messages again.

    It keeps only digests and offsets, so nothing of a thread that is erased stays in memory.
    """

    def __init__(self, terms: frozenset[str], regions: frozenset[str]) -> None:
        self.checksum = crc32(ascii([sorted(terms), sorted(regions)]).encode())
        self._regions, self._terms = sorted(regions), Trie()
        for term in terms:
            node = self._terms
            for token in [*map(_folded, _TOKEN.findall(term)), WHOLE]:
                node = node.setdefault(token, {})
        self._found: dict[bytes, list[Span]] = {}
        self._remembered = 0

    def spans(self, text: str) -> list[Span]:
        """They are in order. Finds that overlap become one, of the kind of the first."""
        digest = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
        if (spans := self._found.get(digest)) is None:
            spans = self._scan(text)
            if self._remembered > SPANS_REMEMBERED:
                self._found, self._remembered = {}, 0
            self._found[digest] = spans
            self._remembered += 1 + len(spans)
        return spans

    def value_around(self, text: str, index: int) -> tuple[int, int]:
        """The start and the end of the value that a cut at this index would split, or else the index twice."""
        first = max(index - NEARBY, 0)
        spans = self._scan(text[first : index + NEARBY]) if 0 < index < len(text) else []
        split = ((first + start, first + end) for start, end, _ in spans if start < index - first < end)
        return next(split, (index, index))

    def _scan(self, text: str) -> list[Span]:
        plain, offset_of = _unescaped(text)
        in_plain = [*identifiers_in(plain, self._regions), *self._terms_in(plain)]
        found = [Span(offset_of(start), offset_of(end), kind) for start, end, kind in in_plain]
        found += [Span(*literal.span(), "literal") for literal in PLACEHOLDER.finditer(text)]
        if plain != text:  # `\rossi` may be a path
            found += self._terms_in(text)
        spans: list[Span] = []
        for span in sorted(found, key=lambda each: (each.start, -each.end)):
            if not spans or span.start >= spans[-1].end:
                spans.append(span)
            elif span.end > spans[-1].end:
                spans[-1] = spans[-1]._replace(end=span.end)
        return spans

    def _terms_in(self, text: str) -> Iterator[Span]:
        begun: list[tuple[int, Trie]] = []
        for token in giving_way(_TOKEN.finditer(text)) if self._terms else ():
            word = _folded(token[0])
            if begun or word in self._terms:
                begun = [(start, node[word]) for start, node in (*begun, (token.start(), self._terms)) if word in node]
                if ended := [start for start, node in begun if WHOLE in node]:
                    yield Span(ended[0], token.end(), "term")


def scanner_for(setting: Anonymization) -> Scanner:
    return _scanner(frozenset(setting.terms or ()), frozenset(setting.regions or DEFAULT_REGIONS))


_scanner = lru_cache(maxsize=16)(Scanner)


def _unescaped(text: str) -> tuple[str, Callable[[int], int]]:
    """The text with its escapes undone, as tools' results need, and a function from its offsets to the text's."""
    ends, shifts = [0], [0]

    def undone(escape: re.Match[str]) -> str:
        shifts.append(shifts[-1] + len(escape[0]) - 1)
        ends.append(escape.end() - shifts[-1])
        return chr(int(escape[1], 16)) if escape[1] else escape[2] or _MEANINGS.get(escape[0].lower(), "\n")

    return _ESCAPE.sub(undone, text), lambda offset: offset + shifts[bisect_right(ends, offset) - 1]


def _folded(token: str) -> str:
    if token.isascii():
        return token.lower()
    return _ACCENT.sub("", unicodedata.normalize("NFKD", token).casefold()).replace("’", "'") or token
