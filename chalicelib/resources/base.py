"""The base of every record and request: snake_case in Python, camelCase in JSON."""

import json
import re
import secrets
import time
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    SerializerFunctionWrapHandler,
    ValidationError,
    WithJsonSchema,
    model_serializer,
)
from pydantic.alias_generators import to_camel
from pydantic_core import from_json, to_json

from chalicelib.platform.errors import Invalid, Problem

S = TypeVar("S", bound=BaseModel)

JsonObject = dict[str, JsonValue]


class CamelModel(BaseModel):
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

    def narrow_to(self, shape: type[S]) -> S:
        """The fields that this has in common with another shape."""
        return shape(**{name: getattr(self, name) for name in shape.model_fields})

    def to_json(self) -> JsonObject:
        return self.model_dump(mode="json", exclude_none=True)


class CamelModelWithNulls(CamelModel):
    """Unset fields are usually left out of JSON. Here they say something, and stay as null."""

    @model_serializer(mode="wrap")
    def _keep_nulls(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # A return annotation would replace the fields in the JSON schema.
        return serialize(self) | {to_camel(name): None for name, value in self if value is None}


def read_json(text: str | bytes) -> JsonValue:
    """Raises `ValueError` also for NaN, and for a number such as 1e999, which no record can hold."""
    value: JsonValue = from_json(text, allow_inf_nan=False)
    json.dumps(value, allow_nan=False)
    return value


def parse_input(shape: type[S], text: str | bytes) -> S:
    """Reads a caller's JSON. Nothing is coerced: `"yes"` is no boolean. A null that does not fit counts as absent."""
    validate = partial(shape.model_validate_json, strict=True, by_name=False)
    try:
        try:
            return validate(text)
        except ValidationError as error:
            if not (nulls := [found["loc"] for found in error.errors(include_url=False) if found["input"] is None]):
                raise
        return validate(_without(nulls, text))
    except ValidationError as error:
        raise invalid_input(error) from None


def _without(nulls: list[tuple[int | str, ...]], text: str | bytes) -> bytes:
    """Only those that were refused: elsewhere, as in a JSON Schema's `const`, a null is a value."""
    whole = from_json(text)
    for location in nulls:
        node = whole
        for part in location:  # it also names the members of unions, which are no part of the JSON
            if isinstance(node, list) and isinstance(part, int):
                node = node[part]
            elif isinstance(node, dict) and part in node:
                node = node.pop(part) if node[part] is None else node[part]
    return to_json(whole)


def invalid_input(error: ValidationError) -> Invalid:
    """Names each wrong field, and never repeats a value, which may be a secret."""
    problems = [
        Problem(
            ".".join(str(part)[:100] for part in found["loc"]) or "body", found["msg"].removeprefix("Value error, ")
        )
        for found in error.errors(include_url=False, include_input=False)[:20]
    ]
    return invalid_fields(problems)


def invalid_fields(problems: list[Problem]) -> Invalid:
    return Invalid("; ".join(f"{path}: {message}" for path, message in problems[:3]), details=problems[:20])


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
Metadata = Annotated[
    dict[Annotated[str, Field(min_length=1, max_length=64)], Annotated[str, Field(max_length=512)]],
    Field(max_length=16, description="Up to 16 strings of the caller's own, which no model sees."),
]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$", max_length=200)]


def now() -> datetime:
    return datetime.now(UTC)


def id_floor(prefix: str, seconds: float) -> str:
    """Sorts before every id made from that time on, and after every id made earlier."""
    return f"{prefix}_{max(round(seconds * 1e6), 0):015x}"


def new_id(prefix: str, at: datetime | None = None) -> str:
    """Ids sort by the time they were made, so a key range lists records in order."""
    return id_floor(prefix, at.timestamp() if at else time.time()) + secrets.token_hex(6)


def is_id(prefix: str, text: str) -> bool:
    """Whether the text has the form that `new_id` gives."""
    return re.fullmatch(f"{prefix}_[0-9a-f]{{27}}", text) is not None
