"""The words of a PDF's page, with their places."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from pypdfium2 import raw

from chalicelib.knowledge.formats.superscripts import Position, joined

LINE_END_HYPHENS = "\x02\ufffe"
"""PDFium puts these where a word is hyphenated across lines."""
TOUCHING = 0.15
"""A gap of less than this share of the font's size is no space."""
_BOLD = re.compile(rb"bold|black|heavy|demi|bx\d", re.IGNORECASE)


class Box(NamedTuple):
    """A rectangle in points. Y grows upwards."""

    left: float
    bottom: float
    right: float
    top: float

    def turned(self, quarters: int) -> "Box":
        """Returns the box as seen with the page turned so that text at this angle is level."""
        return Box(self.bottom, -self.right, self.top, -self.left).turned(quarters - 1) if quarters else self


class Style(NamedTuple):
    size: float
    baseline: float
    is_bold: bool = False
    quarters: int = 0
    """The text's angle, in quarter turns."""


@dataclass(eq=False, slots=True)
class Word:
    text: str
    left: float
    right: float
    style: Style
    before: str = " "
    """What parts it from the word before: a space, a line end, a hyphen or nothing."""
    position: Position | None = None

    def gap_to(self, other: "Word") -> float:
        return max(self.left - other.right, other.left - self.right)

    def is_level_with(self, other: "Word") -> bool:
        return abs(self.style.baseline - other.style.baseline) < 0.3 * max(self.style.size, other.style.size)


def text_of(words: Iterable[Word]) -> str:
    runs: list[tuple[str, Position | None]] = []
    for word in words:
        runs += [(word.before, None), (word.text, word.position)]
    return joined(runs).strip()


def lines_of(words: list[Word]) -> list[list[Word]]:
    """Splits words that follow one another where the baseline changes."""
    starts = [at for at, word in enumerate(words) if not at or not word.is_level_with(words[at - 1])]
    return [words[start:end] for start, end in pairwise([*starts, len(words)])]


def main_angle(words: list[Word]) -> int:
    return next((quarters for quarters, _ in Counter(word.style.quarters for word in words).most_common(1)), 0)


def glyphs_of(text_page: Any) -> Iterator[Word]:
    """Yields each character as a word of its own."""
    handle, rectangle, before = text_page.raw, raw.FS_RECTF(), ""
    styles: dict[bytes, Style] = {}
    for index in range(text_page.count_chars()):
        code = raw.FPDFText_GetUnicode(handle, index)
        character = chr(code) if code in (2, 9, 10, 13) or 0x20 <= code <= 0x10FFFF else "\ufffd"
        if character.isspace():
            before = "\n" if character in "\r\n" else before or " "
        elif character in LINE_END_HYPHENS:
            following = chr(raw.FPDFText_GetUnicode(handle, index + 1))
            before = "-" if following.isdigit() or following.isupper() else ""  # as in the code VX-2041
        else:
            owner = bytes(raw.FPDFText_GetTextObject(handle, index))  # the address of a run in one style
            style = styles.get(owner) or styles.setdefault(owner, _style(handle, index))
            raw.FPDFText_GetLooseCharBox(handle, index, rectangle)
            left, right = rectangle.left, rectangle.right
            if style.quarters:
                left, _, right, _ = Box(left, rectangle.bottom, right, rectangle.top).turned(style.quarters)
            yield Word(character, left, right, style, before)
            before = ""


def _style(handle: Any, index: int) -> Style:
    matrix, x, y, name = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double(), ctypes.create_string_buffer(128)
    raw.FPDFText_GetMatrix(handle, index, matrix)
    raw.FPDFText_GetCharOrigin(handle, index, x, y)
    raw.FPDFText_GetFontInfo(handle, index, name, len(name), None)
    quarters = round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4
    size = abs(raw.FPDFText_GetFontSize(handle, index)) * math.hypot(matrix.c, matrix.d)
    baseline = Box(x.value, y.value, x.value, y.value).turned(quarters).bottom
    return Style(round(size, 1) or 1, baseline, bool(_BOLD.search(name.value)), quarters)


def words_of(glyphs: list[Word]) -> list[Word]:
    words: list[Word] = []
    for glyph in glyphs:
        last = words[-1] if words else None
        if last and not glyph.before and last.style == glyph.style and last.gap_to(glyph) < TOUCHING * last.style.size:
            last.text += glyph.text
            last.left, last.right = min(last.left, glyph.left), max(last.right, glyph.right)
        else:
            words.append(glyph)
    for word in words:  # PDFium gives a character beyond U+FFFF in two halves.
        if not word.text.isascii():
            word.text = word.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return words


def find_superscripts(words: list[Word]) -> None:
    """Marks small words that are set off the baseline of the word beside them, and puts them on that baseline."""
    neighbours = list(pairwise(words))
    for base, word in [*neighbours, *((second, first) for first, second in reversed(neighbours))]:
        size, shift = base.style.size, word.style.baseline - base.style.baseline
        is_small = word.style.size < 0.9 * size and not word.position
        if is_small and 0.08 * size < abs(shift) < 0.7 * size and -0.5 * size < base.gap_to(word) < 0.4 * size:
            word.position, word.style = "super" if shift > 0 else "sub", base.style
    for first, second in neighbours:  # PDFium takes a change of baseline for a new line.
        if (first.position or second.position) and first.is_level_with(second):
            second.before = " " if first.gap_to(second) > TOUCHING * first.style.size else ""
