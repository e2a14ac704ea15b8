"""Tool and output schemas as vendors accept them."""

import copy
import json
import random

import pytest

from chalicelib.providers.messages import ToolSpec
from chalicelib.providers.schemas import closed_schema, tool_schema
from tests.support.vendors import PROVIDERS
from tests.support.vendors.conversation import ask
from tests.support.vendors.rules import check_strict

AWKWARD = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"a/Tree": {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}}},
    "properties": {
        "tree": {"$ref": "#/$defs/a~1Tree", "description": "The root"},
        "list": {"type": "array"},
        "maybe": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "either": {"type": ["string", "number"]},
        "level": {"enum": [1, 2]},
        "kind": {"const": "leaf"},
        "$ref": {"type": "integer", "exclusiveMinimum": 0},
        "remote": {"$ref": "https://example.invalid/schema.json"},
        "anything": True,
    },
    "required": ["tree", "undeclared"],
}


def test_the_full_dialect_keeps_the_meaning_and_leaves_the_original_alone():
    original = copy.deepcopy(AWKWARD)

    properties = tool_schema(AWKWARD, "full")["properties"]

    assert properties["tree"]["description"] == "The root"
    assert "tree" in properties["tree"]["properties"]["kids"]["items"]["properties"]
    assert properties["list"] == {"type": "array", "items": {}}
    assert properties["$ref"] == {"type": "integer", "exclusiveMinimum": 0}
    assert original == AWKWARD


def test_the_simple_dialect_says_in_words_what_it_cannot_express():
    properties = tool_schema(AWKWARD, "simple")["properties"]

    assert properties["maybe"] == {"type": "string"}
    assert properties["either"] == {"anyOf": [{"type": "string"}, {"type": "number"}]}
    assert properties["kind"] == {"type": "string", "enum": ["leaf"]}
    assert properties["level"] == {"type": "integer", "description": '{"enum": [1, 2]}'}
    assert properties["$ref"] == {"type": "integer", "description": '{"exclusiveMinimum": 0}'}


def test_a_union_at_the_root_becomes_one_object_that_allows_each_variant():
    def action(name, extra):
        return {"properties": {"action": {"const": name}, extra: {"type": "string"}}, "required": ["action", extra]}

    schema = tool_schema({"oneOf": [action("read", "path"), action("search", "query")]}, "full")

    assert (schema["type"], schema["required"]) == ("object", ["action"])
    assert list(schema["properties"]) == ["action", "path", "query"]
    assert schema["properties"]["action"] == {"anyOf": [{"const": "read"}, {"const": "search"}]}


def doubling():
    levels = {str(n): {"properties": {side: {"$ref": f"#/$defs/{n + 1}"} for side in "abcd"}} for n in range(50)}
    return {"$defs": levels, "$ref": "#/$defs/0"}


def nested(wrap):
    schema = {"type": "string"}
    for _ in range(40):
        schema = wrap(schema)
    return schema


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "#"},
        {"anyOf": [{"$ref": "#"}] * 30},
        doubling(),
        nested(lambda inner: {"properties": {"x": inner}, "anyOf": [{"type": "object"}] * 9}),
    ],
)
def test_a_schema_that_would_grow_without_end_is_cut_off(schema):
    adapted = [tool_schema(schema, "full"), tool_schema(schema, "simple"), closed_schema(schema, all_required=False)]

    assert len(json.dumps(adapted)) < 200_000


@pytest.mark.parametrize(
    "properties",
    [
        {"any": {}},
        {"map": {"type": "object"}},
        {"list": {"type": "array"}},
        {"map": {"properties": {"a": {"type": "string"}}, "additionalProperties": {"type": "string"}}},
    ],
)
def test_an_output_schema_is_not_enforced_where_that_would_narrow_it(properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}

    assert closed_schema(schema, all_required=False) is None


def random_schema(rng, depth):
    def child():
        return random_schema(rng, depth - 1) if depth else rng.choice([{"type": "string"}, {}, True, None, 3])

    choices = {
        "type": lambda: rng.choice(["object", "array", "string", "null", ["array", "null"], ["object"], [], "int", 1]),
        "properties": lambda: rng.choice([{"a": child(), "b": child()}, {}, []]),
        "required": lambda: rng.choice([["a"], ["a", "b"], True, [{}]]),
        "items": lambda: rng.choice([child(), [child()], []]),
        "enum": lambda: rng.choice([["x", ""], [1, None], [], [[1]], "x"]),
        "const": lambda: rng.choice(["x", None, {}]),
        "$ref": lambda: rng.choice(["#", "#/properties/a", "#/anyOf/0", "#/type/x", "elsewhere", 1]),
        "description": lambda: rng.choice(["words", None]),
        "additionalProperties": child,
        **dict.fromkeys(["anyOf", "oneOf", "allOf"], lambda: rng.choice([[child(), child()], [], {}])),
    }
    return {keyword: choices[keyword]() for keyword in rng.sample(list(choices), rng.randrange(5))}


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_every_vendor_accepts_any_tool_schema(models, vendors, provider):
    rng = random.Random(provider)
    schemas = [AWKWARD, *(random_schema(rng, 3) for _ in range(300))]

    tools = [ToolSpec(f"t{number}", "", schema) for number, schema in enumerate(schemas)]

    await models.complete(ask(f"{provider}/scripted", "Hi", tools=tools))

    assert [len(seen.tools) for seen in vendors.requests()] == [301]


def test_a_closed_schema_always_meets_the_strict_rules():
    rng = random.Random(1)
    schemas = [{"properties": {"a": random_schema(rng, 2)}, "required": ["a"]} for _ in range(1000)]

    closed = [one for schema in schemas if (one := closed_schema(schema, all_required=True))]

    assert len(closed) > 50
    for schema in closed:
        check_strict(schema, all_required=True)
