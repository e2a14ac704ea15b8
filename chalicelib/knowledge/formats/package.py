"""A zip of XML parts, which is what Office, OpenDocument and EPUB files are."""

import io
import posixpath
from typing import NamedTuple
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from chalicelib.knowledge.formats.document import Oversized

UNPACKED_BYTES = 200 * 2**20
EPUB_CONTAINER = "META-INF/container.xml"
DOCUMENT_PARTS = {"[Content_Types].xml", "word/document.xml", "xl/workbook.xml", "content.xml", EPUB_CONTAINER}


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


def value(element: Element | None, path: str) -> str | None:
    """Returns the `val` of the descendant at a path such as `pPr/pStyle`, which is how OOXML states a property."""
    found = element.find("{*}" + path.replace("/", "/{*}")) if element is not None else None
    return None if found is None else attribute(found, "val") or found.get("val", "")


class Package:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self._zip = ZipFile(io.BytesIO(data))
        self.names = set(self._zip.namelist())

    @property
    def is_document(self) -> bool:
        return bool(self.names & DOCUMENT_PARTS)

    def check_size(self) -> None:
        """Refuses a package by its declared sizes. `zipfile` never reads past them, so a false one gains nothing."""
        if sum(part.file_size for part in self._zip.infolist()) > UNPACKED_BYTES:
            raise Oversized(f"The document unpacks to more than the limit of {UNPACKED_BYTES // 2**20} MB.")

    def main_part(self) -> str:
        usual = ("word/document.xml", "ppt/presentation.xml", "xl/workbook.xml")
        return self.related("", "officeDocument") or next((name for name in usual if name in self.names), "")

    def read(self, name: str) -> bytes:
        return self._zip.read(name)

    def with_part(self, name: str, content: bytes) -> bytes:
        """Returns the package's bytes with one part replaced."""
        buffer = io.BytesIO()
        with ZipFile(buffer, "w") as copy:
            for other in self._zip.namelist():
                copy.writestr(other, content if other == name else self.read(other))
        return buffer.getvalue()

    def xml(self, name: str | None) -> Element:
        from defusedxml.ElementTree import fromstring

        return fromstring(self.read(name)) if name else Element("absent")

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
