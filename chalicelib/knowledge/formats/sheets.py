"""Reads CSV files and workbooks. A sheet may hold several tables, and each is written with its own header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby, islice

from chalicelib.knowledge.formats.tables import EMPTY, Cell, Grid, filled, grid_of, is_number, markdown_table

DELIMITERS = "\t;|,"
"""Rarest in prose first, which settles a tie: `a;b,c` over `1;2,5` has decimal commas."""
SAMPLE_CHARACTERS, SAMPLE_ROWS = 2**16, 200

NumberFormats = dict[tuple[int, int], str]
"""The format codes of a sheet's cells, by row and column from 0."""


def read_csv(text: str) -> str:
    csv.field_size_limit(2**30)
    if declared := re.match(r"sep=(.)\n", text):  # Excel's hint
        text, delimiter = text[declared.end() :], declared[1]
    else:
        delimiter = max(DELIMITERS, key=lambda delimiter: _regularity(text[:SAMPLE_CHARACTERS], delimiter))
    return _markdown(grid_of(_rows(text, delimiter)))


def _rows(text: str, delimiter: str) -> Iterable[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _regularity(sample: str, delimiter: str) -> int:
    """Counts the rows that agree on a width. `csv.Sniffer` gives up on a title row, and decimal commas mislead it."""
    widths = Counter(len(row) for row in islice(_rows(sample, delimiter), SAMPLE_ROWS) if len(row) > 1)
    return max(widths.values(), default=0)


def read_workbook(data: bytes, formats: dict[str, NumberFormats]) -> str:
    from python_calamine import CalamineWorkbook

    book, sections = CalamineWorkbook.from_filelike(io.BytesIO(data)), []
    for name in book.sheet_names:
        sheet, codes = book.get_sheet_by_name(name), formats.get(name, {})
        top, left = sheet.start or (0, 0)
        grid = grid_of(
            (_shown(value, codes.get((row, column))) for column, value in enumerate(values, left))
            for row, values in enumerate(sheet.to_python(), top)
        )
        for (first_row, first_column), (last_row, last_column) in sheet.merged_cell_ranges or ():
            if 0 <= first_row - top < len(grid) and 0 <= first_column - left < len(grid[0]):
                merged, columns = (
                    grid[first_row - top][first_column - left],
                    slice(first_column - left, last_column - left + 1),
                )
                for cells in grid[first_row - top : last_row - top + 1]:
                    cells[columns] = [cell if cell.text else merged for cell in cells[columns]]
        if tables := _markdown(grid):
            sections.append(f"## {name}\n\n{tables}")
    return "\n\n".join(sections)


def _shown(value: object, code: str | None) -> str:
    """Formats a cell as a spreadsheet does: every number is stored as a float, of which 15 digits count."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return with_unit(value, code or "")
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def with_unit(number: float, code: str) -> str:
    """Applies what a number format adds to the meaning: a percent sign, a currency or unit, or leading zeros.

    It never rounds or groups digits, which would lose some of the value or depend on the reader's country.
    """
    if not code:
        return str(int(number)) if abs(number) < 2**53 and number == int(number) else f"{number:.15g}"
    code = code.partition(";")[0]
    if re.fullmatch("0{2,}", code) and number >= 0 and number == int(number):
        return str(int(number)).zfill(len(code))
    literals, percent, scaled = ["", ""], False, bool(re.search(r"[0#],(?![0#])", code))
    side = 0
    for token in re.findall(r'"[^"]*"|\[[^]]*]|[\\_*].|General|.', code):
        if token in ("0", "#", "?", "General"):
            side, literals[1] = 1, ""
        elif token.startswith("[$"):
            literals[side] += token[2:-1].partition("-")[0]
        elif token[0] in '"\\' or token in "$€£¥₹ ":
            literals[side] += token.strip('"\\')
        percent |= token == "%"
    if scaled:  # its "K" or "M" belongs to a value that is shown divided
        literals[1] = ""
    digits = with_unit(abs(number) * 100, "") + "%" if percent else with_unit(abs(number), "")
    return f"{'-' if number < 0 else ''}{literals[0].lstrip()}{digits}{literals[1].rstrip()}"


def _markdown(grid: Grid) -> str:
    width = max(map(len, grid), default=0)
    tables = _tables([row + [EMPTY] * (width - len(row)) for row in grid])
    return "\n\n".join(filter(None, map(markdown_table, tables)))


def _tables(grid: Grid) -> Iterator[Grid]:
    """Cuts a sheet at the empty rows and columns that part two tables, and not at those that only space one out."""
    for cut in (_stacked, _side_by_side):
        if len(parts := cut(grid)) > 1:
            for part in parts:
                yield from _tables(part)
            return
    yield grid


def _runs(lines: Iterable[Iterable[Cell]]) -> list[range]:
    """Finds the runs of rows, or of columns, that are not empty."""
    runs, start = [], 0
    for has_text, group in groupby(any(cell.text for cell in line) for line in lines):
        end = start + sum(1 for _ in group)
        if has_text:
            runs.append(range(start, end))
        start = end
    return runs


def _stacked(grid: Grid) -> list[Grid]:
    parts: list[Grid] = []
    end = 0
    for run in _runs(grid):
        block = grid[run.start : run.stop]
        if parts and not _starts_table(parts[-1], block, run.start - end):
            parts[-1] += [grid[end], *block]
        else:
            titles = _take_titles(parts[-1]) if parts else []
            parts.append(titles + block)
        end = run.stop
    return parts


def _take_titles(table: Grid) -> Grid:
    """Removes a lone cell that follows a table after an empty row, because it names the table that comes next."""
    return [table.pop()] if len(table) > 2 and len(filled(table[-1])) == 1 and not filled(table[-2]) else []


def _starts_table(above: Grid, block: Grid, gap: int) -> bool:
    """Whether a block begins with a header of its own, rather than with more rows of the table above."""
    last = next((row for row in reversed(above[-SAMPLE_ROWS:]) if len(filled(row)) > 1), None)
    header = next((row for row in block[:-1] if len(filled(row)) > 1), None)
    if not last or not header:
        return False
    first = next(row for row in above if len(filled(row)) > 1)
    pairs = [(old, new) for old, new in zip(last, header, strict=True) if new.text]
    if any(is_number(new.text) for _, new in pairs):
        # Years may head columns. Then only a change in the columns that are used tells the tables apart.
        return last is not first and _used(block) > _used([first, *above[-SAMPLE_ROWS:]])
    if last is first:
        return gap > 1 and _used(block) != _used([first])
    return gap > 1 or any(is_number(old.text) for old, _ in pairs) or _used(block) != _used([first, last])


def _used(rows: Grid) -> set[int]:
    return {column for row in rows for column, cell in enumerate(row) if cell.text}


def _side_by_side(grid: Grid) -> list[Grid]:
    runs = _runs(zip(*grid, strict=True))
    for run in runs[1:]:
        left, right = [row[: run.start] for row in grid], [row[run.start :] for row in grid]
        if len(run) > 1 and len(_used(left)) > 1 and _are_apart(left, right):
            return [left, right]
    return [grid]


def _are_apart(left: Grid, right: Grid) -> bool:
    """Two tables start or end on different rows, or repeat a header. The columns of one table do not."""
    ours, theirs = ([at for at, row in enumerate(side) if len(filled(row)) > 1] for side in (left, right))
    if not ours or len(theirs) < 2 or not all(row[0].text for row in right[theirs[0] + 1 : theirs[-1] + 1]):
        return False
    headers = [[cell.text for cell in filled(row)] for row in (left[ours[0]], right[theirs[0]])]
    starts_lower = theirs[0] > ours[0] + 1 and not any(map(is_number, headers[1]))
    return starts_lower or ours[-1] != theirs[-1] or headers[0] == headers[1]
