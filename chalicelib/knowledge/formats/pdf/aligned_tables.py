"""Finds the tables of a PDF's page that have no lines, by words that stand in columns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import mean

from chalicelib.knowledge.formats.pdf.ruled_tables import Table, cell_text
from chalicelib.knowledge.formats.pdf.words import Word, lines_of, text_of
from chalicelib.knowledge.formats.tables import Cell, is_number

COLUMN_GAP, ROW_GAP, WRAP_GAP = 0.8, 3.5, 1.6
"""In font sizes: the least gap between cells, and the most between rows and between the lines of a cell."""
CELL_LINES = 8
"""How many lines back a cell may start, after the wrapped lines of the cell before it."""
PROSE_CHARACTERS = 30
_LIST_MARKER = re.compile(r"\W|\(?\w{1,2}[.)]|\[\w+]|\d+(\.\d+)+\.")
_NOT_TABULAR = re.compile(r"[=\ufffd]|[;{}]$|(\. ?){5}")
"""Formulas, code and tables of contents line up too, but read better as lines."""
_CURRENCY = re.compile(r"[$€£¥₹]")

Span = tuple[float, float]


@dataclass
class Phrase:
    """Words on one line with no wide gap between them."""

    words: list[Word]
    order: int
    """Its line's place in the order of writing."""

    @property
    def span(self) -> Span:
        return min(word.left for word in self.words), max(word.right for word in self.words)


Row = list[Phrase]


def aligned_tables(words: list[Word]) -> Iterator[Table]:
    rows, start = _rows(words), 0
    while start < len(rows):
        run, columns = _run_from(rows, start)
        table = _table(run, columns) if len(run) > 1 else None
        if table:
            yield table
        start += len(run) if table or len(run) > CELL_LINES else 1


def _rows(words: list[Word]) -> list[Row]:
    """Gathers phrases into rows. Only those written near each other join, which keeps columns of prose apart."""
    rows: list[Row] = []
    for order, line in enumerate(lines_of(words)):
        phrases = [Phrase(line[:1], order)]
        for last, word in pairwise(line):
            if last.gap_to(word) > COLUMN_GAP * word.style.size and not _CURRENCY.fullmatch(last.text):
                phrases.append(Phrase([], order))
            phrases[-1].words.append(word)
        if row := next((row for row in rows[-CELL_LINES:] if row[0].words[0].is_level_with(line[0])), None):
            row += phrases
        else:
            at = len(rows)
            while at > max(len(rows) - CELL_LINES, 0) and 0 < -_drop(rows[at - 1], phrases) < ROW_GAP:
                at -= 1
            rows.insert(at, phrases)
    return rows


def _drop(upper: Row, lower: Row) -> float:
    """Returns the distance between two rows' baselines, in font sizes."""
    first, second = upper[0].words[0].style, lower[0].words[0].style
    return (first.baseline - second.baseline) / max(first.size, second.size)


def _overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _run_from(rows: list[Row], start: int) -> tuple[list[Row], list[Span]]:
    """Takes rows for as long as they keep to the same columns."""
    run: list[Row] = []
    columns: list[Span] = []
    for row in rows[start:] if len(rows[start]) > 1 else ():
        spans = [phrase.span for phrase in row]
        bridges = any(sum(_overlap(span, column) for column in columns) > 1 for span in spans)
        divides = any(sum(_overlap(span, column) for span in spans) > 1 for column in columns)
        if run and (bridges or (divides and len(run) < 3) or not 0 < _drop(run[-1], row) < ROW_GAP):
            break
        if len(run) > 1 and len(row) == 1 and _stands_apart(run, row, columns):
            break
        run.append(row)
        columns = _united(columns + spans)
    while run and len(run[-1]) == 1 and not _wraps_last_row(run, columns):
        run.pop()
    return run, _united([phrase.span for row in run for phrase in row])


def _stands_apart(run: list[Row], row: Row, columns: list[Span]) -> bool:
    """Whether a lone phrase is a heading or a paragraph after the table, rather than one of its cells."""
    if row[0].words[0].style.size > 1.1 * max(line[0].words[0].style.size for line in run):
        return True
    is_second_alone = len(run[-1]) == 1 and _drop(run[-1], row) > WRAP_GAP
    return is_second_alone and all(_overlap(line[0].span, columns[0]) for line in (run[-1], row))


def _wraps_last_row(run: list[Row], columns: list[Span]) -> bool:
    return len(run) > 1 and _drop(run[-2], run[-1]) < WRAP_GAP and not _overlap(run[-1][0].span, columns[0])


def _united(spans: list[Span]) -> list[Span]:
    columns: list[Span] = []
    for span in sorted(spans):
        if columns and _overlap(columns[-1], span):
            columns[-1] = columns[-1][0], max(columns[-1][1], span[1])
        else:
            columns.append(span)
    return columns


def _table(run: list[Row], spans: list[Span]) -> Table | None:
    columns = [
        [[word for phrase in row if _overlap(phrase.span, span) for word in phrase.words] for row in run]
        for span in spans
    ]
    _join_offset_headers(columns)
    if len(columns) < 2 or sum(len(row) > 1 for row in run) < (3 if len(columns) == 2 else 2):
        return None
    texts = [[text_of(cell) for cell in column if cell] for column in columns]
    is_prose = all(mean(map(len, column)) > PROSE_CHARACTERS for column in texts if column)
    is_list = len(columns) == 2 and all(map(_LIST_MARKER.fullmatch, texts[0]))
    is_sparse = sum(len(column) > 1 for column in texts) < max(2, len(columns) / 2)
    others = sum(any(_NOT_TABULAR.search(text_of(phrase.words)) for phrase in row) for row in run)
    if is_prose or is_list or is_sparse or others > len(run) / 4:
        return None
    rows = _unwrapped(run, [list(row) for row in zip(*columns, strict=True)])
    if len(rows) < 2:
        return None
    grid = [[Cell(cell_text(cell)) for cell in row] for row in rows]
    return Table(grid, [word for row in rows for cell in row for word in cell])


def _join_offset_headers(columns: list[list[list[Word]]]) -> None:
    """Joins a header with nothing below it to a neighbour with no header, as when only numbers are set flush right."""
    for at in reversed(range(len(columns) - 1)):
        for header, body in (columns[at : at + 2], columns[at : at + 2][::-1]):
            if not any(header[1:]) and not body[0] and (at or header is columns[at]):
                columns[at : at + 2] = [[header[0], *body[1:]]]
                break


def _unwrapped(run: list[Row], lines: list[list[list[Word]]]) -> list[list[list[Word]]]:
    """Joins the further lines of wrapped cells to their row. They are closer than rows are, or have no first cell."""
    drops = [_drop(upper, lower) for upper, lower in pairwise(run)]
    pitch = sorted(drops[1:] or drops)[-1]
    rows = lines[:1]
    orders = [min(phrase.order for phrase in row) for row in run]
    is_early = False
    for at, (drop, line) in enumerate(zip(drops, lines[1:], strict=True), 1):
        # A cell that is centred on its row starts above it, but is written after the row's first cell.
        was_early, is_early = is_early, any(order < orders[at] for order in orders[at + 1 : at + CELL_LINES])
        is_early = is_early and drops[at] < WRAP_GAP and not any(is_number(text_of(cell)) for cell in line)
        pairs = [(above, cell) for above, cell in zip(rows[-1], line, strict=True) if cell]
        is_partial = len(pairs) < len(line) and not any(above and is_number(text_of(cell)) for above, cell in pairs)
        goes_on = not line[0] and all(above and text_of(cell)[:1].islower() for above, cell in pairs)
        wraps = drop < 0.9 or (is_partial and drop < WRAP_GAP and (drop < 0.9 * pitch or goes_on))
        if was_early or (wraps and not is_early):
            for above, cell in pairs:
                above += cell
        else:
            rows.append(line)
    return rows
