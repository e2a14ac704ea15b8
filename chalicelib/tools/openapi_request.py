"""The HTTP request that an OpenAPI operation makes for some input."""

import re
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from pydantic import JsonValue
from pydantic_core import to_json

from chalicelib.resources.base import JsonObject
from chalicelib.tools.openapi import Operation
from chalicelib.tools.tool import ToolError

if TYPE_CHECKING:
    import httpx2


def build_request(
    http: "httpx2.AsyncClient", base_url: str, operation: Operation, arguments: JsonObject
) -> "httpx2.Request":
    """`arguments` fit `operation.input_schema`. No value can change the path's shape or replace a client's header."""
    import httpx2

    base = httpx2.URL(base_url)
    path = re.sub(r"\{([^{}]+)\}", lambda found: _segment(found[1], arguments.get(found[1])), operation.path)
    query, headers = base.params.multi_items(), {}
    for parameter in operation.parameters:
        if (value := arguments.get(parameter.name)) is None:
            continue
        if parameter.location == "query":
            query += _pairs(parameter.name, value) if parameter.explode else [(parameter.name, _text(value))]
        elif parameter.location == "header" and parameter.name not in http.headers:
            headers[parameter.name] = _header(parameter.name, value)
    content = None
    if operation.body_schema is not None and "body" in arguments:
        headers["Content-Type"], content = operation.body_type, _encoded(operation.body_type, arguments["body"])
    url = str(base.copy_with(query=None, fragment=None)).rstrip("/") + path + (f"?{urlencode(query)}" if query else "")
    return http.build_request(operation.method, url, headers=headers, content=content)


def _text(value: JsonValue) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return value if isinstance(value, str) else to_json(value).decode()


def _pairs(name: str, value: JsonValue) -> list[tuple[str, str]]:
    return [(name, _text(item)) for item in (value if isinstance(value, list) else [value])]


def _segment(name: str, value: JsonValue) -> str:
    if value in (None, "", ".", "..") or {".", ".."} & set(re.split(r"[/\\]", _text(value))):
        raise ToolError(f"{name} goes into the path, so it cannot be empty or hold a segment of dots.")
    return quote(_text(value), safe="")


def _header(name: str, value: JsonValue) -> str:
    if not re.fullmatch(r"[ -~]*", text := _text(value)):
        raise ToolError(f"{name} goes into a header, so it must be one line of ASCII.")
    return text.strip()


def _encoded(media_type: str, body: JsonValue) -> bytes:
    if "json" in media_type:
        return to_json(body)
    if "urlencoded" in media_type and isinstance(body, dict):
        return urlencode([pair for name, value in body.items() for pair in _pairs(name, value)]).encode()
    if isinstance(body, str):
        return body.encode()
    raise ToolError(f"This operation takes {media_type}. Only JSON, form fields and text can be sent.")
