"""CSV files and workbooks, as Markdown tables."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice

DELIMITERS = "\t;|,"
"""Rarest in prose first, which settles a tie: `a;b,c` over `1;2,5` has decimal commas."""
SAMPLE_CHARACTERS, SAMPLE_ROWS = 2**16, 200


def markdown_table(rows: Iterable[Sequence[str]]) -> str:
    """Writes a table without its empty rows and columns. Lone first cells above a wider header are a title."""
    filled = [cells for row in rows if any(cells := [_cell(text) for text in row])]
    wide = next((index for index, row in enumerate(filled) if sum(map(bool, row)) > 1), 0)
    header = next((index for index, row in enumerate(filled[:wide]) if not row[0]), wide)
    titles, filled = ["".join(row) for row in filled[:header]], filled[header:]
    columns = sorted({column for row in filled for column, cell in enumerate(row) if cell})
    lines = [f"| {' | '.join(row[column] if column < len(row) else '' for column in columns)} |" for row in filled]
    rule = [f"|{' --- |' * len(columns)}"] if lines else []
    return "\n\n".join([*titles, "\n".join([*lines[:1], *rule, *lines[1:]])])


def _cell(text: str) -> str:
    return text.strip().replace("|", r"\|").replace("\n", "<br>")


def read_csv(text: str) -> str:
    csv.field_size_limit(2**30)
    if declared := re.match(r"sep=(.)\n", text):  # Excel's hint
        return markdown_table(_rows(text[declared.end() :], declared[1]))
    sample = text[:SAMPLE_CHARACTERS]
    return markdown_table(_rows(text, max(DELIMITERS, key=lambda delimiter: _regularity(sample, delimiter))))


def _rows(text: str, delimiter: str) -> Iterable[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _regularity(sample: str, delimiter: str) -> int:
    """Counts the rows that agree on a width. `csv.Sniffer` gives up on a title row, and decimal commas mislead it."""
    widths = Counter(len(row) for row in islice(_rows(sample, delimiter), SAMPLE_ROWS) if len(row) > 1)
    return max(widths.values(), default=0)


def read_workbook(data: bytes) -> str:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    tables = {
        name: markdown_table([_shown(value) for value in row] for row in book.get_sheet_by_name(name).to_python())
        for name in book.sheet_names
    }
    return "\n\n".join(f"## {name}\n\n{table}" for name, table in tables.items() if table)


def _shown(value: object) -> str:
    """Formats a cell as a spreadsheet does: every number is stored as a float, of which 15 digits count."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)
