import json
import re

import httpx2
import pytest
from jsonschema import Draft202012Validator

from skerry.app import app
from tests.support.server import ok


@pytest.fixture
def document(embedded):
    return ok(httpx2.get(f"{embedded.url}/v1/openapi.json", timeout=120))


def test_every_route_is_described_and_every_reference_resolves(document):
    operations = {
        (method.upper(), path): one for path, item in document["paths"].items() for method, one in item.items()
    }
    assert operations.keys() == {(route.method, route.path) for route in app.all_routes}
    assert len({one["operationId"] for one in operations.values()}) == len(operations)
    for name, one in operations.items():
        assert one["summary"] and one["responses"].keys() - {"default"}, name
        assert all(scheme.keys() <= document["components"]["securitySchemes"].keys() for scheme in one["security"]), (
            name
        )
    references = set(re.findall(r'"\$ref": "([^"]*)"', json.dumps(document)))
    assert references <= {f"#/components/schemas/{name}" for name in document["components"]["schemas"]}


def test_a_patch_requires_nothing_and_may_remove_anything(document):
    schema = document["paths"]["/v1/agents/{id}"]["patch"]["requestBody"]["content"]["application/json"]["schema"]
    validator = Draft202012Validator(schema | {"components": document["components"]})
    assert validator.is_valid({"branding": None, "defaultSettings": {"enabledTools": {"calculator": None}}})
    assert not validator.is_valid({"defaultSettings": {"maxSteps": "three"}})


def test_stored_state_is_not_part_of_any_reply(document):
    names = {name for schema in document["components"]["schemas"].values() for name in schema.get("properties", ())}
    assert not names & {"epoch", "pending", "idempotencyKeys", "sealedApiKey"}
