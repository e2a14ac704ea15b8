"""The OpenAPI document, made from the same annotations that validate requests and shape replies."""

import inspect
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, get_args, get_origin

from chalice.app import Response
from pydantic import BaseModel, TypeAdapter
from pydantic.alias_generators import to_camel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from chalicelib.api.routing import EVENT_STREAM, EventStream, Route
from chalicelib.resources.paging import Page
from chalicelib.resources.patch import Patch

Schema = dict[str, Any]

COMPONENTS = "#/components/schemas/"
JSON = "application/json"
SCHEMES = {
    "token": {"type": "http", "scheme": "bearer", "description": "The API token, while the public API is on."},
    "relay": {"type": "apiKey", "in": "header", "name": "x-relay-auth", "description": "The relay secret."},
    "key": {"type": "http", "scheme": "bearer", "description": "An API key whose role has the permission."},
    "user": {"type": "http", "scheme": "bearer", "description": "A user's token, or a JWT that a profile accepts."},
    "visitor": {"type": "http", "scheme": "bearer", "description": "A visitor's token."},
}


class _AsSent(GenerateJsonSchema):
    def field_is_required(self, field: Any, total: bool) -> bool:
        """A reply leaves out a field that has no value."""
        left_out = self.mode == "serialization" and field["schema"]["type"] == "nullable"
        return not left_out and super().field_is_required(field, total)

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class _Schemas:
    """Hands out empty schemas and fills them all at the end, so that shapes which share a name stay apart."""

    def __init__(self) -> None:
        self._wanted: list[tuple[Schema, JsonSchemaMode, Any]] = []
        self._patches: list[Schema] = []
        self._components: dict[str, Schema] = {}

    def of(self, annotation: Any, mode: JsonSchemaMode) -> Schema:
        schema: Schema = {}
        if get_origin(annotation) is Patch:
            annotation = get_args(annotation)[0]
            self._patches.append(schema)
        self._wanted.append((schema, mode, annotation))
        return schema

    def fill(self) -> dict[str, Schema]:
        inputs = [(index, mode, TypeAdapter(shape)) for index, (_, mode, shape) in enumerate(self._wanted)]
        made, shared = TypeAdapter.json_schemas(inputs, ref_template=COMPONENTS + "{model}", schema_generator=_AsSent)
        self._components |= shared["$defs"]
        for index, (schema, mode, _) in enumerate(self._wanted):
            schema.update(made[index, mode])
        for schema in self._patches:
            schema.update(self._as_patch(schema))
        return self._components

    def _as_patch(self, schema: Schema) -> Schema:
        """In a merge patch nothing is required, and null removes. A list is replaced whole, so it stays as it is."""
        if reference := schema.get("$ref"):
            name = reference.removeprefix(COMPONENTS)
            if f"{name}Patch" not in self._components:
                self._components[f"{name}Patch"] = {}  # for a shape that holds itself
                self._components[f"{name}Patch"] = self._as_patch(self._components[name])
            return {"$ref": f"{reference}Patch"}
        patch = {key: value for key, value in schema.items() if key not in ("required", "default", "discriminator")}
        if choices := patch.pop("oneOf", None) or patch.get("anyOf"):
            patch["anyOf"] = [self._as_patch(choice) for choice in choices]
        if "properties" in patch:
            patch["properties"] = {name: self._removable(field) for name, field in patch["properties"].items()}
        if isinstance(patch.get("additionalProperties"), dict):
            patch["additionalProperties"] = self._removable(patch["additionalProperties"])
        return patch

    def _removable(self, schema: Schema) -> Schema:
        patch = self._as_patch(schema)
        return patch if {"type": "null"} in patch.get("anyOf", ()) else {"anyOf": [patch, {"type": "null"}]}


def document(routes: Sequence[Route]) -> Schema:
    schemas = _Schemas()
    paths: dict[str, Schema] = defaultdict(dict)
    for route in routes:
        paths[route.path][route.method.lower()] = _operation(route, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Skerry", "version": "1", "description": "Runs AI agents behind an API."},
        "paths": paths,
        "components": {"schemas": schemas.fill(), "securitySchemes": SCHEMES},
    }


def _operation(route: Route, schemas: _Schemas) -> Schema:
    summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
    group = route.handler.__module__.rpartition(".")[2]
    operation: Schema = {
        "operationId": to_camel(f"{group}_{route.handler.__name__}"),
        "tags": [group.replace("_", " ")],
        "summary": summary,
        "security": [{scheme: []} for scheme, holder in route.access.schemes.items() if holder.can(route.needs)],
        "x-permission": route.needs,
        "parameters": _parameters(route),
        "responses": _responses(route, schemas),
    }
    if description:
        operation["description"] = description
    if body := route.hints.get("body") or route.reads:
        operation["requestBody"] = {"required": True, "content": _content([body], "validation", schemas)}
    return operation


def _parameters(route: Route) -> list[Schema]:
    text = {"type": "string"}
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": text} for name in re.findall(r"{(\w+)}", route.path)
    ]
    query: type[BaseModel] | None = route.hints.get("query")
    fields = query.model_json_schema(schema_generator=_AsSent) if query else {}
    for name, field in fields.get("properties", {}).items():
        schema = field.get("anyOf", [field])[0]  # a query has no null
        parameter = {"name": name, "in": "query", "required": name in fields.get("required", ()), "schema": schema}
        parameters.append(parameter | ({"description": field["description"]} if "description" in field else {}))
    return parameters


def _responses(route: Route, schemas: _Schemas) -> Schema:
    returns = route.hints["return"]
    replies: dict[int | str, Schema] = {
        status: _content(kinds, "serialization", schemas) for status, kinds in route.replies.items()
    }
    if returns is type(None):
        replies[204] = {}
    elif Response not in (returns, *get_args(returns)):
        replies[route.status] = {JSON: {"schema": _envelope(route, schemas)}}
    replies["default"] = _content([route.error_shape], "serialization", schemas)
    return {
        str(status): {"description": "An error." if status == "default" else "The reply.", "content": content}
        for status, content in replies.items()
    }


def _content(kinds: Sequence[Any], mode: JsonSchemaMode, schemas: _Schemas) -> Schema:
    """Each kind is a type of JSON, a stream of events, or another media type."""
    content: Schema = {kind: {} for kind in kinds if isinstance(kind, str)}
    for stream in (kind for kind in kinds if isinstance(kind, EventStream)):
        content[EVENT_STREAM] = {"schema": _frame(schemas.of(stream.data, mode))}
    if shapes := [schemas.of(kind, mode) for kind in kinds if not isinstance(kind, str | EventStream)]:
        content[JSON] = {"schema": shapes[0] if len(shapes) == 1 else {"anyOf": shapes}}
    return content


def _frame(event: Schema) -> Schema:
    terminal = {"type": "object", "maxProperties": 0, "title": "Terminal"}
    data = {"type": "string", "contentMediaType": JSON, "contentSchema": {"anyOf": [event, terminal]}}
    return {
        "type": "object",
        "description": "One frame of the stream. The last has the event `terminal` and the data `{}`.",
        "properties": {"id": {"type": "string"}, "event": {"type": "string"}, "data": data},
    }


def _envelope(route: Route, schemas: _Schemas) -> Schema:
    schema = schemas.of(route.sent, "serialization")
    if not route.envelope:
        return schema
    cursor = {"nextCursor": {"type": ["string", "null"]}} if get_origin(route.hints["return"]) is Page else {}
    return {"type": "object", "properties": {route.envelope: schema, **cursor}, "required": [route.envelope]}
