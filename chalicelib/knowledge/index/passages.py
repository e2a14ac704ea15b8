"""Cuts a document's text into the passages that are ranked and quoted."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

LONGEST = 1200
"""Characters: in English, about the 256 tokens that the built-in embedding model reads."""
OVERLAP = 200

_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"[.!?]\s+|[。！？]", r"\n", r"\s+")]
"""Where to cut, best first."""
_VISIBLE = re.compile(r"\S")


class Span(NamedTuple):
    text: str
    offset: int
    page: int | None = None


def split(text: str, page_offsets: Sequence[int] = (), start: int = 0) -> Iterator[Span]:
    """Yields passages, none across a page. Starting at a passage's offset gives it and the same ones after it."""
    begins = page_offsets or [0]
    for page, (begin, end) in enumerate(zip(begins, [*begins[1:], len(text)], strict=True), 1):
        position = max(begin, start)
        while visible := _VISIBLE.search(text, position, end):
            position = visible.start()
            cut = end if end - position <= LONGEST else _breaks(text, position + LONGEST // 2, position + LONGEST)[-1]
            yield Span(text[position:cut].rstrip(), position, page if page_offsets else None)
            if not _VISIBLE.search(text, cut, end):
                break
            position = _breaks(text, cut - OVERLAP, cut - 1, otherwise=cut - OVERLAP)[0]


def _breaks(text: str, low: int, high: int, otherwise: int | None = None) -> list[int]:
    """Returns the places to cut in a range, of the best kind that it has."""
    for kind in _BREAKS:
        if places := [found.end() for found in kind.finditer(text, low, high)]:
            return places
    return [otherwise or high]
