"""JSON merge patches (RFC 7396) on records."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import JsonValue
from pydantic_core import to_json

from chalicelib.resources.base import CamelModel, JsonObject, parse_input

F = TypeVar("F", bound=CamelModel)
R = TypeVar("R", bound=CamelModel)


def merge(base: JsonValue, patch: JsonValue) -> JsonValue:
    if not isinstance(patch, dict):
        return patch
    merged = dict(base) if isinstance(base, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = merge(merged.get(name), value)
    return merged


@dataclass(frozen=True)
class Patch(Generic[F]):
    """Changes to the fields of `F`. Whatever else the patch names is ignored."""

    fields: type[F]
    changes: JsonObject

    def merged(self, current: CamelModel) -> F:
        known = current.model_dump(mode="json", exclude_none=True, include=set(self.fields.model_fields))
        return parse_input(self.fields, to_json(merge(known, self.changes)))

    def apply(self, record: R) -> R:
        return record.model_copy(update=dict(self.merged(record)))
