"""Chooses the reader for a file, and reads plain text and web pages."""

import io
import re
from urllib.parse import urljoin

from chalicelib.knowledge.formats.document import ParsedFile, ParseRequest, Unreadable
from chalicelib.knowledge.formats.media_types import CSV, HTML, OLE_START, PDF, TSV, ZIP_START
from chalicelib.knowledge.formats.office import OfficePackage, read_slides, read_word
from chalicelib.knowledge.formats.pdf import read_pdf
from chalicelib.knowledge.formats.tables import read_csv, read_workbook

CONTROLS = re.compile(r"[\0-\x08\x0e-\x1a]")
SAMPLE_CHARACTERS = 4096


def is_plain_text(data: bytes, media_type: str) -> bool:
    """Whether `read` will do no more than decode the file."""
    return not (
        data.startswith((ZIP_START, OLE_START)) or _is_office(media_type) or media_type in (PDF, HTML, CSV, TSV)
    )


def read(data: bytes, request: ParseRequest) -> ParsedFile:
    media_type = request.media_type
    if data.startswith(ZIP_START):
        return _read_package(OfficePackage(data))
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


def _read_package(package: OfficePackage) -> ParsedFile:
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
    """Reads the container of Office's older formats, which also wraps a newer file that has a password."""
    if "EncryptedPackage".encode("utf-16-le") in data:
        raise Unreadable("The document is encrypted. Upload a copy that opens with no password.")
    if "Workbook\0".encode("utf-16-le") in data and "WordDocument".encode("utf-16-le") not in data:
        return ParsedFile([read_workbook(data)])
    raise Unreadable("The file is in one of Office's older formats. Save it as DOCX or PPTX.")


def decode(data: bytes) -> str:
    """Decodes by the byte order mark, or as UTF-8 or Windows-1252. Left to guess, detectors misread short texts."""
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup
    if text is None or decoded.contains_replacement_characters or _is_binary(text[:SAMPLE_CHARACTERS]):
        raise Unreadable(
            "The file is not PDF, DOCX, PPTX, XLSX, an image, or text in UTF-8, UTF-16 or Windows-1252, "
            "so it has no text that can be read."
        )
    return io.StringIO(text.replace("\0", ""), newline=None).read()


def _is_binary(sample: str) -> bool:
    """A database's export may hold a stray control character, and is still text."""
    return len(CONTROLS.findall(sample)) > 1 + len(sample) // 20


def read_html(data: bytes, base_url: str | None) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(decode(data), "html.parser")
    for unseen in page.select("script, style, template, noscript, svg"):
        unseen.decompose()
    for embedded in page.select('img[src^="data:" i]'):
        embedded.replace_with(str(embedded.get("alt", "")))
    if base_url:
        declared = page.select_one("base[href]")
        base_url = _absolute(base_url, str(declared["href"])) if declared else base_url
        for name, link in (("a", "href"), ("img", "src")):
            for element in page.select(f"{name}[{link}]"):
                element[link] = _absolute(base_url, str(element[link]))
    converter = MarkdownConverter(
        heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False, table_infer_header=True
    )
    return str(converter.convert_soup(page)).strip()


def _absolute(base_url: str, link: str) -> str:
    try:
        return urljoin(base_url, link)
    except ValueError:
        return link
