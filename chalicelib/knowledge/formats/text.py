"""Plain text and Markdown."""

import io
import re

from chalicelib.knowledge.formats.document import Unreadable

CONTROLS = re.compile(r"[\0-\x08\x0e-\x1a]")
SAMPLE_CHARACTERS = 4096


def decode(data: bytes) -> str:
    """By its byte order mark, or else in this order. Left to guess, detectors misread short texts, even in UTF-8."""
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
