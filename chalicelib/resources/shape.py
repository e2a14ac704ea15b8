"""The base of every record and request: snake_case in Python, camelCase in JSON."""

import secrets
import time
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, PlainSerializer, WithJsonSchema
from pydantic.alias_generators import to_camel

JsonObject = dict[str, JsonValue]


class Shape(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        allow_inf_nan=False,
        defer_build=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_none=True)

    def to_json(self) -> JsonObject:
        return self.model_dump(mode="json", exclude_none=True)


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("this time is out of range") from None


def iso(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


Time = Annotated[
    datetime,
    AfterValidator(_in_utc),
    PlainSerializer(iso, when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:@-]*$", max_length=128)]
"""An id that a caller may choose: safe in a URL path and in a storage key."""
Name = Annotated[str, Field(min_length=1, max_length=500)]


def now() -> datetime:
    return datetime.now(UTC)


def id_floor(prefix: str, seconds: float) -> str:
    """Sorts before every id made from that time on, and after every id made earlier."""
    return f"{prefix}_{max(round(seconds * 1e6), 0):015x}"


def new_id(prefix: str, at: datetime | None = None) -> str:
    """Ids sort by the time they were made, so a key range lists records in order."""
    return id_floor(prefix, at.timestamp() if at else time.time()) + secrets.token_hex(6)
