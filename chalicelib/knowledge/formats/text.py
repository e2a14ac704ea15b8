"""Plain text and Markdown."""

import io

from chalicelib.knowledge.formats.document import Unreadable


def decode(data: bytes) -> str:
    """Given every code page to choose from, the detector takes a short Western text for Korean or Arabic."""
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=100).best()
    if match is None or "\0" in str(match):
        raise Unreadable(
            "The file is not PDF, DOCX, PPTX, XLSX, an image, or text in UTF-8, UTF-16 or Windows-1252, "
            "so it has no text that can be read."
        )
    return io.StringIO(str(match), newline=None).read()
