"""JSON Schemas that come from outside: checking them, and checking values against them. Nothing is ever fetched.

Both checks can take seconds for a hostile schema, so call them from a thread.
"""

import json
from itertools import islice

from pydantic import JsonValue

from chalicelib.platform.errors import Invalid, Problem, Unprocessable
from chalicelib.resources.base import JsonObject

MAX_SCHEMA_BYTES = 256 * 2**10


def check_schema(schema: JsonObject, path: str) -> None:
    from chalicelib.tools import validation

    if len(json.dumps(schema)) > MAX_SCHEMA_BYTES:
        raise Invalid.field(path, f"the schema is larger than the limit of {MAX_SCHEMA_BYTES // 2**10} KB")
    try:
        validation.inspect(schema)
    except validation.Unusable as error:
        raise Invalid.field(path, f"this is not a usable JSON Schema: {error}") from None


def problems_with(schema: JsonObject, value: JsonValue, whole: str = "input") -> list[Problem]:
    """The first few. `whole` names the value itself."""
    from chalicelib.tools import validation

    try:
        with validation.bounded(schema, value) as validator:
            errors = list(islice(validator.iter_errors(value), 10))
    except validation.Unusable as error:
        message = f"The {whole} cannot be checked against its schema: {error}."
        raise Unprocessable(message, code="unusable_schema") from None
    return [Problem(".".join(map(str, error.absolute_path))[:200] or whole, _short(error.message)) for error in errors]


def _short(message: str) -> str:
    """A message begins with the value, which may be long, and ends with what is wrong."""
    return message if len(message) <= 300 else f"{message[:100]} … {message[-200:]}"


def listed(problems: list[Problem]) -> str:
    return "; ".join(f"{path}: {message}" for path, message in problems)


def check_input(schema: JsonObject, value: JsonValue) -> None:
    if problems := problems_with(schema, value):
        raise Unprocessable(f"The input does not fit the schema: {listed(problems)}", details=problems)
