import httpx2
import pytest

from chalicelib.platform.errors import Invalid
from chalicelib.tools import openapi
from chalicelib.tools.openapi import read_openapi
from chalicelib.tools.openapi_request import build_request
from chalicelib.tools.schemas import problems_with
from chalicelib.tools.tool import ToolError

VERSION_3 = """
openapi: 3.0.3
servers: [{url: "https://{region}.example.com/v1", variables: {region: {default: eu}}}]
paths:
  x-note: ignored
  /towns/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      parameters:
        - {name: country, in: query, schema: {enum: [NO, SE]}}
        - {name: tag, in: query, schema: {type: array}}
        - {name: field, in: query, explode: false, schema: {type: array}}
        - {name: X-Trace, in: header}
    put:
      operationId: save
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Town"}}}}
    post: {operationId: save}
components:
  parameters: {Id: {name: id, in: path, schema: {type: string}}}
  schemas:
    Town:
      required: [id, people]
      properties:
        id: {type: string, readOnly: true}
        people: {type: integer, minimum: 0, exclusiveMinimum: true, nullable: true}
        twin: {$ref: "#/components/schemas/Town"}
"""
FORM = {"post": {"parameters": [{"name": "user", "in": "formData", "type": "string", "required": True}]}}
VERSION_2 = {"swagger": "2.0", "host": "example.com", "basePath": "/api", "paths": {"/login": FORM}}


def request(operation, **arguments):
    return build_request(httpx2.AsyncClient(verify=False), "https://example.com/v1/?v=2", operation, arguments)


def test_each_operation_gets_an_id_of_its_own():
    document = read_openapi(VERSION_3)
    assert document.server_url == "https://eu.example.com/v1"
    assert [(each.id, each.method) for each in document.operations] == [
        ("get_towns_id", "GET"),
        ("save", "POST"),
        ("save_", "PUT"),
    ]


@pytest.mark.parametrize(
    ("town", "fits"),
    [({"people": None}, True), ({"people": 0}, False), ({"people": 1, "twin": {"people": "x"}}, False), ({}, False)],
)
def test_a_schema_means_what_openapi_3_0_meant_by_it(town, fits):
    schema = read_openapi(VERSION_3).operations[2].input_schema
    assert (not problems_with(schema, {"id": "a", "body": town})) == fits


def test_values_stay_values_in_a_request():
    get = read_openapi(VERSION_3).operations[0]
    assert not problems_with(get.input_schema, {"id": "a", "country": "NO"})
    url = request(get, id="a/b#{x}", tag=["x&y", 2], field=["a", "b"]).url
    assert str(url) == "https://example.com/v1/towns/a%2Fb%23%7Bx%7D?v=2&tag=x%26y&tag=2&field=a,b"
    for arguments in ({"id": "../up"}, {"id": ""}, {"id": "a", "X-Trace": "a\r\nb: c"}):
        with pytest.raises(ToolError):
            request(get, **arguments)


def test_swagger_2_forms():
    document = read_openapi(VERSION_2)
    assert document.server_url == "https://example.com/api"
    assert request(document.operations[0], body={"user": "a b"}).content == b"user=a+b"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("[]", "not an OpenAPI document"),
        (b"\xff\x00\x01", "neither JSON nor YAML"),
        ("[" * 5000, "nested too deeply"),
        ("openapi: 3\npaths: {/a: {get: {parameters: [{name: a, in: Path}]}}}", "location: Input should be"),
        ("openapi: 3\npaths: [a]", "malformed"),
        ("openapi: 3\npaths: {/a: {$ref: other.yaml}}", "another file"),
        ("openapi: 3\npaths: {/a: {$ref: '#/paths/~1a'}}", "circle"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "larger than"),
    ],
    ids=range(8),
)
def test_a_document_that_cannot_be_used_says_why(source, cause, monkeypatch):
    monkeypatch.setattr(openapi, "MAX_DOCUMENT_BYTES", 10_000)
    with pytest.raises(Invalid, match=cause):
        read_openapi(source)


def test_yaml_nested_deeper_than_the_stack_is_refused():
    with pytest.raises(Invalid, match="nested too deeply"):
        read_openapi("- " * 500_000)
