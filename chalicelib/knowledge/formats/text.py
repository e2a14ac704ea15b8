"""Turns bytes into text."""

import io
import re

from chalicelib.knowledge.formats.document import Unreadable

CONTROLS = re.compile(r"[\0-\x08\x0e-\x1a]")
SAMPLE_CHARACTERS = 4096


def decode(data: bytes, charset: str | None = None) -> str:
    """Decodes by the declared charset, or else by the detected one. Bytes that do not fit become U+FFFD."""
    import webencodings

    declared = webencodings.lookup(charset or "")  # a charset's name means what it does to a browser
    text: str = webencodings.decode(data, declared, "replace")[0] if declared else data.decode(_detect(data), "replace")
    if _is_binary(text[:SAMPLE_CHARACTERS]):
        raise Unreadable(
            "The file is not PDF, DOCX, PPTX, XLSX, ODT, RTF, EPUB, EML, an image or text, "
            "so it has no text that can be read."
        )
    return io.StringIO(text.replace("\0", ""), newline=None).read()


def _detect(data: bytes) -> str:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    unmarked = ("utf-16-le", "utf-16-be")  # or one stray NUL turns a short text into Chinese
    lookalikes = ("cp1250", "cp1257", "cp1258", "cp874", "tis-620")  # or a Western price list's £ becomes Ł
    found = chardet.detect(
        data, encoding_era=era, exclude_encodings=unmarked + lookalikes, prefer_superset=True, max_bytes=len(data) + 1
    )
    return found["encoding"] or "utf-8"


def _is_binary(sample: str) -> bool:
    """A database's export may hold a stray control character, and is still text."""
    return len(CONTROLS.findall(sample)) > 1 + len(sample) // 20
