"""The text of a file, for attachments and knowledge bases."""

from chalicelib.knowledge.extraction.files import Extraction, extract, refuse_oversized

__all__ = ["Extraction", "extract", "refuse_oversized"]
