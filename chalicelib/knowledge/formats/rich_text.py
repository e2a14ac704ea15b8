"""Reads RTF and ODT with the anydoc library, whose document model has no superscripts.

So before it parses a file, marks from Unicode's private use area are put where raised or lowered text starts and ends.
"""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import tostring

import anydoc

from chalicelib.knowledge.formats.document import Unreadable
from chalicelib.knowledge.formats.numbering import numeral
from chalicelib.knowledge.formats.package import Package, attribute
from chalicelib.knowledge.formats.superscripts import Position, joined, position_named
from chalicelib.knowledge.formats.tables import EMPTY, Cell, Grid, markdown_table

_MARKS: dict[Position | None, str] = {"super": "\ue9f0", "sub": "\ue9f1", None: "\ue9f2"}
_POSITIONS = {mark: position for position, mark in _MARKS.items()}
_MARKED = re.compile(f"([{''.join(_POSITIONS)}])")

_RTF_TOKEN = re.compile(
    rb"(?P<text>(?:\\'..|\\u-?\d+ ?|[^\\{}\r\n])+)|\\(?P<word>[a-zA-Z]+)(?P<number>-?\d+)? ?|\\.|.", re.S
)
_RTF_POSITIONS: dict[bytes, Position | None] = {
    b"super": "super",
    b"up": "super",
    b"sub": "sub",
    b"dn": "sub",
    b"nosupersub": None,
    b"plain": None,
}
_RTF_NOT_SHOWN = {b"stylesheet", b"listtable", b"pict", b"fldinst", b"objdata"}


def read_rtf(data: bytes) -> str:
    return _markdown(_mark_rtf(data) if re.search(rb"\\(super|sub|up\d|dn\d)", data) else data, "rtf")


def _mark_rtf(data: bytes) -> bytes:
    """Follows the position through RTF's groups, and wraps each piece of shifted text in marks."""
    groups: list[tuple[Position | None, bool]] = [(None, True)]

    def follow(token: re.Match[bytes]) -> bytes:
        position, is_shown = groups[-1]
        if token[0] == b"{":
            groups.append(groups[-1])
        elif token[0] == b"}" and len(groups) > 1:
            groups.pop()
        elif token["word"] in _RTF_POSITIONS:
            groups[-1] = (None if token["number"] == b"0" else _RTF_POSITIONS[token["word"]], is_shown)
        elif token["word"] in _RTF_NOT_SHOWN:
            groups[-1] = (position, False)
        elif token["word"] == b"footnote":
            groups[-1] = (None, is_shown)
        elif token["text"] and position and is_shown:
            start, end = (b"{\\uc0\\u%d }" % (ord(_MARKS[which]) - 2**16) for which in (position, None))
            return start + token[0] + end
        return token[0]

    return _RTF_TOKEN.sub(follow, data)


def read_odt(package: Package) -> str:
    if "META-INF/manifest.xml" in package.names and b"encryption-data" in package.read("META-INF/manifest.xml"):
        raise Unreadable("The document is encrypted. Upload a copy that opens with no password.")
    content = package.xml("content.xml")
    positions: dict[str | None, Position | None] = {}
    for root in (package.xml("styles.xml" if "styles.xml" in package.names else None), content):
        for style in root.iterfind(".//{*}style"):
            shift = attribute(style.find("{*}text-properties"), "text-position")
            inherited = positions.get(attribute(style, "parent-style-name") or "")
            positions[attribute(style, "name")] = _odt_position(shift) if shift else inherited
    for span in content.iterfind(".//{*}span"):
        if (position := positions.get(attribute(span, "style-name"))) and span.find(".//{*}note") is None:
            span.text, span.tail = _MARKS[position] + (span.text or ""), _MARKS[None] + (span.tail or "")
    return _markdown(package.with_part("content.xml", tostring(content, "utf-8")), "odt")


def _odt_position(shift: str) -> Position | None:
    """Reads a value such as `super 58%` or `-33% 58%`."""
    if percent := re.match(r"(-?)[1-9]", shift):
        return "sub" if percent[1] else "super"
    return position_named(shift)


def _markdown(data: bytes, kind: anydoc.Format) -> str:
    document = anydoc.to_document(data, kind)
    notes = (f"[^{note.id}]: {_blocks(note.blocks)}" for note in document.notes)
    return "\n\n".join([_blocks(document.blocks), *notes])


def _blocks(blocks: Iterable[anydoc.Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks)))


def _block(block: anydoc.Block) -> str:
    if block.table:
        return markdown_table(_grid(block.table))
    if block.list:
        items = enumerate(block.list.items, block.list.start)
        return "\n".join(
            f"{item.marker_label or _marker(block.list.marker, number)} " + _blocks(item.blocks).replace("\n", "\n    ")
            for number, item in items
        )
    if block.blocks:
        return _blocks(block.blocks)
    pieces = _MARKED.split(_MARKS[None] + _inline(block.content or ()))
    runs = zip(pieces[2::2], map(_POSITIONS.get, pieces[1::2]), strict=True)
    text = joined(runs).strip() or _MARKED.sub("", block.text or "")
    return f"{'#' * block.level} {' '.join(text.split())}" if block.level and text else text


def _marker(kind: str, number: int) -> str:
    return "-" if kind == "bullet" else f"{numeral(number, kind)}."


def _grid(table: anydoc.Table) -> Grid:
    grid: Grid = []
    for slots in table.grid:
        grid.append([])
        for slot in slots:
            if slot.cell:
                grid[-1].append(Cell(_blocks(slot.cell.blocks)))
            else:
                grid[-1].append(EMPTY if slot.origin_row is None else grid[slot.origin_row][slot.origin_col or 0])
    return grid


def _inline(content: Iterable[anydoc.Inline]) -> str:
    return "".join(map(_piece, content))


def _piece(piece: anydoc.Inline) -> str:
    match piece.kind:
        case "link":
            text = _inline(piece.content or ())
            return f"[{text}]({piece.target.value})" if piece.target and piece.target.kind == "external" else text
        case "note_ref":
            return f"[^{piece.note_id}]"
        case "line_break":
            return "\n"
        case "checkbox":
            return "[x] " if piece.checked else "[ ] "
        case "math":
            return f"${piece.text}$"
        case "image":
            return f" {piece.alt} " if piece.alt else ""
    return f"~~{piece.text}~~" if piece.style and piece.style.strike else piece.text or ""
