"""Reads a Word document as Markdown."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from chalicelib.knowledge.formats.document import ParsedFile
from chalicelib.knowledge.formats.drawings import Drawings
from chalicelib.knowledge.formats.numbering import WordNumbering
from chalicelib.knowledge.formats.package import Package, attribute, tag, value
from chalicelib.knowledge.formats.superscripts import Position, joined, position_named
from chalicelib.knowledge.formats.tables import EMPTY, Cell, Grid, markdown_table

CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
UNSEEN = {"pPr", "rPr", "del", "moveFrom", "Fallback"}
"""Formatting, tracked deletions, and the second copy of a text box that is kept for old readers."""
SYMBOLS = {
    "Symbol": {0x2D: "−", 0x44: "Δ", 0x57: "Ω", 0x61: "α", 0x62: "β", 0x6D: "μ", 0x70: "π", 0xA3: "≤"}
    | {0xAE: "→", 0xB0: "°", 0xB1: "±", 0xB3: "≥", 0xB4: "×", 0xB7: "•", 0xB8: "÷", 0xB9: "≠", 0xBB: "≈"},
    "Wingdings": {0x6F: "☐", 0xA8: "☐", 0xE0: "→", 0xFB: "✗", 0xFC: "✓", 0xFD: "☒", 0xFE: "☑"},
}
"""The signs of Word's symbol fonts that bear on a value. Any other becomes U+FFFD."""
ON = ("", "1", "true", "on")


def read_word(package: Package, part: str) -> ParsedFile:
    reader = _WordReader(package, part)
    blocks = list(reader.blocks(package.xml(part)))
    for kind in ("footnote", "endnote"):
        for note in package.xml(package.related(part, f"{kind}s")):
            if text := " ".join(reader.blocks(note)):
                blocks.append(f"{_note_mark(kind, note)}: {text}")
    return ParsedFile(["\n\n".join(filter(None, blocks))], warnings=tuple(reader.drawings.warnings))


def _note_mark(kind: str, element: Element) -> str:
    return f"[^{'e' if kind.startswith('end') else ''}{attribute(element, 'id')}]"


def _within(element: Element, name: str) -> Iterator[Element]:
    """Finds the children with a name, also through the content controls and tracked insertions that may wrap them."""
    for child in element:
        if tag(child) == name:
            yield child
        elif tag(child) not in UNSEEN:
            yield from _within(child, name)


class _WordReader:
    def __init__(self, package: Package, part: str) -> None:
        self.drawings = Drawings(package, part)
        self._styles = {attribute(style, "styleId"): style for style in package.xml(package.related(part, "styles"))}
        self._numbering = WordNumbering(package.xml(package.related(part, "numbering")))

    def blocks(self, element: Element) -> Iterator[str]:
        for child in element:
            if tag(child) == "p":
                yield from self._paragraph(child)
            elif tag(child) == "tbl":
                yield markdown_table(self._grid(child))
            elif tag(child) in Drawings.TAGS:
                yield self.drawings.read(child)
            elif tag(child) not in UNSEEN:
                yield from self.blocks(child)

    def _paragraph(self, paragraph: Element) -> Iterator[str]:
        text = joined(self._runs(paragraph, None)).replace("~~~~", "").strip()
        if not text and value(paragraph, "pPr/rPr/del") is not None:
            return
        style_id = value(paragraph, "pPr/pStyle")
        sources = [paragraph, *self._style_chain(style_id)]
        label, depth = "", 0
        if (list_id := _first(sources, "pPr/numPr/numId")) and list_id != "0":
            depth = int(_first(sources, "pPr/numPr/ilvl") or self._numbering.depth_of_style(list_id, style_id))
            counted = self._numbering.next_label(list_id, depth)
            label = "-" if counted is None else counted
        if text and (level := self._heading_level(style_id, sources)):
            yield " ".join(["#" * min(level, 6), *label.strip("-").split(), *text.split()])
        elif text or label.strip("-"):  # A table's first column may hold nothing but its rows' numbers.
            yield f"{'    ' * depth}{label} {text}".rstrip() if label else text

    def _heading_level(self, style_id: str | None, sources: list[Element]) -> int:
        """A style's id is translated, but its name stays English. A style of the author's own has an outline level."""
        name = value(self._styles.get(style_id), "name") if style_id else None
        if heading := re.fullmatch(r"heading ?([1-9])|title", (name or style_id or "").lower()):
            return int(heading[1] or 1)
        return (int(_first(sources, "pPr/outlineLvl") or 9) + 1) % 10

    def _style_chain(self, style_id: str | None) -> list[Element]:
        chain: list[Element] = []
        while style_id and (style := self._styles.get(style_id)) is not None and style not in chain:
            chain.append(style)
            style_id = value(style, "basedOn")
        return chain

    def _grid(self, table: Element) -> Grid:
        grid: Grid = []
        for row in _within(table, "tr"):
            if value(row, "trPr/del") is not None:
                continue
            above, cells = grid[-1] if grid else [], [EMPTY] * int(value(row, "trPr/gridBefore") or 0)
            for found in _within(row, "tc"):
                cell = Cell("\n".join(self.blocks(found)))
                if not cell.text and value(found, "tcPr/vMerge") in ("", "continue") and len(cells) < len(above):
                    cell = above[len(cells)]
                elif not cell.text and value(found, "tcPr/hMerge") in ("", "continue") and cells:
                    cell = cells[-1]
                cells += [cell] * int(value(found, "tcPr/gridSpan") or 1)
            grid.append(cells)
        return grid

    def _runs(self, element: Element, position: Position | None) -> Iterator[tuple[str, Position | None]]:
        name = tag(element)
        if name == "t":
            yield element.text or "", position
        elif name == "r":
            yield from self._run(element)
        elif name == "hyperlink" and (link := self.drawings.relations.get(attribute(element, "id") or "")):
            yield f"[{joined(run for child in element for run in self._runs(child, None))}]({link.target})", None
        elif (text := self._special(element)) is not None:
            yield text, None
        elif name not in UNSEEN:
            for child in element:
                yield from self._runs(child, position)

    def _run(self, run: Element) -> Iterator[tuple[str, Position | None]]:
        sources = [run, *self._style_chain(value(run, "rPr/rStyle"))] if run.find("{*}rPr") is not None else []
        if _first(sources, "rPr/vanish") in ON:
            return
        is_struck = _first(sources, "rPr/strike") in ON or _first(sources, "rPr/dstrike") in ON
        for child in run:
            for text, position in self._runs(child, position_named(_first(sources, "rPr/vertAlign"))):
                yield f"~~{text}~~" if is_struck and text else text, position

    def _special(self, element: Element) -> str | None:
        """Returns what stands for an element that is not text, or None if its children are to be read."""
        match name := tag(element):
            case "footnoteReference" | "endnoteReference":
                return _note_mark(name, element)
            case "txbxContent":
                return "\n" + "\n".join(self.blocks(element)) + "\n"
            case "sym":
                code = int(attribute(element, "char") or "0", 16) % 256
                return SYMBOLS.get(attribute(element, "font") or "", {}).get(code, "\ufffd")
            case "checkBox":
                return "[x] " if _first([element], "checked", "default") in ON else "[ ] "
            case "ddList":
                entries = [attribute(entry, "val") or "" for entry in element.iterfind("{*}listEntry")]
                return "".join(entries[int(_first([element], "result", "default") or 0) :][:1])
            case "docPr":
                return f"\nPicture: {element.get('descr')}\n" if element.get("descr") else ""
        if name in Drawings.TAGS:
            text = self.drawings.read(element)
            return text if name == "oMath" else f"\n\n{text}\n\n"
        return CHARACTERS.get(name)


def _first(sources: list[Element], *paths: str) -> str | None:
    """Returns a property from the first source that states it: an element, then its style, then that style's base."""
    return next((found for source in sources for path in paths if (found := value(source, path)) is not None), None)
