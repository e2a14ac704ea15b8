"""DOCX, as Markdown."""

import re
from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from chalicelib.knowledge.formats.package import Package, attribute, tag
from chalicelib.knowledge.formats.tables import markdown_table

CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
UNSEEN = {"pPr", "rPr", "del", "moveFrom", "Fallback"}
"""Formatting, tracked deletions, and the second copy of a text box that is kept for old readers."""


def read_word(package: Package, part: str) -> str:
    reader = _Reader(package, part)
    blocks = list(reader.blocks(package.xml(part)))
    for kind in ("footnote", "endnote"):
        for note in package.xml(package.related(part, f"{kind}s")):
            if text := " ".join(reader.blocks(note)):
                blocks.append(f"{_note_mark(kind, note)}: {text}")
    return "\n\n".join(blocks)


def _note_mark(kind: str, element: Element) -> str:
    return f"[^{'e' if kind.startswith('end') else ''}{attribute(element, 'id')}]"


def _value(element: Element | None, path: str) -> str | None:
    return attribute(element.find("{*}" + path.replace("/", "/{*}")), "val") if element is not None else None


def _within(element: Element, name: str) -> Iterator[Element]:
    """Children of that name, also through the content controls and tracked insertions that may wrap them."""
    for child in element:
        if tag(child) == name:
            yield child
        elif tag(child) not in UNSEEN:
            yield from _within(child, name)


class _Reader:
    def __init__(self, package: Package, part: str) -> None:
        self._links = package.relations(part)
        self._styles = {attribute(style, "styleId"): style for style in package.xml(package.related(part, "styles"))}
        numbering = package.xml(package.related(part, "numbering"))
        schemes = {attribute(scheme, "abstractNumId"): scheme for scheme in numbering.iterfind("{*}abstractNum")}
        self._levels = {
            (attribute(used, "numId"), attribute(level, "ilvl")): level
            for used in numbering.iterfind("{*}num")
            for level in schemes.get(_value(used, "abstractNumId"), ())
        }
        self._counts: dict[str, Counter[int]] = {}

    def blocks(self, element: Element) -> Iterator[str]:
        for child in element:
            if tag(child) == "p":
                if text := self._inline(child).strip():
                    yield self._marker(child) + text
            elif tag(child) == "tbl":
                yield markdown_table(self._cells(row) for row in _within(child, "tr"))
            elif tag(child) not in UNSEEN:
                yield from self.blocks(child)

    def _cells(self, row: Element) -> list[str]:
        cells = []
        for cell in _within(row, "tc"):
            cells += ["\n".join(self.blocks(cell)), *[""] * (int(_value(cell, "tcPr/gridSpan") or 1) - 1)]
        return cells

    def _inline(self, element: Element) -> str:
        name = tag(element)
        if name == "t":
            return element.text or ""
        if name in CHARACTERS or name in UNSEEN:
            return CHARACTERS.get(name, "")
        if name in ("footnoteReference", "endnoteReference"):
            return _note_mark(name, element)
        if name == "txbxContent":
            return "\n" + "\n".join(self.blocks(element)) + "\n"
        text = "".join(map(self._inline, element))
        link = self._links.get(attribute(element, "id") or "") if name == "hyperlink" else None
        return f"[{text}]({link.target})" if link else text

    def _marker(self, paragraph: Element) -> str:
        """A style's id is translated, but its name stays English."""
        style_id = _value(paragraph, "pPr/pStyle")
        style = self._styles.get(style_id) if style_id else None
        if heading := re.fullmatch(r"heading ?([1-9])|title", (_value(style, "name") or style_id or "").lower()):
            return "#" * min(int(heading[1] or 1), 6) + " "
        list_id = _value(paragraph, "pPr/numPr/numId") or _value(style, "pPr/numPr/numId")
        if not list_id or list_id == "0":
            return ""
        depth = int(_value(paragraph, "pPr/numPr/ilvl") or 0)
        level = self._levels.get((list_id, str(depth)))
        counts = self._counts.setdefault(list_id, Counter())
        counts[depth] += 1
        for deeper in [other for other in counts if other > depth]:
            del counts[deeper]
        if _value(level, "numFmt") in (None, "bullet", "none"):
            return "    " * depth + "- "
        return "    " * depth + f"{int(_value(level, 'start') or 1) + counts[depth] - 1}. "
