"""Cuts a document's text, which is Markdown, into the passages that are ranked and quoted.

A passage stays within its page and its section, and a table is cut between rows. What a passage needs from further up,
its headings and its table's header, is its context.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chalicelib.providers.excerpts import after_value
from chalicelib.resources.anonymization import Anonymization

LONGEST = 1200
"""Characters: in English, about the 256 tokens that the built-in embedding model reads."""
OVERLAP = 200
LONGEST_HEADING, LONGEST_HEADER = 200, 1000
"""What the context keeps of each."""

_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"[.!?]\s+|[。！？]", r"\n", r"\s+")]
"""Where to cut, best first."""
_VISIBLE = re.compile(r"\S")
_BLOCKS = re.compile(
    r"""^(?:
        (?P<fence>```++|~~~++)[^`\n]*\n(?:.*\n)*?(?:(?P=fence).*|.*\Z)  # code, in which a `#` begins no heading
      | (?P<level>\#{1,6})[ ]+\S.*
      | (?P<header>\|.*\n\|[ :|]*-[-:| ]*\n)(?:\|.*\n?)++
    )""",
    re.MULTILINE | re.VERBOSE,
)


class Span(NamedTuple):
    text: str
    offset: int
    page: int | None = None
    context: str = ""
    """It ends with a line break, so that it can be put before the text as it is."""


class _Heading(NamedTuple):
    level: int
    start: int
    end: int
    parent: "_Heading | None"


class _Table(NamedTuple):
    start: int
    body: int
    end: int


class Outline:
    """A text with the places of its pages, headings and tables. In source code, a `#` begins a comment."""

    def __init__(
        self,
        text: str,
        page_offsets: Sequence[int] = (),
        *,
        is_code: bool = False,
        anonymize: Anonymization | None = None,
    ) -> None:
        self._text, self._page_offsets, self._anonymize = text, page_offsets, anonymize
        self._headings: list[_Heading] = []
        self._tables: list[_Table] = []
        walls = {*page_offsets, len(text)}
        for block in () if is_code else _BLOCKS.finditer(text):
            if block["header"]:
                self._tables.append(_Table(block.start(), block.end("header"), block.end()))
            elif block["level"]:
                parent = self._headings[-1] if self._headings else None
                if not parent or _VISIBLE.search(text, parent.end, block.start()):  # no passage is a heading alone
                    walls.add(block.start())
                while parent and parent.level >= len(block["level"]):
                    parent = parent.parent
                self._headings.append(_Heading(len(block["level"]), block.start(), block.end(), parent))
        self._walls = sorted(walls)

    def passages(self, start: int = 0, stop: int | None = None) -> Iterator[Span]:
        """Starting at a passage's offset gives it and the same ones after it."""
        text, position, stop = self._text, start, len(self._text) if stop is None else stop
        while visible := _VISIBLE.search(text, position, stop):
            position = visible.start()
            end = min(self._walls[bisect_right(self._walls, position)], stop)
            cut = end if end - position <= LONGEST else self._cut(position + LONGEST // 2, position + LONGEST)
            cut = min(after_value(text, cut, self._anonymize), end)
            page = bisect_right(self._page_offsets, position) or None
            yield Span(text[position:cut].rstrip(), position, page, self._context(position))
            if _VISIBLE.search(text, cut, end) and not (self._table_at(cut) or self._table_at(cut - OVERLAP)):
                position = _breaks(text, cut - OVERLAP, cut - 1, otherwise=cut - OVERLAP)[0]
                position = min(after_value(text, position, self._anonymize), cut)
            else:
                position = cut

    def _cut(self, low: int, high: int) -> int:
        if table := self._table_at(high):
            if table.start > low:
                return table.start
            if row := self._text.rfind("\n", max(low - LONGEST // 2, table.body), high) + 1:
                return row
        cut = _breaks(self._text, low, high)[-1]
        table = self._table_at(cut)
        return table.end if table and table.end <= high else cut

    def _table_at(self, position: int) -> _Table | None:
        before = bisect_right(self._tables, position, key=lambda table: table.start)
        return self._tables[before - 1] if before and position < self._tables[before - 1].end else None

    def _context(self, position: int) -> str:
        before = bisect_right(self._headings, position, key=lambda heading: heading.start)
        heading, context = self._headings[before - 1] if before else None, ""
        while heading:
            if heading.start < position:
                context = (
                    f"{self._text[heading.start : min(heading.end, heading.start + LONGEST_HEADING)]}\n\n{context}"
                )
            heading = heading.parent
        if (table := self._table_at(position)) and position >= table.body:
            context += self._text[table.start : min(table.body, table.start + LONGEST_HEADER)].rstrip() + "\n"
        return context


def _breaks(text: str, low: int, high: int, otherwise: int | None = None) -> list[int]:
    """Returns the places to cut in a range, of the best kind that it has."""
    for kind in _BREAKS:
        if places := [found.end() for found in kind.finditer(text, low, high)]:
            return places
    return [otherwise or high]
