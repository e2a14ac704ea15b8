"""Choosing the reader for a file."""

from chalicelib.knowledge.formats.document import ParsedFile, Request, Unreadable
from chalicelib.knowledge.formats.html import read_html
from chalicelib.knowledge.formats.media_types import CSV, HTML, OLE_START, PDF, TSV, ZIP_START
from chalicelib.knowledge.formats.package import Package
from chalicelib.knowledge.formats.pdf import read_pdf
from chalicelib.knowledge.formats.slides import read_slides
from chalicelib.knowledge.formats.tables import read_csv, read_workbook
from chalicelib.knowledge.formats.text import decode
from chalicelib.knowledge.formats.word import read_word


def is_plain_text(data: bytes, media_type: str) -> bool:
    """Whether `read` will do no more than decode it."""
    return not (
        data.startswith((ZIP_START, OLE_START)) or _is_office(media_type) or media_type in (PDF, HTML, CSV, TSV)
    )


def read(data: bytes, request: Request) -> ParsedFile:
    media_type = request.media_type
    if data.startswith(ZIP_START):
        return _read_package(Package(data))
    if data.startswith(OLE_START):
        return _read_compound_file(data)
    if _is_office(media_type):
        raise Unreadable("The file is damaged, or is not the Office document that its name or type says.")
    if media_type == PDF:
        return read_pdf(data, request.most_scans)
    if media_type == HTML:
        return ParsedFile([read_html(data, request.base_url)])
    text = decode(data)
    return ParsedFile([read_csv(text) if media_type in (CSV, TSV) else text])


def _is_office(media_type: str) -> bool:
    return "officedocument" in media_type


def _read_package(package: Package) -> ParsedFile:
    if package.is_document:
        package.check_size()
        part = package.main_part()
        if part.startswith("word/"):
            return ParsedFile([read_word(package, part)])
        if part.startswith("ppt/"):
            return ParsedFile(read_slides(package, part), paged=True)
        if part.startswith("xl/"):
            return ParsedFile([read_workbook(package.data)])
    raise Unreadable("The file is an archive, but not a DOCX, PPTX or XLSX document. Unpack it, or save it as one.")


def _read_compound_file(data: bytes) -> ParsedFile:
    """The container of Office's older formats, which also wraps a newer file that has a password."""
    if "EncryptedPackage".encode("utf-16-le") in data:
        raise Unreadable("The document is encrypted. Upload a copy that opens with no password.")
    if "Workbook\0".encode("utf-16-le") in data and "WordDocument".encode("utf-16-le") not in data:
        return ParsedFile([read_workbook(data)])
    raise Unreadable("The file is in one of Office's older formats. Save it as DOCX or PPTX.")
