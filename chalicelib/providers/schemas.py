"""JSON Schemas as vendors accept them. The result only guides the model: values are checked against the original."""

import json
from functools import lru_cache
from typing import Any, Literal

from pydantic_core import to_json

from chalicelib.providers.inlining import Node, inlined, merged
from chalicelib.resources.base import JsonObject

_STRUCTURE = {"type", "description", "properties", "required", "items", "enum", "anyOf", "additionalProperties"}
_UNSAID = {"title", "examples", "discriminator", "deprecated", "readOnly", "writeOnly"}


class _NotEnforceable(Exception):
    pass


def tool_schema(schema: JsonObject, dialect: Literal["full", "simple"]) -> JsonObject:
    """An object at the root, no references, and items in every array. `simple` is the subset that Gemini takes."""
    return _tool_schema(to_json(schema), dialect)


@lru_cache(maxsize=1024)
def _tool_schema(encoded: bytes, dialect: str) -> JsonObject:
    root = _flattened(inlined(json.loads(encoded)))
    root = {keyword: value for keyword, value in root.items() if keyword not in ("enum", "const", "not", "items")}
    root = {"properties": {}, **root, "type": "object"}
    return _simple(root) if dialect == "simple" else root


def closed_schema(schema: JsonObject, *, all_required: bool) -> JsonObject | None:
    """The schema in the form that vendors enforce, or None if that form would rule out answers that are needed."""
    try:
        closed = _closed(inlined(schema), all_required)
    except _NotEnforceable:
        return None
    return closed if closed.get("type") == "object" else None


def _simple(node: Node) -> Node:
    if variants := _variants(node):
        simple = [_simple(variant) for variant in variants if variant.get("type") != "null"]
        return {"anyOf": simple} if len(simple) > 1 else simple[0] if simple else {"type": "string"}

    values = [node["const"]] if "const" in node else node.get("enum", [])
    kind = node.get("type") or ("object" if "properties" in node else _type_of(values[0]) if values else "string")
    result: Node = {"type": kind if kind != "null" else "string"}
    said = {keyword: value for keyword, value in node.items() if keyword not in _STRUCTURE}
    if kind == "string" and (names := [value for value in values if isinstance(value, str) and value]):
        result["enum"] = names
        said.pop("const", None)
    elif "enum" in node:
        said["enum"] = values
    if kind == "array":
        result["items"] = _simple(node.get("items", {}))
    if kind == "object" and "properties" in node:
        result["properties"] = {name: _simple(child) for name, child in node["properties"].items()}
        if required := [name for name in node.get("required", []) if name in node["properties"]]:
            result["required"] = required
    return result | _described(node, said)


def _closed(node: Node, all_required: bool) -> Node:
    if variants := _variants(node):
        closed = [_closed(variant, all_required) for variant in variants]
        return {"anyOf": closed} if len(closed) > 1 else closed[0]

    values = [node["const"]] if "const" in node else node.get("enum", [])
    kinds = {_type_of(value) for value in values}
    kind = node.get("type") or (kinds.pop() if len(kinds) == 1 else "object" if "properties" in node else None)
    if kind is None:
        raise _NotEnforceable
    result: Node = {"type": kind}
    if values and kind != "null":
        result["enum"] = [value for value in values if value is not None]
    if kind == "array":
        result["items"] = _closed(node.get("items", {}), all_required)
    if kind == "object":
        properties, required = node.get("properties", {}), node.get("required", [])
        wants_more = node.get("additionalProperties", False) is not False or set(required) - set(properties)
        if not properties or wants_more or (all_required and set(properties) - set(required)):
            raise _NotEnforceable
        children = {name: _closed(child, all_required) for name, child in properties.items()}
        result |= {"properties": children, "required": required, "additionalProperties": False}
    return result | _described(node, {key: value for key, value in node.items() if key not in {*_STRUCTURE, "const"}})


def _variants(node: Node) -> list[Node]:
    """A union or a list of types, as schemas that each stand alone."""
    if "anyOf" not in node:
        return [node | {"type": kind} for kind in node["type"]] if isinstance(node.get("type"), list) else []
    if "properties" in node or "items" in node:
        # A copy of these in every variant would multiply the size at each level.
        return [_flattened(node) | {"type": node.get("type", "object" if "properties" in node else "array")}]
    shared = {keyword: value for keyword, value in node.items() if keyword != "anyOf"}
    return [merged([shared, variant]) for variant in node["anyOf"]]


def _flattened(node: Node) -> Node:
    """A union as one schema with the properties of all its variants. Only what they all require is required."""
    if "anyOf" not in node:
        return node
    variants = [_flattened(variant) for variant in node["anyOf"]]
    either = merged(variants)
    required = [name for name in either.get("required", []) if all(name in one.get("required", []) for one in variants)]
    shared = {keyword: value for keyword, value in node.items() if keyword != "anyOf"}
    return merged([{"properties": either.get("properties", {}), "required": required}, shared])


def _described(node: Node, constraints: Node) -> Node:
    """A constraint that the vendor would refuse still reaches the model, in words."""
    said = {keyword: value for keyword, value in constraints.items() if keyword not in _UNSAID}
    description = f"{node.get('description', '')} {json.dumps(said, ensure_ascii=False) if said else ''}".strip()
    return {"description": description} if description else {}


def _type_of(value: Any) -> str:
    names = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
    return names.get(type(value), "null")
