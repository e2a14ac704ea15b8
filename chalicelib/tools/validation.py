"""jsonschema with a limit on its work. A short schema can ask for years of it, by a pattern or by nested `$ref`s."""

import json
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import product
from typing import Any

import regex  # type: ignore[import-untyped]
from jsonschema import SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from pydantic import JsonValue
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from chalicelib.resources.base import JsonObject

CPU_SECONDS = 1.0
BYTES_A_SECOND, MOST_TIMES = 50_000, 10
"""Honest work grows with what is checked, so that earns more time, up to a point."""
MAX_REPEATS = 100_000

Errors = Iterator[ValidationError]
Keyword = Callable[[Any, Any, Any, Any], Errors | None]

_STOCK: dict[str, Any] = dict(validators.Draft202012Validator.VALIDATORS)
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


class Unusable(Exception):
    """The schema cannot be used. The message says why."""


def _seconds_left() -> float:
    if (left := _deadline.get() - time.thread_time()) <= 0:
        raise TimeoutError
    return min(left, CPU_SECONDS)


class _TimedSchema(dict[str, Any]):
    """A part of a schema. Whatever the draft, jsonschema calls `get` on each part that it enters."""

    def get(self, *arguments: Any) -> Any:
        _seconds_left()
        return super().get(*arguments)


class _TimedItems(list[Any]):
    """An array that looks at the clock before it gives each item."""

    def __iter__(self) -> Iterator[Any]:
        return (item for item in super().__iter__() if _seconds_left())


def _compile(pattern: str) -> Any:
    """`regex` writes counted repeats out when it compiles, and has no time limit there."""
    of_groups = math.prod(max(int(count), 1) for count in regex.findall(r"\)\s*\{(\d+)", pattern))
    if of_groups * max(map(int, regex.findall(r"(?<!\\[ux])\{(\d+)", pattern)), default=1) > MAX_REPEATS:
        raise Unusable(f"the pattern {pattern[:100]!r} has too many counted repeats")
    try:
        return regex.compile(pattern)
    except regex.error as error:
        raise Unusable(f"the pattern {pattern[:100]!r} is not a regular expression ({error})") from None


def _matches(patterns: Iterable[str], text: str) -> bool:
    return any(_compile(each).search(text, timeout=_seconds_left(), concurrent=True) for each in patterns)


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, str) and not _matches([pattern], instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, parts: Any, instance: Any, schema: Any) -> Errors:
    for pattern, name in product(parts, instance) if isinstance(instance, dict) else ():
        if _matches([pattern], name):
            yield from validator.descend(instance[name], parts[pattern], path=name, schema_path=pattern)


def _additional_properties(validator: Any, part: Any, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, dict):
        patterns, named = schema.get("patternProperties", ()), {"properties": schema.get("properties", {})}
        rest = {
            name: instance[name] for name in instance if name in named["properties"] or not _matches(patterns, name)
        }
        for error in _STOCK["additionalProperties"](validator, part, rest, named):
            if patterns and not part:
                error.message += f"; other names must match one of {list(patterns)}"
            yield error


def _unique_items(validator: Any, wanted: Any, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, list):
        yield from _STOCK["uniqueItems"](validator, wanted, _TimedItems(instance), schema)


def _unevaluated_properties(validator: Any, part: Any, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, dict):
        probe = _Probe(instance, schema)
        list(validator.iter_errors(probe))
        rest = {name: value for name, value in instance.items() if name not in probe.evaluated}
        yield from _STOCK["unevaluatedProperties"](validator, part, rest, {})


class _Probe(dict[str, Any]):
    """Stands in for an object, to collect the names of its properties that a schema evaluates.

    It is validated like any value, since that is jsonschema's only public way to follow a reference.
    """

    def __init__(self, instance: dict[str, Any], asking: Any) -> None:
        super().__init__(instance)
        self._instance, self._asking = instance, asking
        self.evaluated: set[str] = set()

    def visit(self, keyword: str, validator: Any, value: Any, schema: Any) -> Errors:
        def holds(part: Any) -> bool:
            return next(validator.descend(self._instance, part), None) is None

        applied = []
        match keyword:
            case "properties":
                self.evaluated.update(value)
            case "patternProperties":
                self.evaluated.update(name for name in self if _matches(value, name))
            case "additionalProperties":
                self.evaluated.update(self)
            case "unevaluatedProperties" if schema is not self._asking:
                self.evaluated.update(self)
            case "allOf" | "anyOf" | "oneOf":
                applied = list(filter(holds, value))
            case "if":
                applied = [value, schema.get("then", True)] if holds(value) else [schema.get("else", True)]
        for part in applied:
            yield from validator.descend(self, part)


def _keyword(name: str, check: Keyword) -> Keyword:
    if name in ("$ref", "$dynamicRef", "$recursiveRef", "dependentSchemas"):  # these only pass the value on
        return check

    def check_or_visit(validator: Any, value: Any, instance: Any, schema: Any) -> Errors | None:
        if isinstance(instance, _Probe):
            return instance.visit(name, validator, value, schema)
        return check(validator, value, instance, schema)

    return check_or_visit


def _register(draft: Any, version: str) -> Any:
    """Replaces a draft's keywords that use `re`, which cannot be stopped, or that compare every pair of items.

    With a `version`, jsonschema also picks the new class for a part that names the draft in a `$schema` of its own.
    """
    replaced: dict[str, Keyword] = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "unevaluatedProperties": _unevaluated_properties,
        "uniqueItems": _unique_items,
    }
    keywords = {name: _keyword(name, replaced.get(name, check)) for name, check in draft.VALIDATORS.items()}
    return validators.extend(draft, keywords, version)  # type: ignore[no-untyped-call]


_register(validators.Draft3Validator, "draft3")
_register(validators.Draft4Validator, "draft4")
_register(validators.Draft6Validator, "draft6")
_register(validators.Draft7Validator, "draft7")
_register(validators.Draft201909Validator, "draft2019-09")
_DEFAULT_DRAFT = _register(validators.Draft202012Validator, "draft2020-12")


@contextmanager
def bounded(schema: JsonObject, value: JsonValue) -> Iterator[Validator]:
    """Whatever the schema's fault, what comes out of the block is `Unusable`."""
    seconds = CPU_SECONDS * min(1 + len(json.dumps(value)) // BYTES_A_SECOND, MOST_TIMES)
    token = _deadline.set(time.thread_time() + seconds)
    try:
        timed = json.loads(json.dumps(schema), object_hook=_TimedSchema)
        # With an empty registry, jsonschema fetches no remote $ref.
        yield validators.validator_for(timed, _DEFAULT_DRAFT)(timed, registry=Registry())
    except Unusable:
        raise
    except TimeoutError:
        raise Unusable(f"checking took longer than the limit of {seconds:g} s") from None
    except RecursionError:
        raise Unusable("a $ref leads back to itself, or the nesting is too deep") from None
    except Unresolvable as error:
        raise Unusable(f"the $ref {str(error.ref)[:100]!r} points to nothing inside the schema") from None
    except SchemaError as error:
        raise Unusable(f"{'.'.join(map(str, error.absolute_path))[:200]}: {error.message[:300]}") from None
    except Exception as error:  # a malformed keyword fails in whatever way its code happens to
        raise Unusable(f"a keyword has a value of the wrong kind ({type(error).__name__})") from None
    finally:
        _deadline.reset(token)


def inspect(schema: JsonObject) -> None:
    with bounded(schema, schema) as validator:
        # The format check would refuse patterns such as \p{L}, which JSON Schema allows and `re` does not.
        validator.check_schema(schema, format_checker=None)  # type: ignore[call-arg]
        root = Resource.from_contents(schema, DRAFT202012)
        _inspect_part(root, Registry().resolver_with_root(root))
        for probe in (None, JsonObject()):  # meets a $ref that goes round without entering the value
            list(validator.iter_errors(probe))


def _inspect_part(part: Resource[Any], resolver: Any) -> None:
    _seconds_left()
    if isinstance(keywords := part.contents, dict):
        if "$ref" in keywords:
            resolver.lookup(keywords["$ref"])
        for pattern in (keywords.get("pattern", ""), *keywords.get("patternProperties", ())):
            _compile(pattern)
    for inner in part.subresources():
        _inspect_part(inner, resolver.in_subresource(inner))
