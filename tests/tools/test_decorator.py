from __future__ import annotations

import asyncio
import inspect
import socket
import sys
import threading
from dataclasses import dataclass
from datetime import UTC, date, datetime
from enum import Enum
from typing import TYPE_CHECKING, Annotated

import pytest
from pydantic import BaseModel, Field, Strict

from chalicelib.platform.errors import Unprocessable
from chalicelib.tools.lifecycle import execute
from skerry import ToolContext, ToolError, tool

if TYPE_CHECKING:
    from decimal import Decimal

CONTEXT = ToolContext(scope=None, models=None, thread_id="thr_1")


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


class Item(BaseModel):
    size: Size


class Order(BaseModel):
    items: list[Item]


@dataclass
class Receipt:
    at: datetime


def call(function, **arguments):
    return execute(tool(function), CONTEXT, arguments)


@tool
def find(
    context: ToolContext,
    query: Annotated[str, "What to look for."],
    limit: Annotated[int, Field(ge=1, description="The most results.")] = 5,
    since: date | None = None,
):
    """Finds orders.

    The newest come first.
    """
    return [context.thread_id, query, limit, since]


def test_the_function_gives_the_name_and_description():
    assert (find.name, find.description) == ("find", "Finds orders.\n\nThe newest come first.")


def test_the_signature_gives_the_schema():
    assert find.input_schema == {
        "type": "object",
        "properties": {
            "query": {"type": "string", "description": "What to look for."},
            "limit": {"type": "integer", "minimum": 1, "default": 5, "description": "The most results."},
            "since": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}], "default": None},
        },
        "required": ["query"],
        "additionalProperties": False,
    }


async def test_a_call_gets_the_context_and_the_defaults():
    assert await execute(find, CONTEXT, {"query": "tea"}) == ["thr_1", "tea", 5, None]


def test_the_function_can_still_be_called():
    assert find(CONTEXT, "tea", limit=2) == ["thr_1", "tea", 2, None]


def test_the_function_keeps_its_signature():
    assert list(inspect.signature(find).parameters) == ["context", "query", "limit", "since"]


def test_options_become_the_tools_fields():
    options = {"name": "a", "description": "B.", "repeatable": True, "timeout_seconds": 5, "risk_tier": "high"}
    made = tool(**options)(lambda: None)
    assert {name: getattr(made, name) for name in options} == options


async def test_nested_input_arrives_as_its_types():
    async def first_size(order: Order):
        return repr(order.items[0].size)

    assert await call(first_size, order={"items": [{"size": "large"}]}) == repr(Size.LARGE)


async def test_a_strict_type_takes_its_json_form():
    def year(day: Annotated[date, Strict()]):
        return day.year

    assert await call(year, day="2030-01-02") == 2030


async def test_any_kind_and_name_of_parameter_is_filled():
    def odd(json: int, /, model_config: int, _hidden: int, *, start: int = Field(alias="from"), c: ToolContext | None):
        return [json, model_config, _hidden, start, c.thread_id]

    assert await call(odd, json=1, model_config=2, _hidden=3, **{"from": 4}) == [1, 2, 3, 4, "thr_1"]


async def test_bad_input_is_named_as_the_model_knows_it():
    with pytest.raises(Unprocessable, match="valid: since: "):
        await execute(find, CONTEXT, {"query": "tea", "since": "soon"})


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (Order(items=[Item(size=Size.SMALL)]), {"items": [{"size": "small"}]}),
        ([Receipt(datetime(2030, 1, 2, tzinfo=UTC))], [{"at": "2030-01-02T00:00:00Z"}]),
        ({1: {Size.LARGE}}, {"1": ["large"]}),
        (["half \ud83d", float("nan")], ["half ?", "NaN"]),
        (None, None),
    ],
)
async def test_a_result_is_made_json(result, expected):
    def give() -> Decimal:
        return result

    assert await call(give) == expected


@pytest.mark.parametrize("result", [object(), b"\xff"])
async def test_a_result_that_is_no_json_says_that_the_tool_ran(result):
    def give():
        return result

    with pytest.raises(ToolError, match="The tool ran, but its result cannot be made JSON"):
        await call(give)


async def test_a_tool_error_in_a_thread_reaches_the_model():
    def refuse():
        raise ToolError("Out of stock.")

    with pytest.raises(ToolError, match=r"^Out of stock\.$"):
        await call(refuse)


@pytest.mark.parametrize("fault", [sys.exit, iter(()).__next__])
async def test_an_exception_that_asyncio_treats_specially_fails_only_the_call(fault):
    def fail():
        fault()

    with pytest.raises(ToolError, match="failed with RuntimeError"):
        await call(fail)


async def test_blocked_functions_hold_up_neither_each_other_nor_the_shared_threads():
    calls = 50  # asyncio's own pool has at most 32 threads
    everyone = threading.Barrier(calls + 1, timeout=60)

    def meet():
        return everyone.wait()

    waiting = [asyncio.create_task(call(meet)) for _ in range(calls)]
    last = await asyncio.to_thread(everyone.wait)
    assert {last, *await asyncio.gather(*waiting)} == set(range(calls + 1))


async def test_a_lazy_result_is_read_off_the_event_loop():
    def rows():
        return (threading.get_ident() for _ in range(1))

    assert await call(rows) != [threading.get_ident()]


async def test_a_blocked_function_times_out():
    released = threading.Event()
    with pytest.raises(ToolError, match="stopped at its limit"):
        await execute(tool(lambda: released.wait(), name="wait", timeout_seconds=0.01), CONTEXT, {})
    released.set()


def starred(**rest: int): ...
def untyped(text): ...
def unresolved(amount: Decimal): ...
def opaque(connection: socket.socket): ...
def two(a: int, b: int): ...
def yielding():
    yield


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (starred, {}, r"rest of starred .* no \*args or \*\*kwargs"),
        (untyped, {}, "text of untyped needs a type annotation"),
        (unresolved, {}, "amount of unresolved needs Decimal to be defined"),
        (opaque, {}, "opaque has a type that JSON cannot carry: .*socket"),
        (yielding, {}, "not yield"),
        ("a_name", {}, "takes a function"),
        (two, {"name": "two words"}, "'two words' must match"),
        (two, {"timeout": 5}, "no option timeout"),
        (two, {"risk_tier": "huge"}, "low, medium, high"),
        (two, {"timeout_seconds": 0}, "above 0"),
        (two, {"requires_approval": asyncio.sleep}, "not async"),
        (two, {"input_model": Order}, "one parameter"),
    ],
)
def test_what_cannot_work_is_refused_at_once(function, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tool(function, **options)
