"""Finds the tables of a PDF's page whose cells are drawn with lines."""

import ctypes
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise, product
from typing import Any, NamedTuple

from pypdfium2 import PdfMatrix, raw

from chalicelib.knowledge.formats.pdf.words import Box, Word, lines_of, text_of
from chalicelib.knowledge.formats.tables import EMPTY, Cell, Grid, filled, is_number

NEAR = 3
"""Lines within this many points of each other are one line, or meet."""
MOST_SEGMENTS, MOST_RULES = 20_000, 600
"""A page with more is a map or a drawing."""


class Table(NamedTuple):
    grid: Grid
    words: list[Word]


class Rule(NamedTuple):
    """A level or an upright line: where it lies on one axis, and where it starts and ends on the other."""

    at: float
    start: float
    end: float

    def reaches(self, place: float) -> bool:
        return self.start - NEAR <= place <= self.end + NEAR


def ruled_tables(page: Any, words: list[Word], quarters: int) -> Iterator[Table]:
    boxes = [box.turned(quarters) for box in _strokes(page)]
    level = _joined(
        Rule((box.top + box.bottom) / 2, box.left, box.right) for box in boxes if box.top - box.bottom < NEAR
    )
    upright = _joined(
        Rule((box.left + box.right) / 2, box.bottom, box.top) for box in boxes if box.right - box.left < NEAR
    )
    if len(level) + len(upright) > MOST_RULES:
        return
    for across, down in sorted(
        _frames(level, upright), key=lambda frame: max(rule.end - rule.start for rule in frame[0])
    ):
        if table := _table(across, down, words):
            taken = set(table.words)
            words = [word for word in words if word not in taken]
            yield table


def _strokes(page: Any) -> Iterator[Box]:
    """Yields the boxes of thin shapes, and of each straight piece of an outline."""
    x, y, fill, is_stroked, budget = ctypes.c_float(), ctypes.c_float(), ctypes.c_int(), ctypes.c_int(), MOST_SEGMENTS
    for path in page.get_objects([raw.FPDF_PAGEOBJ_PATH]):
        count = raw.FPDFPath_CountSegments(path)
        if (budget := budget - count) < 0:
            return
        matrix, holder = PdfMatrix(), path
        while holder is not None:
            matrix, holder = matrix.multiply(holder.get_matrix()), holder.container
        raw.FPDFPath_GetDrawMode(path, fill, is_stroked)
        shapes: list[list[tuple[float, float]]] = []
        for segment in (raw.FPDFPath_GetPathSegment(path, index) for index in range(count)):
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            if not shapes or raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
                shapes.append([])
            shapes[-1].append(matrix.on_point(x.value, y.value))
        for points in (piece for shape in shapes for piece in (pairwise(shape) if is_stroked.value else [shape])):
            xs, ys = zip(*points, strict=True)
            yield Box(min(xs), min(ys), max(xs), max(ys))


def _joined(pieces: Iterable[Rule]) -> list[Rule]:
    """Joins the pieces of each line. Many programs draw every cell's border by itself."""
    lines: list[list[Rule]] = []
    for piece in sorted(piece for piece in pieces if piece.end - piece.start > NEAR):
        if lines and piece.at - lines[-1][0].at < NEAR:
            lines[-1].append(piece)
        else:
            lines.append([piece])
    rules: list[Rule] = []
    for line in lines:
        for piece in sorted(line, key=lambda piece: piece.start):
            if rules and rules[-1].at == line[0].at and rules[-1].reaches(piece.start):
                rules[-1] = rules[-1]._replace(end=max(rules[-1].end, piece.end))
            else:
                rules.append(piece._replace(at=line[0].at))
    return rules


def _frames(level: list[Rule], upright: list[Rule]) -> Iterator[tuple[list[Rule], list[Rule]]]:
    """Groups the lines that cross one another."""
    frames: list[tuple[set[Rule], list[Rule]]] = []
    for rule in upright:
        across, down = {other for other in level if other.reaches(rule.at) and rule.reaches(other.at)}, [rule]
        for frame in [frame for frame in frames if frame[0] & across]:
            frames.remove(frame)
            across, down = across | frame[0], down + frame[1]
        frames.append((across, down))
    return ((list(across), down) for across, down in frames if across)


def _edges(rules: list[Rule], crossing: list[Rule]) -> list[float]:
    """Returns where lines lie, and the table's two ends, which may have no line."""
    places = sorted({rule.at for rule in rules})
    start, end = min(rule.start for rule in crossing), max(rule.end for rule in crossing)
    return [start] * (start < places[0] - NEAR) + places + [end] * (end > places[-1] + NEAR)


def _table(across: list[Rule], down: list[Rule], words: list[Word]) -> Table | None:
    xs, ys = _edges(down, across), _edges(across, down)
    if len(xs) < 3 or len(ys) < 3:
        return None
    owners = _merged(xs, ys, across, down)
    held: dict[tuple[int, int], list[Word]] = defaultdict(list)
    for word in words:
        place = bisect(ys, word.style.baseline + word.style.size / 4) - 1, bisect(xs, (word.left + word.right) / 2) - 1
        if place in owners:
            held[owners[place]].append(word)
    if any(_hides_columns(inside) for inside in held.values()):
        return None
    cells = {owner: Cell(cell_text(inside)) for owner, inside in held.items()}
    grid: Grid = []
    for row in reversed(range(len(ys) - 1)):
        places = [owners[row, column] for column in range(len(xs) - 1)]
        own = {cells[place]: held[place] for place in places if place in cells and place[0] == row}
        grid += _unruled_rows([cells.get(place, EMPTY) for place in places], own)
    if sum(len(filled(row)) > 1 for row in grid) < 2:
        return None
    return Table(grid, [word for inside in held.values() for word in inside])


def _merged(
    xs: list[float], ys: list[float], across: list[Rule], down: list[Rule]
) -> dict[tuple[int, int], tuple[int, int]]:
    """Maps each place of the grid to the first place of its cell. Places with no line between them are one cell."""
    floors = [[rule for rule in across if rule.at == y] for y in ys]
    walls = [[rule for rule in down if rule.at == x] for x in xs]
    owners: dict[tuple[int, int], tuple[int, int]] = {}
    for row, column in product(range(len(ys) - 1), range(len(xs) - 1)):
        x, y = (xs[column] + xs[column + 1]) / 2, (ys[row] + ys[row + 1]) / 2
        if column and not any(rule.start < y < rule.end for rule in walls[column]):
            owners[row, column] = owners[row, column - 1]
        elif row and not any(rule.start < x < rule.end for rule in floors[row]):
            owners[row, column] = owners[row - 1, column]
        else:
            owners[row, column] = row, column
    return owners


def _hides_columns(words: list[Word]) -> bool:
    """Whether a cell has columns of its own, so that the lines are only a frame around a table that has none."""
    lines = lines_of(words)
    return sum(any(a.gap_to(b) > 2 * a.style.size and len(a.text) > 1 for a, b in pairwise(line)) for line in lines) > 2


def cell_text(words: list[Word]) -> str:
    """Joins a cell's wrapped lines, but keeps numbers on lines of their own, so that two never read as one."""
    lines = text_of(words).split("\n")
    return ("\n" if sum(map(is_number, lines)) > 1 else " ").join(lines)


def _unruled_rows(row: list[Cell], held: dict[Cell, list[Word]]) -> Grid:
    """Splits a row that is several rows with no lines between them, as shown by columns of numbers."""
    stacks = [lines for lines in map(lines_of, held.values()) if len(lines) > 1]
    numeric = [lines for lines in stacks if all(is_number(text_of(line)) for line in lines)]
    if len(numeric) < 2:
        return [row]
    leads = [line[0] for line in max(numeric, key=len)]
    leads += [line[0] for lines in numeric for line in lines if not any(map(line[0].is_level_with, leads))]
    leads = [line[0] for line in lines_of(sorted(leads, key=lambda word: -word.style.baseline))]
    split: dict[Cell, list[Cell]] = {}
    for cell, words in held.items():
        if any(word.is_level_with(lead) for word in words for lead in leads):  # otherwise it is centred over them all
            parts: list[list[Word]] = [[] for _ in leads]
            for word in words:
                below = sum(lead.style.baseline > word.style.baseline or lead.is_level_with(word) for lead in leads)
                parts[max(below - 1, 0)].append(word)
            split[cell] = [Cell(cell_text(part)) for part in parts]
    return [[split[cell][at] if cell in split else cell for cell in row] for at in range(len(leads))]
