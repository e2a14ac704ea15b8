"""PDF: the text of each page, and a picture of each page that is a scan."""

import base64
import struct
import time
import zlib
from typing import Any

import pypdfium2
from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE, FPDF_PAGEOBJ_PATH

from chalicelib.knowledge.formats.document import ParsedFile, Unreadable
from chalicelib.knowledge.formats.pdf.layout import Block, Paragraph, markdown_pages, read_blocks

SCAN_PIXELS = 1568
"""The longer side. Vision models scale anything larger down."""
STAMP_CHARACTERS = 60
"""A scanner's app or a page number may add this much real text to a scan."""
LAYOUT_SECONDS = 35
"""After this, pages are read as plain text, which is much quicker, so that a long file ends within the time limit."""


def read_pdf(data: bytes, most_scans: int) -> ParsedFile:
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Unreadable("The PDF is encrypted. Upload a copy that opens with no password.") from None
        raise Unreadable("The PDF is damaged or incomplete, and cannot be opened.") from None
    warnings = []
    if pdf.get_formtype() == pypdfium2.raw.FORMTYPE_XFA_FULL:
        warnings.append("The PDF is an XFA form, whose fields were not read. Print it to a PDF, and upload that.")
    pdf.init_forms()
    pages: list[list[Block]] = []
    scans: dict[int, str | None] = {}
    plain_from, hurry_at = 0, time.monotonic() + LAYOUT_SECONDS
    for index in range(len(pdf)):
        try:
            page = pdf[index]
        except pypdfium2.PdfiumError:
            pages.append([])
            warnings.append(f"Page {index + 1} is damaged, and was not read.")
            continue
        # PDFium puts U+FFFE where a word is hyphenated across lines.
        text = page.get_textpage().get_text_range().replace("\ufffe", "").replace("\r\n", "\n").strip()
        if time.monotonic() < hurry_at:
            pages.append(read_blocks(page, pdf.formenv))
        else:
            pages.append([Paragraph(text)])
            plain_from = plain_from or index + 1
        if len(text) <= STAMP_CHARACTERS and _is_pictured(page, has_text=bool(text)):
            scans[index] = base64.b64encode(_picture(page)).decode() if len(scans) < most_scans else None
        page.close()
    if plain_from:
        warnings.append(f"From page {plain_from} on, there was time only for plain text. Upload the PDF in parts.")
    return ParsedFile(markdown_pages(pages), paged=True, scans=scans, warnings=tuple(warnings))


def _is_pictured(page: Any, *, has_text: bool) -> bool:
    """Whether a page needs OCR: it has drawings and no text, or an image covers most of it."""
    if not has_text:
        return any(True for _ in page.get_objects([FPDF_PAGEOBJ_IMAGE, FPDF_PAGEOBJ_PATH]))
    width, height = page.get_size()
    boxes = (image.get_bounds() for image in page.get_objects([FPDF_PAGEOBJ_IMAGE]))
    return any((right - left) * (top - bottom) > width * height / 2 for left, bottom, right, top in boxes)


def _picture(page: Any) -> bytes:
    """Renders a page as a greyscale PNG. Pillow would write it too, but has no room in a Lambda bundle."""
    bitmap = page.render(scale=SCAN_PIXELS / max(page.get_size()), grayscale=True)
    pixels = bytes(bitmap.buffer)
    rows = (b"\0" + pixels[start : start + bitmap.width] for start in range(0, len(pixels), bitmap.stride))
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", bitmap.width, bitmap.height, 8, 0, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(rows)),
        b"IEND",
    )
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
