import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from chalicelib.platform.errors import Invalid, Unprocessable
from chalicelib.tools import validation
from chalicelib.tools.schemas import check_input, check_schema, problems_with
from tests.support.receiver import Receiver

CATASTROPHIC, NEAR_MISS = "^(a|a)*$", "a" * 60 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFTS = [f"http://json-schema.org/draft-0{number}/schema#" for number in (3, 4, 6, 7)] + [
    f"https://json-schema.org/draft/{date}/schema" for date in ("2019-09", "2020-12")
]
FORKING = {f"d{n}": dict.fromkeys(("$ref", "$dynamicRef"), f"#/$defs/d{n + 1}") for n in range(60)} | {"d60": {}}
UNEVALUATED = {"unevaluatedProperties": False, "patternProperties": {CATASTROPHIC: {}}}
DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)} | {"d60": {}}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": CATASTROPHIC}, NEAR_MISS),
        ({"patternProperties": {CATASTROPHIC: {}}}, {NEAR_MISS: 1}),
        ({"additionalProperties": False, "patternProperties": {CATASTROPHIC: {}}}, {NEAR_MISS: 1}),
        (UNEVALUATED, {NEAR_MISS: 1}),
        (UNEVALUATED | {"$schema": "https://json-schema.org/draft/2019-09/schema"}, {NEAR_MISS: 1}),
        ({"items": {"$schema": DRAFT_7, "pattern": CATASTROPHIC}}, [NEAR_MISS]),
        ({"$defs": DOUBLING, "$ref": "#/$defs/d0"}, 1),
        ({"uniqueItems": True}, [{"n": n} for n in range(20_000)]),
        *(({"items": {"$schema": draft, "pattern": CATASTROPHIC}}, [NEAR_MISS]) for draft in DRAFTS),
        ({"$schema": DRAFT_7, "items": {"$ref": "#"}, "pattern": CATASTROPHIC}, [NEAR_MISS]),
        ({"propertyNames": {"pattern": CATASTROPHIC}}, {NEAR_MISS: 1}),
        ({"unevaluatedProperties": False, "$ref": "#/$defs/a", "$defs": {"a": UNEVALUATED}}, {NEAR_MISS: 1}),
        ({"unevaluatedProperties": False, "$defs": FORKING, "$ref": "#/$defs/d0"}, {}),
        ({"unevaluatedItems": False, "$defs": FORKING, "$ref": "#/$defs/d0"}, []),
        ({"$ref": DRAFTS[1]}, {"enum": [{"n": n} for n in range(20_000)]}),
    ],
)
def test_endless_checks_are_stopped(monkeypatch, schema, value):
    monkeypatch.setattr(validation, "CPU_SECONDS", 0.1)
    with pytest.raises(Unprocessable, match="longer than the limit"):
        check_input(schema, value)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "text"}, "type"),
        ({"$schema": 5}, "usable"),
        ({"$ref": "#"}, "leads back"),
        ({"properties": {"a": {"$ref": "#/$defs/none"}}}, "points to nothing"),
        ({"properties": {"a": {"pattern": "("}}}, "not a regular expression"),
        ({"pattern": "((a{999}){999}){999}"}, "counted repeats"),
        ({"description": "x" * 300_000}, "256 KB"),
    ],
)
def test_an_unusable_schema_is_refused_with_its_cause(schema, cause):
    with pytest.raises(Invalid, match=cause):
        check_schema(schema, "inputSchema")


def test_a_remote_reference_is_never_fetched():
    with Receiver() as receiver:
        schema = {"properties": {"a": {"$ref": f"{receiver.url}/schema.json"}}}
        with pytest.raises(Invalid, match="points to nothing"):
            check_schema(schema, "inputSchema")
        with pytest.raises(Unprocessable, match="points to nothing"):
            check_input(schema, {"a": 1})
        assert not receiver.requests()


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "array", "items": {"$ref": "#"}}, [[[]]], [[1]]),
        ({"pattern": r"^(?!x)\p{L}+$"}, "été", "xy"),
        ({"pattern": "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"}, "0" * 8 + "-0000" * 4 + "0" * 8, "0"),
        ({"$schema": DRAFT_7, "items": [{"type": "string"}]}, ["a", 1], [1]),
        ({"uniqueItems": True}, [{"a": 1}, {"a": 2}], [{"a": 1}, {"a": 1}]),
        ({"patternProperties": {r"^\p{Lu}": {}}, "additionalProperties": False}, {"É": 1}, {"é": 1}),
        ({"allOf": [{"patternProperties": {r"^\p{Lu}": {}}}], "unevaluatedProperties": False}, {"É": 1}, {"é": 1}),
    ],
)
def test_ordinary_schemas_work(schema, good, bad):
    check_schema(schema, "inputSchema")
    check_input(schema, good)
    with pytest.raises(Unprocessable, match="does not fit"):
        check_input(schema, bad)


def test_a_name_that_fits_no_pattern_is_told_the_patterns():
    with pytest.raises(Unprocessable, match=re.escape("'b' was unexpected); other names must match one of ['^a']")):
        check_input({"patternProperties": {"^a": {}}, "additionalProperties": False}, {"a": 1, "b": 1})


def schemas_over(parts):
    keywords = {
        "properties": st.dictionaries(NAMES, parts, max_size=2),
        "patternProperties": st.dictionaries(st.sampled_from(["^a", "b$"]), parts),
        "dependentSchemas": st.dictionaries(NAMES, parts, max_size=1),
        "$ref": st.just("#/$defs/named"),
        **dict.fromkeys(("allOf", "anyOf", "oneOf"), st.lists(parts, min_size=1, max_size=2)),
        **dict.fromkeys(("additionalProperties", "unevaluatedProperties", "if", "then", "else", "not"), parts),
    }
    return st.lists(st.one_of(st.tuples(st.just(name), value) for name, value in keywords.items()), max_size=3).map(
        dict
    )


NAMES = st.sampled_from(["a", "ab", "b", "c"])
LEAVES = st.sampled_from([True, False, {"type": "integer"}, {"required": ["a"]}, {"properties": {"b": True}}])
OBJECTS = [{}, {"a": 1}, {"b": "x"}, {"c": 1}, {"a": 1, "b": 1}, {"ab": "x", "c": 1}, {"a": {"b": 1}}]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(schemas_over(LEAVES | schemas_over(LEAVES)), LEAVES)
def test_the_replaced_keywords_agree_with_jsonschemas_own(schema, unevaluated):
    schema |= {"unevaluatedProperties": unevaluated, "$defs": {"named": {"properties": {"c": {"type": "integer"}}}}}
    stock = Draft202012Validator(schema)
    assert [not problems_with(schema, value) for value in OBJECTS] == list(map(stock.is_valid, OBJECTS))
