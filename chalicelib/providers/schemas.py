"""JSON Schemas as vendors accept them. The result only guides the model: values are checked against the original."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal
from urllib.parse import unquote

from pydantic_core import to_json

from chalicelib.resources.base import JsonObject

Node = dict[str, Any]

# References can be circular, and can double the size at each level. Past these, a schema is left open.
MAX_DEPTH = 24
MAX_NODES = 2000
MAX_REPEATS = 2

_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_SHAPES: dict[str, type] = {"description": str, "enum": list, "required": list, "properties": dict}
_DROPPED = {
    *("$ref", "$defs", "definitions", "$schema", "$id", "$anchor", "$comment", "$dynamicRef", "$dynamicAnchor"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "discriminator", "type"),
    *("items", "prefixItems", "additionalItems", "contains", "unevaluatedItems"),
    *("patternProperties", "propertyNames", "dependentSchemas", "dependencies", "unevaluatedProperties"),
}


_STRUCTURE = {"type", "description", "properties", "required", "items", "enum", "anyOf", "additionalProperties"}
_UNSAID = {"title", "examples", "discriminator", "deprecated", "readOnly", "writeOnly"}


def inlined(root: Node) -> Node:
    """Rewrites a schema from anywhere as a well-formed tree with no references."""
    visited = 0

    def visit(node: object, path: tuple[str, ...]) -> Node:
        nonlocal visited
        visited += 1
        if not isinstance(node, dict):
            return {}
        kinds = node.get("type") if isinstance(node.get("type"), list) else [node.get("type")]
        kinds = [kind for kind in _TYPES if kind in (kinds or ())]
        result: Node = {"type": kinds[0] if len(kinds) == 1 else kinds} if kinds else {}
        if len(path) > MAX_DEPTH or visited > MAX_NODES:
            return result | ({"items": {}} if "array" in kinds else {})

        result |= {
            keyword: value
            for keyword, value in node.items()
            if keyword not in _DROPPED and isinstance(value, _SHAPES.get(keyword, object))
        }
        below = (*path, "")
        if "required" in result:
            result["required"] = [name for name in result["required"] if isinstance(name, str)]
        if "properties" in result:
            result["properties"] = {name: visit(child, below) for name, child in result["properties"].items()}
        if isinstance(result.get("additionalProperties"), dict):
            result["additionalProperties"] = visit(result["additionalProperties"], below)
        items = node.get("prefixItems") or node.get("items")
        if items is not None:
            result["items"] = visit({"anyOf": items} if isinstance(items, list) else items, below)
        if isinstance(union := node.get("anyOf") or node.get("oneOf"), list) and union:
            result["anyOf"] = [visit(variant, below) for variant in union]

        bases = [visit(base, below) for base in node["allOf"]] if isinstance(node.get("allOf"), list) else []
        if isinstance(reference := node.get("$ref"), str):
            target = _resolve(root, reference)
            if path.count(reference) >= MAX_REPEATS:
                target = {"type": target.get("type", "object")}
            bases.append(visit(target, (*path, reference)))
        result = merged([*bases, result])
        return {"items": {}, **result} if "array" in kinds else result

    return visit(root, ())


def merged(nodes: Sequence[Node]) -> Node:
    """Properties and required names add up. For any other keyword the last node wins."""
    result: Node = {}
    for node in nodes:
        before, result = result, result | node
        if "properties" in before and "properties" in node:
            result["properties"] = before["properties"] | {
                name: _either(before["properties"].get(name), child) for name, child in node["properties"].items()
            }
        if "required" in before and "required" in node:
            result["required"] = list(dict.fromkeys([*before["required"], *node["required"]]))
    return result


def _either(first: Node | None, second: Node) -> Node:
    """The variants of a union often share a property that tells them apart, and each value must stay possible."""
    if not first or first == second:
        return second
    return {"anyOf": [*(first["anyOf"] if list(first) == ["anyOf"] else [first]), second]}


def _resolve(root: Node, reference: str) -> Node:
    """Only pointers into the schema itself. Nothing is fetched."""
    if reference != "#" and not reference.startswith("#/"):
        return {}
    node: Any = root
    try:
        for step in unquote(reference).split("/")[1:]:
            node = node[int(step)] if isinstance(node, list) else node[step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return {}
    return node if isinstance(node, dict) else {}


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
