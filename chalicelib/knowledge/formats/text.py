"""Turns bytes into text."""

import io
import re

from chalicelib.knowledge.formats.document import Unreadable

CONTROLS = re.compile(r"[\0-\x08\x0e-\x1a]")
SAMPLE_CHARACTERS = 4096
WEIGHTS = {"Windows-1252": 3}
"""A table with a few accents fits many code pages equally well, and a price list's £ would become Ł."""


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
    guesses = chardet.detect_all(
        data,
        ignore_threshold=True,
        encoding_era=era,
        exclude_encodings=unmarked,
        prefer_superset=True,
        max_bytes=len(data) + 1,
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * WEIGHTS.get(guess["encoding"] or "", 1))
    return best["encoding"] or "utf-8"


def _is_binary(sample: str) -> bool:
    """A database's export may hold a stray control character, and is still text."""
    return len(CONTROLS.findall(sample)) > 1 + len(sample) // 20
