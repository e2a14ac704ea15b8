"""A masked number in a tool's input. A model writes its placeholder as a string, which the tool would refuse."""

import json
import re
from collections.abc import Collection, Iterator

from pydantic import JsonValue

from chalicelib.resources.base import JsonObject

WHOLE_NUMBER = re.compile(r"[1-9][0-9]*")
DEEPEST_REFERENCE = 4


def with_numbers(arguments: str, schema: JsonObject, numbers: Collection[str]) -> str:
    """The arguments with each of these strings as a number, wherever the schema takes a number and no string."""

    def forms(part: JsonValue, depth: int = 0) -> Iterator[JsonObject]:
        if isinstance(part, dict) and depth < DEEPEST_REFERENCE:
            yield part
            *_, section, name = ["", *str(part.get("$ref")).split("/")]
            others = [_member(schema.get(section), name)]
            others += [other for keyword in ("anyOf", "oneOf", "allOf") for other in _listed(part.get(keyword))]
            for other in others:
                yield from forms(other, depth + 1)

    def typed(value: JsonValue, parts: list[JsonValue]) -> JsonValue:
        found = list({id(form): form for part in parts for form in forms(part)}.values())
        if isinstance(value, dict):
            return {
                name: typed(each, [_member(form.get("properties"), name) for form in found])
                for name, each in value.items()
            }
        if isinstance(value, list):
            return [typed(each, [form.get("items") for form in found]) for each in value]
        types = [name for form in found for name in _listed(form.get("type"))]
        wants_number = "string" not in types and ("integer" in types or "number" in types)
        return int(value) if wants_number and isinstance(value, str) and value in numbers else value

    try:
        changed = typed(given := json.loads(arguments), [schema])
    except (ValueError, RecursionError):
        return arguments
    return arguments if changed == given else json.dumps(changed, ensure_ascii=False)


def _member(value: JsonValue, name: str) -> JsonValue:
    return value.get(name) if isinstance(value, dict) else None


def _listed(value: JsonValue) -> list[JsonValue]:
    return value if isinstance(value, list) else [value]
