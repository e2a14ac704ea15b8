"""Writing values into an HTTP request in OpenAPI's styles, for an operation's tool and for a catalogue alike."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote, quote_plus

from pydantic import JsonValue
from pydantic_core import to_json

from chalicelib.resources.api_catalogs import Serialization
from chalicelib.resources.base import JsonObject
from chalicelib.tools.openapi import Operation
from chalicelib.tools.tool import ToolError

if TYPE_CHECKING:
    import httpx2

DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
RESERVED = ":/?@!$'()*,"
"""What `allowReserved` lets through. The other reserved characters would end the value, or change it."""


class Field(NamedTuple):
    """One `name=value` of a query or a form. Only the value is already percent-encoded."""

    name: str
    encoded: str


def build_request(
    http: "httpx2.AsyncClient", base_url: str, operation: Operation, arguments: JsonObject
) -> "httpx2.Request":
    """`arguments` fit `operation.input_schema`. No value can change the path's shape or replace a client's header."""
    import httpx2

    base = httpx2.URL(base_url)
    in_path = {each.name: each for each in operation.parameters if each.location == "path"}
    path = re.sub(
        r"\{([^{}]+)\}",
        lambda found: path_text(found[1], arguments.get(found[1]), in_path.get(found[1], Serialization())),
        operation.path,
    )
    query, headers = [Field(name, quote_plus(value)) for name, value in base.params.multi_items()], {}
    for parameter in operation.parameters:
        if (value := arguments.get(parameter.name)) is None:
            continue
        if parameter.location == "query":
            query += fields_of({parameter.name: value}, {parameter.name: parameter})
        elif parameter.location == "header" and parameter.name not in http.headers:
            headers[parameter.name] = _header(parameter.name, value, parameter)
    content = None
    if operation.body_schema is not None and "body" in arguments:
        headers["Content-Type"] = operation.body_type
        content = encoded_body(operation.body_type, arguments["body"], operation.body_encoding)
    url = with_query(str(base.copy_with(query=None, fragment=None)).rstrip("/") + path, query)
    return http.build_request(operation.method, url, headers=headers, content=content)


def fields_of(values: Mapping[str, JsonValue], styles: Mapping[str, Serialization]) -> list[Field]:
    """Returns the fields of a query or a form. With no style, a list repeats its name and an object is JSON."""
    return [field for name, value in values.items() for field in _fields(name, value, styles.get(name))]


def with_query(url: str, fields: list[Field]) -> str:
    return f"{url}?{_joined(fields)}" if fields else url


def encoded_body(media_type: str, body: JsonValue, styles: Mapping[str, Serialization]) -> bytes:
    if "json" in media_type:
        return to_json(body)
    if "urlencoded" in media_type and isinstance(body, dict):
        return _joined(fields_of(body, styles)).encode()
    if isinstance(body, str):
        return body.encode()
    raise ToolError(f"This operation takes {media_type}. Only JSON, form fields and text can be sent.")


def path_text(name: str, value: JsonValue, how: Serialization) -> str:
    """Returns what takes the place of `{name}` in a path."""
    given = _items(value, how)
    items = ["=".join(quote(piece, safe="") for piece in item) for item in given]
    text = quote(DELIMITERS.get(how.style or "", ","), safe=",").join(items)
    if how.style == "label":
        text = "." + (".".join(items) if how.explode else text)
    elif how.style == "matrix":
        named = "" if how.explode and isinstance(value, dict) else f"{quote(name, safe='')}="
        text = "".join(f";{named}{item}" for item in (items if how.explode else [text]))
    segments = {text, *(segment for item in given for piece in item for segment in re.split(r"[/\\]", piece))}
    if value is None or not any(items) or segments & {".", ".."}:
        raise ToolError(f"{name} goes into the path, so it cannot be empty or hold a segment of dots.")
    return text


def _header(name: str, value: JsonValue, how: Serialization) -> str:
    text = DELIMITERS.get(how.style or "", ",").join(map("=".join, _items(value, how)))
    if not re.fullmatch(r"[\t -~]*", text):
        raise ToolError(f"{name} goes into a header, so it must be one line of ASCII.")
    return text.strip()


def _fields(name: str, value: JsonValue, how: Serialization | None) -> Iterator[Field]:
    def encoded(text: str) -> str:
        return quote_plus(text, safe=RESERVED if how and how.allow_reserved else "")

    if value is None:
        return
    if how is None:
        yield from (Field(name, encoded(_text(one))) for one in (value if isinstance(value, list) else [value]))
    elif how.style == "deepObject" and isinstance(value, dict | list):
        # OpenAPI defines one level. Deeper ones, and lists, are written as Stripe and PHP read them.
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _fields(f"{name}[{key}]", inner, how)
    elif how.explode or (how.explode is None and how.style in (None, "form")):
        items = _items(value, how.model_copy(update={"explode": True}))
        yield from (Field(item[0] if item[1:] else name, encoded(item[-1])) for item in items)
    else:
        delimiter = quote(DELIMITERS.get(how.style or "", ","), safe=",")
        yield Field(name, delimiter.join(encoded(text) for (text,) in _items(value, how)))


def _items(value: JsonValue, how: Serialization) -> list[tuple[str, ...]]:
    """Returns what goes between a style's delimiters: a text, or the key and the text of an exploded object."""
    if how.style == "json":
        return [(to_json(value).decode(),)]
    if isinstance(value, dict):
        pairs = [(key, _text(inner)) for key, inner in value.items() if inner is not None]
        return [*pairs] if how.explode else [(piece,) for pair in pairs for piece in pair]
    return [(_text(one),) for one in (value if isinstance(value, list) else [value])]


def _text(value: JsonValue) -> str:
    return value if isinstance(value, str) else to_json(value).decode()


def _joined(fields: Iterable[Field]) -> str:
    return "&".join(f"{quote_plus(name)}={encoded}" for name, encoded in fields)
