"""Reading a long text a window at a time. Offsets and lengths count characters."""

from pydantic import Field

from chalicelib.providers.excerpts import cut
from chalicelib.resources.anonymization import Anonymization
from chalicelib.resources.base import CamelModel, JsonObject

DEFAULT_LENGTH = 8_000
MAX_LENGTH = 50_000


class WindowInput(CamelModel):
    offset: int = Field(0, ge=0, description="The character to start at.")
    length: int = Field(DEFAULT_LENGTH, ge=1, description="How many characters to read.")


def window(
    text: str, offset: int = 0, length: int = DEFAULT_LENGTH, anonymize: Anonymization | None = None
) -> JsonObject:
    """`offset` and `length` in the result are what was really read, so the next window starts at their sum."""
    offset, end = cut(text, offset, offset + min(length, MAX_LENGTH), anonymize)
    content = text[offset:end]
    return {"content": content, "offset": offset, "length": len(content), "totalLength": len(text)}
