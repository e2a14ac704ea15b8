"""PPTX, as Markdown: a page for each slide, with its speaker's notes."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from chalicelib.knowledge.formats.package import Package, attribute, tag
from chalicelib.knowledge.formats.tables import markdown_table

FURNITURE = {"sldNum", "dt", "ftr", "hdr"}


def read_slides(package: Package, part: str) -> list[str]:
    """In the order of the show, which is not that of the parts' names."""
    relations = package.relations(part)
    listed = package.xml(part).iterfind("{*}sldIdLst/{*}sldId")
    return [_slide(package, relations[attribute(slide, "id") or ""].target) for slide in listed]


def _slide(package: Package, part: str) -> str:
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
