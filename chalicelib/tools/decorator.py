"""`@skerry.tool`, which makes a `Tool` of a typed function."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack, get_args, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PydanticUserError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python

from chalicelib.resources.base import JsonObject
from chalicelib.tools.registry import require_valid_name
from chalicelib.tools.tool import Delegation, RiskTier, Tool, ToolAction, ToolContext, ToolError, schema_of, typed

P = ParamSpec("P")
R = TypeVar("R")


class ToolOptions(TypedDict, total=False):
    """All but `input_model` are fields of `Tool`."""

    name: str
    description: str
    repeatable: bool
    contained: bool
    requires_approval: bool | Callable[[JsonObject], bool]
    timeout_seconds: float
    risk_tier: RiskTier
    risk_explanation: str
    display_name: str
    category: str
    actions: Sequence[ToolAction]
    input_model: type[BaseModel]
    """Describes the whole input, which the function then takes as one parameter."""
    input_schema: JsonObject


@dataclass(frozen=True, kw_only=True)
class DecoratedTool(Tool, Generic[P, R]):
    """A tool that can still be called as the function that it was made of."""

    __wrapped__: Callable[P, R]

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.__wrapped__(*args, **kwargs)


@overload
def tool(function: Callable[P, R], /, **options: Unpack[ToolOptions]) -> DecoratedTool[P, R]: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Callable[P, R]], DecoratedTool[P, R]]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Makes a tool of a typed function, sync or async.

    The function's name, docstring and parameters become the tool's name, description and input. A parameter of the
    type `ToolContext` is given the call's context, and is not shown to the model.
    """
    if function is None:
        return partial(tool, **options)
    _check(function, options)
    name = options.get("name", function.__name__)
    require_valid_name(name)
    parameters = list(inspect.signature(function).parameters.values())
    types = {parameter.name: _type_of(parameter, function) for parameter in parameters}
    inputs = [parameter for parameter in parameters if not _is_context(types[parameter.name])]
    if (input_model := options.pop("input_model", None)) and len(inputs) != 1:
        raise TypeError(f"With input_model, {name} must take one parameter besides its ToolContext.")
    model, schema = (input_model, schema_of(input_model)) if input_model else _describe(name, inputs, types)

    async def run(context: ToolContext, given: BaseModel) -> JsonValue | Delegation:
        values = [given] if input_model else [getattr(given, field) for field in model.model_fields]
        named = dict.fromkeys(types, context) | {one.name: value for one, value in zip(inputs, values, strict=True)}
        unnamed = [named.pop(one.name) for one in parameters if one.kind is one.POSITIONAL_ONLY]
        return await _call(partial(function, *unnamed, **named))

    description = inspect.getdoc(function) or name.replace("_", " ")
    fields: dict[str, Any] = {"name": name, "description": description, "input_schema": schema, **options}
    # The schema has checked the JSON's types by then, and a strict model would refuse a date for being a string.
    return DecoratedTool(**fields, run=typed(model, run, strict=False), __wrapped__=function)


def _check(function: object, options: ToolOptions) -> None:
    if not inspect.isroutine(function):
        raise TypeError(f"@tool takes a function, not {function!r}. Options go by name, as in @tool(name=...).")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{function.__name__} must return its result, not yield it.")
    if unknown := sorted(options.keys() - ToolOptions.__optional_keys__):
        raise TypeError(f"@tool has no option {unknown[0]}. It has: {', '.join(ToolOptions.__annotations__)}.")
    if options.get("risk_tier", "low") not in get_args(RiskTier):
        raise ValueError(f"risk_tier must be one of {', '.join(get_args(RiskTier))}.")
    if not (isinstance(seconds := options.get("timeout_seconds", 1), int | float) and seconds > 0):
        raise ValueError("timeout_seconds must be a number above 0.")
    if inspect.iscoroutinefunction(options.get("requires_approval")):
        raise TypeError("requires_approval must be True, False or a function that is not async.")


def _type_of(parameter: inspect.Parameter, function: Callable[..., Any]) -> Any:
    """Resolves one annotation alone, so that the return type may be one that only a type checker imports."""
    where = f"The parameter {parameter.name} of {function.__name__}"
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise TypeError(f"{where} cannot be described to a model: a tool takes no *args or **kwargs.")
    if parameter.annotation is parameter.empty:
        raise TypeError(f"{where} needs a type annotation.")
    names = {"ToolContext": ToolContext} | getattr(inspect.unwrap(function), "__globals__", {})
    alone = SimpleNamespace(__annotations__={"type": parameter.annotation})
    try:
        return get_type_hints(alone, names, include_extras=True)["type"]
    except NameError as error:
        raise TypeError(f"{where} needs {error.name} to be defined above it, at the top level of its file.") from None


def _is_context(annotation: Any) -> bool:
    return annotation in (ToolContext, ToolContext | None) or getattr(annotation, "__origin__", None) is ToolContext


class _WithoutTitles(GenerateJsonSchema):
    """A field's title repeats its name, and would cost tokens in every request."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _describe(
    name: str, inputs: Sequence[inspect.Parameter], types: Mapping[str, Any]
) -> tuple[type[BaseModel], JsonObject]:
    """Makes the input's model and schema. The prefix lets a parameter have a name that `BaseModel` uses, as `json`."""
    fields: dict[str, Any] = {
        f"arg_{one.name}": (_with_description(types[one.name]), ... if one.default is one.empty else one.default)
        for one in inputs
    }
    config = ConfigDict(extra="forbid", alias_generator=lambda field: field.removeprefix("arg_"))
    try:
        model = create_model(name, __config__=config, **fields)
        schema = model.model_json_schema(schema_generator=_WithoutTitles)
    except PydanticUserError as error:
        cause = error.message.partition(". ")[0]
        raise TypeError(f"A parameter of {name} has a type that JSON cannot carry: {cause}") from None
    del schema["title"]
    return model, schema


def _with_description(annotation: Any) -> Any:
    """Reads the text in `Annotated[int, "text"]` as a description, which pydantic would ignore."""
    texts = [note for note in getattr(annotation, "__metadata__", ()) if isinstance(note, str)]
    return Annotated[annotation, Field(description=texts[-1])] if texts else annotation


async def _call(function: Callable[[], Any]) -> JsonValue | Delegation:
    def start() -> Any:
        """Converts in the function's own thread, because reading a lazy result, such as a cursor, may block."""
        return result if inspect.isawaitable(result := function()) else _as_json(result)

    try:
        started = start() if inspect.iscoroutinefunction(function) else await _in_own_thread(start)
        return _as_json(await started) if inspect.isawaitable(started) else started
    except SystemExit as error:  # it would stop the event loop
        raise RuntimeError("The tool called sys.exit.") from error


async def _in_own_thread(function: Callable[[], Any]) -> Any:
    """A function that hangs cannot be stopped. In a pool it would hold up other work, and the server's exit."""
    outcome: Future[tuple[Any, BaseException | None]] = Future()
    outcome.set_running_or_notify_cancel()  # so that a timeout leaves it open for the late result

    def work() -> None:
        try:
            outcome.set_result((function(), None))
        except BaseException as error:  # passed as a value, because a future cannot raise StopIteration
            outcome.set_result((None, error))

    threading.Thread(target=contextvars.copy_context().run, args=(work,), name="tool", daemon=True).start()
    result, error = await asyncio.wrap_future(outcome)
    if error is not None:
        raise error
    return result


def _as_json(result: object) -> JsonValue | Delegation:
    try:
        return result if isinstance(result, Delegation) else to_jsonable_python(result)
    except ValueError as error:
        raise ToolError(f"The tool ran, but its result cannot be made JSON: {error}") from None
