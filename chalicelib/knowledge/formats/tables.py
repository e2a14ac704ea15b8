"""Writes any format's table as Markdown, with every cell under its own header."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile, zip_longest

MOST_COLUMNS_SPANNED = 1000
"""HTML's own limit."""
MOST_HEADER_ROWS = 4
_NUMBER = re.compile(r"\W*\d[\d\W]*")


@dataclass(eq=False, slots=True)
class Cell:
    """A merged cell is one object that stands in each place of the grid that it covers."""

    text: str = ""
    rows: int = 1
    columns: int = 1

    def __post_init__(self) -> None:
        self.text = self.text.strip()


EMPTY = Cell()
Grid = list[list[Cell]]


def is_number(text: str) -> bool:
    """Whether a text is digits and signs alone, as an amount or a date is."""
    return bool(_NUMBER.fullmatch(text))


def grid_of(rows: Iterable[Iterable[str]]) -> Grid:
    return [[Cell(text) if text else EMPTY for text in row] for row in rows]


def spread(rows: Sequence[Sequence[Cell]]) -> Grid:
    """Lays out rows that leave out the places which a merged cell covers, as HTML's do."""
    places: list[dict[int, Cell]] = [{} for _ in rows]
    for index, row in enumerate(rows):
        column = 0
        for cell in row:
            while column in places[index]:
                column += 1
            covered = dict.fromkeys(range(column, column + min(cell.columns, MOST_COLUMNS_SPANNED)), cell)
            for below in places[index : index + cell.rows]:
                below.update(covered)
    return [[row.get(column, EMPTY) for column in range(max(row, default=-1) + 1)] for row in places]


def filled(row: Iterable[Cell]) -> list[Cell]:
    """Returns the cells that have text, each merged one once."""
    return list(dict.fromkeys(cell for cell in row if cell.text))


def markdown_table(grid: Grid) -> str:
    """Writes a table without its empty rows and columns. A merged cell is repeated, and stacked headers are joined."""
    rows = [row for row in grid if any(cell.text for cell in row)]
    width = max(map(len, rows), default=0)
    rows = [row + [EMPTY] * (width - len(row)) for row in rows]
    titles = _titles(rows)
    rows = rows[len(titles) :]
    if not rows:
        return ""
    columns = list({column: None for column in zip(*rows, strict=True) if any(cell.text for cell in column)})
    rows = [list(row) for row in zip(*columns, strict=True)]
    depth = _header_depth(rows)
    header = [" ".join(cell.text for cell in filled(column[:depth])) for column in columns]
    body = (_texts(row) for row, below in zip_longest(rows[depth:], rows[depth + 1 :]) if not _only_opens(row, below))
    lines = (f"| {' | '.join(map(_escaped, row))} |" for row in (header, ["---"] * len(columns), *body))
    return "\n\n".join([*titles, "\n".join(lines)])


def _titles(rows: Grid) -> list[str]:
    """Returns the lone first cells that stand above a wider header."""
    lone = list(takewhile(lambda row: len(filled(row)) == 1, rows))
    return [row[0].text for row in takewhile(lambda row: row[0].text, lone)] if len(lone) < len(rows) else []


def _header_depth(rows: Grid) -> int:
    """A header goes on below a cell that is merged over several columns, if the next row names those columns."""
    depth = 1
    while depth < min(len(rows) - 1, MOST_HEADER_ROWS):
        above, row = rows[depth - 1], rows[depth]
        divided = any(
            above[at].text and above[at] is above[at + 1] and len(filled(row[at : at + 2])) == 2
            for at in range(len(row) - 1)
        )
        has_own_label = row[0].text and row[0] is not above[0] and above[0] is not above[1 % len(above)]
        is_data = has_own_label or (row[0] is not above[0] and is_number(row[0].text))
        if not divided or is_data:
            break
        depth += 1
    return depth


def _only_opens(row: list[Cell], below: list[Cell] | None) -> bool:
    """Whether all that a row holds is repeated in the next, as in a pivot table's row of group names."""
    return below is not None and all(cell is under or not cell.text for cell, under in zip(row, below, strict=True))


def _texts(row: list[Cell]) -> list[str]:
    """A cell across the whole table names a section, and is no value of any column, so it is written once."""
    if all(cell is row[0] for cell in row):
        return [row[0].text, *[""] * (len(row) - 1)]
    return [cell.text for cell in row]


def _escaped(text: str) -> str:
    return re.sub(r"\s*\n\s*", "<br>", text.replace("|", r"\|")) if "\n" in text or "|" in text else text
