"""Reads a PowerPoint file as Markdown, a page for each slide."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from chalicelib.knowledge.formats.document import ParsedFile
from chalicelib.knowledge.formats.drawings import Drawings, paragraph_text
from chalicelib.knowledge.formats.numbering import numeral
from chalicelib.knowledge.formats.package import Package, attribute, tag
from chalicelib.knowledge.formats.tables import Cell, markdown_table, spread

FURNITURE = {"sldNum", "dt", "ftr", "hdr"}


def read_slides(package: Package, part: str) -> ParsedFile:
    """Reads the slides in the order of the show, which is not that of the parts' names."""
    relations, pages, warnings = package.relations(part), [], []
    for number, listed in enumerate(package.xml(part).iterfind("{*}sldIdLst/{*}sldId"), 1):
        name = relations[attribute(listed, "id") or ""].target
        slide, drawings = package.xml(name), Drawings(package, name)
        blocks = list(filter(None, _blocks(slide, drawings)))
        if not blocks and slide.find(".//{*}pic") is not None:
            warnings.append(f"Slide {number} is only a picture, which was not read.")
        if notes := "\n".join(filter(None, _blocks(package.xml(package.related(name, "notesSlide")), drawings))):
            blocks.append(f"Notes: {notes}")
        pages.append("\n\n".join(blocks))
        warnings += [f"Slide {number}: {warning}" for warning in drawings.warnings]
    return ParsedFile(pages, paged=True, warnings=tuple(warnings))


def _blocks(element: Element, drawings: Drawings) -> Iterator[str]:
    for child in element:
        if tag(child) == "sp":
            placeholder = child.find(".//{*}ph")
            role = None if placeholder is None else placeholder.get("type")
            if role not in FURNITURE and (text := _text(child)):
                yield f"## {' '.join(text.split())}" if role in ("title", "ctrTitle") else text
        elif tag(child) == "tbl":
            yield markdown_table(spread([_cells(row) for row in child.iterfind("{*}tr")]))
        elif tag(child) == "pic":
            yield from (
                f"Picture: {found.get('descr')}" for found in child.iterfind("*/{*}cNvPr") if found.get("descr")
            )
        elif tag(child) in Drawings.TAGS:
            yield drawings.read(child)
        elif tag(child) != "Fallback":
            yield from _blocks(child, drawings)


def _cells(row: Element) -> list[Cell]:
    return [
        Cell(_text(cell), int(cell.get("rowSpan", 1)), int(cell.get("gridSpan", 1)))
        for cell in row.iterfind("{*}tc")
        if not {cell.get("hMerge"), cell.get("vMerge")} & {"1", "true"}
    ]


def _text(shape: Element) -> str:
    lines: list[str] = []
    counts: dict[int, int] = {}
    for paragraph in shape.iterfind(".//{*}p"):
        if text := paragraph_text(paragraph):
            depth = next((int(found.get("lvl", 0)) for found in paragraph.iterfind("{*}pPr")), 0)
            numbered = paragraph.find("{*}pPr/{*}buAutoNum")
            counts = {other: count for other, count in counts.items() if other < depth + (numbered is not None)}
            if numbered is not None:
                counts[depth] = counts.get(depth, int(numbered.get("startAt", 1)) - 1) + 1
                text = f"{numeral(counts[depth], numbered.get('type', ''))}. {text}"
            lines.append(text)
    return "\n".join(lines)
