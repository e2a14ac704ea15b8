"""An OpenAPI 3 or Swagger 2 document as a list of operations. Nothing is fetched: references stay inside it."""

import json
import re
from collections.abc import Iterator
from functools import reduce
from typing import Any, Literal, get_args
from urllib.parse import unquote

from pydantic import Field, ValidationError

from chalicelib.platform.errors import Invalid
from chalicelib.providers.schemas import Node, inlined
from chalicelib.resources.api_catalogs import Serialization, Style
from chalicelib.resources.base import CamelModel, JsonObject, invalid_input

MAX_DOCUMENT_BYTES = 20 * 2**20
METHODS = ("get", "head", "post", "put", "patch", "delete")
NOT_SENT_BY_NAME = ("body", "formData", "cookie", "querystring")
COLLECTION_STYLES = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}


class Parameter(Serialization):
    name: str
    location: Literal["path", "query", "header"]
    required: bool = False
    value_schema: JsonObject = Field(default_factory=dict)


class Operation(CamelModel):
    id: str
    """Unique in its document."""
    method: str
    path: str
    summary: str = ""
    description: str = ""
    parameters: list[Parameter] = Field(default_factory=list)
    body_schema: JsonObject | None = None
    body_type: str = "application/json"
    body_encoding: dict[str, Serialization] = Field(default_factory=dict)
    body_required: bool = False

    @property
    def reads_only(self) -> bool:
        return self.method in ("GET", "HEAD")

    @property
    def input_schema(self) -> JsonObject:
        """Each parameter under its name, and the request's body under `body`."""
        properties: JsonObject = {parameter.name: parameter.value_schema for parameter in self.parameters}
        required = [parameter.name for parameter in self.parameters if parameter.required]
        if self.body_schema is not None:
            properties["body"] = self.body_schema
            required += ["body"] if self.body_required else []
        return {"type": "object", "properties": properties, "required": list(dict.fromkeys(required))}


class ApiDocument(CamelModel):
    title: str = ""
    server_url: str | None = None
    """As the document gives it, which may be relative."""
    operations: list[Operation]


def read_openapi(source: str | bytes | JsonObject, field: str = "specPath") -> ApiDocument:
    """JSON, YAML or a parsed document. It takes CPU, so call it in a thread. `field` names the input in an error."""
    root: Any = source if isinstance(source, dict) else _parse(source, field)
    if not isinstance(root, dict) or not root.keys() & {"openapi", "swagger"}:
        raise Invalid.field(field, "this is not an OpenAPI document: it has no `openapi` or `swagger` version")
    try:
        title = str((root.get("info") or {}).get("title") or "")
        return ApiDocument(title=title, server_url=_server_url(root), operations=list(_operations(root)))
    except ValidationError as error:
        raise Invalid.field(field, f"the OpenAPI document is malformed ({invalid_input(error)})") from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise Invalid.field(field, f"the OpenAPI document is malformed ({str(error)[:200]})") from None


def _parse(source: str | bytes, field: str) -> object:
    from chalicelib.tools.json_or_yaml import read_json_or_yaml

    try:
        return read_json_or_yaml(source, MAX_DOCUMENT_BYTES)
    except ValueError as error:
        raise Invalid.field(field, f"the OpenAPI document cannot be read: {error}") from None


def _server_url(root: Node) -> str | None:
    if "swagger" in root:
        origin = f"{(root.get('schemes') or ['https'])[0]}://{root['host']}" if "host" in root else ""
        return origin + root.get("basePath", "") or None
    if not root.get("servers"):
        return None
    server = root["servers"][0]
    return re.sub(r"\{([^{}]+)\}", lambda found: str(server["variables"][found[1]]["default"]), server["url"])


def _operations(root: Node) -> Iterator[Operation]:
    taken: set[str] = set()
    for path, item in (root.get("paths") or {}).items():
        shared = _followed(root, item) if path.startswith("/") else {}
        for method in filter(shared.__contains__, METHODS):
            entry = shared[method]
            name = str(entry.get("operationId") or "_".join([method, *re.findall(r"\w+", path)]))
            while name in taken:
                name += "_"
            taken.add(name)
            listed = [_followed(root, each) for each in [*shared.get("parameters", []), *entry.get("parameters", [])]]
            given = list({(each["name"], each["in"]): each for each in listed}.values())
            yield Operation(
                id=name,
                method=method.upper(),
                path=path,
                summary=str(entry.get("summary") or ""),
                description=str(entry.get("description") or ""),
                parameters=[_parameter(root, each) for each in given if each["in"] not in NOT_SENT_BY_NAME],
                **_body(root, entry, given),
            )


def _parameter(root: Node, given: Node) -> Parameter:
    # Swagger 2 has the schema's keywords on the parameter itself.
    own = {name: given[name] for name in ("type", "items", "enum", "default") if name in given}
    media: Node = next(filter(None, (given.get("content") or {}).values()), {})
    schema = given.get("schema") or media.get("schema") or own
    described = {"description": given["description"]} if "description" in given else {}
    return Parameter(
        name=given["name"],
        location=given["in"],
        required=given["in"] == "path" or bool(given.get("required")),
        value_schema=_schema(root, schema | described),
        **dict(_serialization(root, given)),
    )


def _serialization(root: Node, given: Node) -> Serialization:
    """Reads a parameter, or an entry of a form's `encoding`."""
    if "swagger" in root:
        if given.get("type") != "array":
            return Serialization()
        collection = given.get("collectionFormat", "csv")
        return Serialization(style=COLLECTION_STYLES.get(collection), explode=collection == "multi")
    # A style that OpenAPI does not define costs one parameter its style, and not the document its tools.
    style = given.get("style") if given.get("style") in get_args(Style) else None
    if not style and any("json" in kind for kind in [*given.get("content", ()), given.get("contentType", "")]):
        return Serialization(style="json")
    return Serialization(style=style, explode=given.get("explode"), allow_reserved=given.get("allowReserved"))


def _body(root: Node, entry: Node, parameters: list[Node]) -> Node:
    if fields := [_parameter(root, each | {"in": "query"}) for each in parameters if each["in"] == "formData"]:
        form = Operation(id="", method="", path="", parameters=fields).input_schema
        needs_file = any(each.get("type") == "file" and each.get("required") for each in parameters)
        return {
            "body_schema": form,
            "body_type": "multipart/form-data" if needs_file else "application/x-www-form-urlencoded",
            "body_encoding": {each.name: each.narrow_to(Serialization) for each in fields if each.is_stated},
        }
    if body := next((each for each in parameters if each["in"] == "body"), None):
        return {"body_schema": _schema(root, body["schema"]), "body_required": bool(body.get("required"))}
    body = _followed(root, entry.get("requestBody") or {})
    if not (content := body.get("content")):
        return {}
    kind = min(content, key=lambda kind: ("json" not in kind, "urlencoded" not in kind))
    media = content[kind] or {}
    styles = {name: _serialization(root, each) for name, each in (media.get("encoding") or {}).items()}
    return {
        "body_schema": _schema(root, media.get("schema", {})),
        "body_encoding": {name: style for name, style in styles.items() if style.is_stated},
        "body_type": "application/json" if "*" in kind else kind,
        "body_required": bool(body.get("required")),
    }


def _followed(root: Any, node: Node) -> Node:
    for _ in range(10):
        if "$ref" not in node:
            return node
        if not node["$ref"].startswith("#/"):
            raise ValueError(f"{node['$ref']} is in another file; bundle the document into one")
        steps = [step.replace("~1", "/").replace("~0", "~") for step in unquote(node["$ref"]).split("/")[1:]]
        node = reduce(lambda at, step: at[int(step)] if isinstance(at, list) else at[step], steps, root)
    raise ValueError("its references form a circle")


def _schema(root: Node, schema: Node) -> JsonObject:
    """`inlined` looks references up in the node that it is given, so the document's parts ride along."""
    parts = {name: root[name] for name in root.keys() & {"components", "definitions", "paths"}}
    tree = {name: value for name, value in inlined(schema | parts).items() if name not in parts}
    standard: JsonObject = json.loads(json.dumps(tree), object_hook=_as_json_schema)
    return standard


def _as_json_schema(node: Node) -> Node:
    """Before 3.1, OpenAPI spelt null and exclusive bounds in its own way."""
    if node.get("nullable") is True and isinstance(node.get("type"), str):
        node["type"] = [node["type"], "null"]
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool) and node.pop(flag) and bound in node:
            node[flag] = node.pop(bound)
    if isinstance(node.get("required"), list) and isinstance(fields := node.get("properties"), dict):
        given_by_server = [name for name, field in fields.items() if isinstance(field, dict) and field.get("readOnly")]
        node["required"] = [name for name in node["required"] if name not in given_by_server]
    return node
