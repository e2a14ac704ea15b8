"""The text of a file, for attachments and knowledge bases."""

from chalicelib.knowledge.extraction.files import NO_TEXT, Extraction, extract, refuse_oversized

__all__ = ["NO_TEXT", "Extraction", "extract", "refuse_oversized"]
