"""Reads Word and PowerPoint files, which are zips of XML parts, as Markdown."""

import io
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from chalicelib.knowledge.formats.document import Oversized
from chalicelib.knowledge.formats.tables import markdown_table

UNPACKED_BYTES = 200 * 2**20

CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
UNSEEN = {"pPr", "rPr", "del", "moveFrom", "Fallback"}
"""Formatting, tracked deletions, and the second copy of a text box that is kept for old readers."""

FURNITURE = {"sldNum", "dt", "ftr", "hdr"}


class Relation(NamedTuple):
    kind: str
    target: str
    """A part's name, or a link's URL."""


def tag(element: Element) -> str:
    """Strict and transitional OOXML differ only in their namespaces, so names are read without them."""
    return element.tag.rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str | None:
    """Finds only an attribute that has a namespace, so `r:id` and never `id`."""
    found = element.attrib.items() if element is not None else ()
    return next((value for key, value in found if key.endswith(f"}}{name}")), None)


class OfficePackage:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self._zip = ZipFile(io.BytesIO(data))
        self.names = set(self._zip.namelist())

    @property
    def is_document(self) -> bool:
        return bool(self.names & {"[Content_Types].xml", "word/document.xml", "xl/workbook.xml", "content.xml"})

    def check_size(self) -> None:
        """Refuses a package by its declared sizes. `zipfile` never reads past them, so a false one gains nothing."""
        if sum(part.file_size for part in self._zip.infolist()) > UNPACKED_BYTES:
            raise Oversized(f"The document unpacks to more than the limit of {UNPACKED_BYTES // 2**20} MB.")

    def main_part(self) -> str:
        usual = ("word/document.xml", "ppt/presentation.xml", "xl/workbook.xml")
        return self.related("", "officeDocument") or next((name for name in usual if name in self.names), "")

    def xml(self, name: str | None) -> Element:
        from defusedxml.ElementTree import fromstring

        return fromstring(self._zip.read(name)) if name else Element("absent")

    def relations(self, part: str) -> dict[str, Relation]:
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        relations = {}
        for found in self.xml(listing) if listing in self.names else ():
            target = found.get("Target", "")
            if found.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join(folder, target)).lstrip("/")
            relations[found.get("Id", "")] = Relation(found.get("Type", "").rpartition("/")[2], target)
        return relations

    def related(self, part: str, kind: str) -> str | None:
        targets = (relation.target for relation in self.relations(part).values() if relation.kind == kind)
        return next((target for target in targets if target in self.names), None)


def read_word(package: OfficePackage, part: str) -> str:
    reader = _WordReader(package, part)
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
    """Finds the children with a name, also through the content controls and tracked insertions that may wrap them."""
    for child in element:
        if tag(child) == name:
            yield child
        elif tag(child) not in UNSEEN:
            yield from _within(child, name)


class _WordReader:
    def __init__(self, package: OfficePackage, part: str) -> None:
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


def read_slides(package: OfficePackage, part: str) -> list[str]:
    """Returns each slide's text in the order of the show, which is not that of the parts' names."""
    relations = package.relations(part)
    listed = package.xml(part).iterfind("{*}sldIdLst/{*}sldId")
    return [_slide(package, relations[attribute(slide, "id") or ""].target) for slide in listed]


def _slide(package: OfficePackage, part: str) -> str:
    blocks = list(_blocks(package.xml(part)))
    if notes := "\n".join(_blocks(package.xml(package.related(part, "notesSlide")))):
        blocks.append(f"Notes: {notes}")
    return "\n\n".join(blocks)


def _blocks(element: Element) -> Iterator[str]:
    for child in element:
        if tag(child) == "sp":
            placeholder = child.find(".//{*}ph")
            role = None if placeholder is None else placeholder.get("type")
            if role not in FURNITURE and (text := _text(child)):
                yield f"## {' '.join(text.split())}" if role in ("title", "ctrTitle") else text
        elif tag(child) == "tbl":
            yield markdown_table([_text(cell) for cell in row.iterfind("{*}tc")] for row in child.iterfind("{*}tr"))
        elif tag(child) != "Fallback":
            yield from _blocks(child)


def _text(shape: Element) -> str:
    lines = (
        "".join("\n" if tag(piece) == "br" else piece.text or "" for piece in line.iter() if tag(piece) in ("t", "br"))
        for line in shape.iterfind(".//{*}p")
    )
    return "\n".join(line for line in lines if line.strip())
