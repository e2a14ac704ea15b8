"""Chooses the reader for a file. Those with large libraries are imported when needed, to keep the start quick."""

from chalicelib.knowledge.formats.document import ParsedFile, ParseRequest, Unreadable
from chalicelib.knowledge.formats.excel import read_excel
from chalicelib.knowledge.formats.media_types import CSV, EML, EPUB, HTML, ODT, OLE_START, PDF, RTF, TSV, ZIP_START
from chalicelib.knowledge.formats.package import EPUB_CONTAINER, Package
from chalicelib.knowledge.formats.sheets import read_csv, read_workbook
from chalicelib.knowledge.formats.slides import read_slides
from chalicelib.knowledge.formats.text import decode
from chalicelib.knowledge.formats.word import read_word

UNKNOWN_CHARACTERS = "Some characters could not be read, and stand as \ufffd."


def is_plain_text(data: bytes, media_type: str) -> bool:
    """Whether `read` will do no more than decode the file."""
    is_parsed = _is_packaged(media_type) or media_type in (PDF, HTML, CSV, TSV, RTF, EML)
    return not (is_parsed or data.startswith((ZIP_START, OLE_START)))


def read(data: bytes, request: ParseRequest) -> ParsedFile:
    found = _read(data, request)
    if request.media_type != EML and any("\ufffd" in page for page in found.pages) and not _holds_replacement(data):
        return found._replace(warnings=(*found.warnings, UNKNOWN_CHARACTERS))
    return found


def _holds_replacement(data: bytes) -> bool:
    """Whether a text file holds U+FFFD itself, so that nothing was lost in reading it."""
    return not data.startswith((ZIP_START, b"%PDF")) and "\ufffd".encode() in data


def _read(data: bytes, request: ParseRequest) -> ParsedFile:
    media_type = request.media_type
    if data.startswith(ZIP_START):
        return _read_package(Package(data))
    if data.startswith(OLE_START):
        return _read_compound_file(data)
    if _is_packaged(media_type):
        raise Unreadable("The file is damaged, or is not the document that its name or type says.")
    if media_type == PDF:
        from chalicelib.knowledge.formats.pdf.reader import read_pdf

        return read_pdf(data, request.most_scans)
    if media_type == RTF and (start := data.find(b"{\\rtf", 0, 100)) >= 0:
        from chalicelib.knowledge.formats.rich_text import read_rtf

        return ParsedFile([read_rtf(data[start:])])
    if media_type == EML:
        from chalicelib.knowledge.formats.mail import read_mail

        return read_mail(data, read)
    if media_type == HTML:
        return ParsedFile([read_html(data, request.base_url, request.charset)])
    text = decode(data, request.charset)
    return ParsedFile([read_csv(text) if media_type in (CSV, TSV) else text])


def read_html(data: bytes, base_url: str | None, charset: str | None = None) -> str:
    from chalicelib.knowledge.formats.html import markdown_of

    return markdown_of(decode(data, charset), base_url)


def _is_packaged(media_type: str) -> bool:
    return "officedocument" in media_type or media_type in (EPUB, ODT)


def _read_package(package: Package) -> ParsedFile:
    if package.is_document:
        package.check_size()
        part = package.main_part()
        readers = {"word": read_word, "ppt": read_slides, "xl": read_excel}
        if reader := readers.get(part.partition("/")[0]):
            return reader(package, part)
        if EPUB_CONTAINER in package.names:
            from chalicelib.knowledge.formats.epub import read_epub

            return read_epub(package)
        if "mimetype" in package.names and package.read("mimetype").startswith(ODT.encode()):
            from chalicelib.knowledge.formats.rich_text import read_odt

            return ParsedFile([read_odt(package)])
    raise Unreadable(
        "The file is an archive, but not a DOCX, PPTX, XLSX, ODT or EPUB document. Unpack it, or save it as one."
    )


def _read_compound_file(data: bytes) -> ParsedFile:
    """Reads the container of Office's older formats, which also wraps a newer file that has a password."""
    if "EncryptedPackage".encode("utf-16-le") in data:
        raise Unreadable("The document is encrypted. Upload a copy that opens with no password.")
    if "Workbook\0".encode("utf-16-le") in data and "WordDocument".encode("utf-16-le") not in data:
        return ParsedFile([read_workbook(data, {})])
    raise Unreadable("The file is in one of Office's older formats. Save it as DOCX, PPTX or EML.")
