import pytest

from chalicelib.platform.errors import Invalid, Unprocessable
from chalicelib.tools import validation
from chalicelib.tools.schemas import check_input, check_schema
from tests.support.receiver import Receiver

CATASTROPHIC, NEAR_MISS = "^(a|a)*$", "a" * 60 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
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
    ],
)
def test_ordinary_schemas_work(schema, good, bad):
    check_schema(schema, "inputSchema")
    check_input(schema, good)
    with pytest.raises(Unprocessable, match="does not fit"):
        check_input(schema, bad)
