"""jsonschema with a limit on its work. A short schema can ask for years of it, by a pattern or by nested `$ref`s."""

import json
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import regex  # type: ignore[import-untyped]
from jsonschema import Draft202012Validator, SchemaError, validators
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

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


class Unusable(Exception):
    pass


def _seconds_left() -> float:
    if (left := _deadline.get() - time.thread_time()) <= 0:
        raise TimeoutError
    return min(left, CPU_SECONDS)


class _Timed(dict[str, Any]):
    """A part of a schema. Whatever the draft, jsonschema calls `get` on each part that it enters."""

    def get(self, *arguments: Any) -> Any:
        _seconds_left()
        return super().get(*arguments)


def _compile(pattern: str) -> Any:
    """`regex` writes counted repeats out when it compiles, and has no time limit there."""
    of_groups = math.prod(max(int(count), 1) for count in regex.findall(r"\)\s*\{(\d+)", pattern))
    if of_groups * max(map(int, regex.findall(r"(?<!\\[ux])\{(\d+)", pattern)), default=1) > MAX_REPEATS:
        raise Unusable(f"the pattern {pattern[:100]!r} has too many counted repeats")
    try:
        return regex.compile(pattern)
    except regex.error as error:
        raise Unusable(f"the pattern {pattern[:100]!r} is not a regular expression ({error})") from None


def _search(pattern: str, text: str) -> Any:
    return _compile(pattern).search(text, timeout=_seconds_left(), concurrent=True)


def _install_limits() -> None:
    """`re` cannot be stopped, and `uniqueItems` compares every pair.

    Keywords replaced through `validators.extend` would leave gaps: a part with a `$schema` of its own goes back to
    the stock validator, and `unevaluatedProperties` matches patterns in a private helper.
    """
    for name in ("_keywords", "_legacy_keywords", "_utils"):
        vars(import_module(f"jsonschema.{name}"))["re"] = SimpleNamespace(search=_search)
    helpers = vars(import_module("jsonschema._utils"))
    equal = helpers["equal"]
    helpers["equal"] = lambda one, two: _seconds_left() and equal(one, two)


_install_limits()


@contextmanager
def bounded(schema: JsonObject, value: JsonValue) -> Iterator[Validator]:
    """Whatever the schema's fault, what comes out of the block is `Unusable`."""
    seconds = CPU_SECONDS * min(1 + len(json.dumps(value)) // BYTES_A_SECOND, MOST_TIMES)
    token = _deadline.set(time.thread_time() + seconds)
    try:
        timed = json.loads(json.dumps(schema), object_hook=_Timed)
        # With an empty registry, jsonschema fetches no remote $ref.
        yield validators.validator_for(timed, Draft202012Validator)(timed, registry=Registry())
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
