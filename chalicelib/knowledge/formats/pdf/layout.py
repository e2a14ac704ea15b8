"""Turns the words of a PDF's pages into paragraphs, headings and tables, and writes them as Markdown."""

import re
from collections import Counter
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from chalicelib.knowledge.formats.pdf.aligned_tables import aligned_tables
from chalicelib.knowledge.formats.pdf.forms import fill_in
from chalicelib.knowledge.formats.pdf.right_to_left import RIGHT_TO_LEFT, ordered_words
from chalicelib.knowledge.formats.pdf.ruled_tables import ruled_tables
from chalicelib.knowledge.formats.pdf.words import Word, find_superscripts, glyphs_of, main_angle, text_of, words_of
from chalicelib.knowledge.formats.tables import Grid, is_number, markdown_table

PARAGRAPH_GAP = 1.7
"""In font sizes, between baselines."""
HEADING_SIZE, HEADING_CHARACTERS = 1.12, 150
_NUMBERED = re.compile(r"\d{1,2}((?:\.\d{1,2})*)\.? +\w")
_TITLE = re.compile(r"[^\d\n.!]{3,80}")


class Paragraph(NamedTuple):
    text: str
    size: float = 0
    """The size of most of its words."""
    is_bold: bool = False


Block = Paragraph | Grid


def read_blocks(page: Any, form: Any) -> list[Block]:
    """Returns a page's blocks. A table stands where its first word was written."""
    words = _read_words(page)
    fill_in(words, page, form)
    quarters = main_angle(words)
    level = [word for word in words if word.style.quarters == quarters]
    tables = list(ruled_tables(page, level, quarters)) if level else []
    taken = {word for table in tables for word in table.words}
    tables += aligned_tables([word for word in level if word not in taken])
    homes = {word: at for at, table in enumerate(tables) for word in table.words}
    waiting = dict(enumerate(tables))
    blocks: list[Block] = []
    for home, group in groupby(words, key=homes.get):
        if home is None:
            blocks += _paragraphs(list(group))
        elif table := waiting.pop(home, None):
            blocks.append(_first_column_first(table.grid))
    return blocks


def _read_words(page: Any) -> list[Word]:
    glyphs = list(glyphs_of(page.get_textpage()))
    if RIGHT_TO_LEFT.search("".join(glyph.text for glyph in glyphs)):
        return ordered_words(glyphs)
    words = words_of(glyphs)
    find_superscripts(words)
    return words


def _first_column_first(grid: Grid) -> Grid:
    """A table in Arabic or Hebrew starts on the right."""
    header = "".join(cell.text for cell in grid[0])
    return [row[::-1] for row in grid] if 2 * len(RIGHT_TO_LEFT.findall(header)) > len(header) else grid


def _paragraphs(words: list[Word]) -> list[Paragraph]:
    starts = [at for at, word in enumerate(words) if not at or word.before == "\n"]
    groups: list[list[Word]] = []
    last: tuple[float, bool] | None = None
    for line in (words[start:end] for start, end in pairwise([*starts, len(words)])):
        size, _ = look = _look(line)
        if look == last and groups[-1][-1].style.baseline - line[0].style.baseline < PARAGRAPH_GAP * size:
            groups[-1] += line
        else:
            groups.append(line)
        last = look
    return [Paragraph(text_of(group), *_look(group)) for group in groups]


def _look(words: list[Word]) -> tuple[float, bool]:
    """Returns the size of most of the words, and whether all are bold."""
    return sorted(word.style.size for word in words)[(len(words) - 1) // 2], all(word.style.is_bold for word in words)


def markdown_pages(pages: list[list[Block]]) -> list[str]:
    sizes: Counter[float] = Counter()
    for block in (block for page in pages for block in page if isinstance(block, Paragraph) and block.size > 1):
        sizes[block.size] += len(block.text)
    body = max(sizes, key=sizes.__getitem__, default=0)
    larger = sorted((size for size in sizes if size >= HEADING_SIZE * body), reverse=True)
    for previous, page in pairwise(pages):
        _carry_header(previous, page)
    return [
        "\n\n".join(
            _written(block, body, larger) if isinstance(block, Paragraph) else markdown_table(block) for block in page
        )
        for page in pages
    ]


def _carry_header(previous: list[Block], page: list[Block]) -> None:
    """Repeats the header of a table that runs on to the next page, past a page number or a running head."""
    ended = next((block for block in previous[:-3:-1] if isinstance(block, list)), None)
    begun = next((block for block in page[:2] if isinstance(block, list)), None)
    if ended and begun and len(ended[0]) == len(begun[0]):
        header, last, first = ([is_number(cell.text) for cell in row] for row in (ended[0], ended[-1], begun[0]))
        if first == last != header:
            begun.insert(0, ended[0])


def _written(paragraph: Paragraph, body: float, larger: list[float]) -> str:
    """A heading is short. It is larger than the body, or it is bold and has no figures but its own number."""
    text, level = paragraph.text, 0
    if len(text) <= HEADING_CHARACTERS and sum(map(str.isalpha, text)) > 1:
        if paragraph.size in larger:
            level = larger.index(paragraph.size) + 1
        elif paragraph.is_bold and paragraph.size >= body and (numbered := _NUMBERED.match(text)):
            level = len(larger) + 1 + numbered[1].count(".")
        elif paragraph.is_bold and paragraph.size >= body and _TITLE.fullmatch(text):
            level = len(larger) + 1
    return f"{'#' * min(level, 6)} {' '.join(text.split())}" if level else re.sub(r"(?m)^(?=#+ )", r"\\", text)
