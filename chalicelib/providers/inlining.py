"""A JSON Schema from anywhere, rewritten as a well-formed tree with no references."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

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


def inlined(root: Node) -> Node:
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
