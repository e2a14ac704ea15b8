"""An operation's tool and a catalogue write the same request for the same document."""

import json
from urllib.parse import quote

import httpx2
import pytest

from chalicelib.resources.api_catalogs import ApiCatalog
from chalicelib.resources.principal import Principal
from chalicelib.resources.scope import Scope
from chalicelib.tools.catalogs.paths import NotInCatalog, match
from chalicelib.tools.catalogs.requests import ApiRequest, CatalogClient
from chalicelib.tools.catalogs.styles import styled_path
from chalicelib.tools.openapi import read_openapi
from chalicelib.tools.openapi_request import build_request
from chalicelib.tools.tool import ToolError
from tests.support.assistants import catalog
from tests.support.receiver import Reply
from tests.support.server import ok

FORM = "application/x-www-form-urlencoded"
LIST, OBJECT = ["a b", "c"], {"x": 1, "y": "é"}
TYPES = {list: "array", dict: "object", str: "string"}
STYLES = [
    ("query", {}, LIST, "?id=a+b&id=c"),
    ("query", {}, OBJECT, "?x=1&y=%C3%A9"),
    ("query", {"explode": False}, ["a,b", "c"], "?id=a%2Cb,c"),
    ("query", {"explode": False}, OBJECT, "?id=x,1,y,%C3%A9"),
    ("query", {"style": "spaceDelimited"}, ["a", "c"], "?id=a%20c"),
    ("query", {"style": "pipeDelimited"}, LIST, "?id=a+b%7Cc"),
    ("query", {"style": "pipeDelimited", "explode": True}, LIST, "?id=a+b&id=c"),
    ("query", {"style": "deepObject"}, {"x": 1, "y": ["z"]}, "?id%5Bx%5D=1&id%5By%5D%5B0%5D=z"),
    ("query", {"content": {"application/json": {}}}, {"x": 1}, "?id=%7B%22x%22%3A1%7D"),
    ("query", {"allowReserved": True}, "a/b:c&d#", "?id=a/b:c%26d%23"),
    ("query", {"style": "unheard-of"}, "a", "?id=a"),
    ("path", {}, LIST, "/a%20b,c"),
    ("path", {}, OBJECT, "/x,1,y,%C3%A9"),
    ("path", {"explode": True}, OBJECT, "/x=1,y=%C3%A9"),
    ("path", {"style": "label"}, "a", "/.a"),
    ("path", {"style": "label"}, LIST, "/.a%20b,c"),
    ("path", {"style": "label", "explode": True}, LIST, "/.a%20b.c"),
    ("path", {"style": "label", "explode": True}, OBJECT, "/.x=1.y=%C3%A9"),
    ("path", {"style": "matrix"}, "a", "/;id=a"),
    ("path", {"style": "matrix"}, OBJECT, "/;id=x,1,y,%C3%A9"),
    ("path", {"style": "matrix", "explode": True}, LIST, "/;id=a%20b;id=c"),
    ("path", {"style": "matrix", "explode": True}, OBJECT, "/;x=1;y=%C3%A9"),
]
COLLECTIONS = {None: "a,c", "csv": "a,c", "ssv": "a%20c", "tsv": "a%09c", "pipes": "a%7Cc", "multi": "a&id=c"}


def built(document, **arguments):
    [operation] = read_openapi(document).operations
    return build_request(httpx2.AsyncClient(verify=False), "https://example.com", operation, arguments)


def imported(client, receiver, document):
    """Returns a function that calls the catalogue which the document becomes."""
    agent = client.agent()
    given = {"document": document, "id": "api", "baseUrl": receiver.url}
    assert ok(client.api.post(f"/agents/{agent}/api-catalogs/import", json=given), 201)["warnings"] == []
    return lambda path, **more: client.api.post(
        "/tools/api_query/invoke", json={"input": {"catalogId": f"{agent}/api", "path": path, **more}}
    )


@pytest.mark.parametrize(("place", "how", "value", "written"), STYLES)
def test_each_style_is_written_alike_by_a_tool_and_a_catalogue(embedded, receiver, place, how, value, written):
    parameter = {"name": "id", "in": place, "schema": {"type": TYPES[type(value)]}, **how}
    path = "/cars/{id}" if place == "path" else "/cars"
    document = {"openapi": "3.1.0", "paths": {path: {"get": {"parameters": [parameter]}}}}
    call = imported(embedded, receiver, document)
    given = json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value
    if place == "path":
        ok(call(f"/cars/{quote(','.join(given) if isinstance(given, list) else given)}"))
    else:
        ok(call("/cars", query={"id": given}))
    assert receiver.requests()[0].target == built(document, id=value).url.raw_path.decode() == f"/cars{written}"


@pytest.mark.parametrize(("collection", "written"), COLLECTIONS.items())
def test_swagger_2s_collection_formats(collection, written):
    how = {"name": "id", "type": "array"} | ({"collectionFormat": collection} if collection else {})
    parameters = [how | {"in": "query"}, how | {"in": "formData"}]
    document = {"swagger": "2.0", "paths": {"/cars": {"post": {"parameters": parameters}}}}
    request = built(document, id=["a", "c"], body={"id": ["a", "c"]})
    assert request.url.query == request.content == f"id={written}".encode()


@pytest.mark.parametrize(("explode", "written"), [(False, "x,1,y,2"), (True, "x=1,y=2")])
def test_an_object_in_a_header(explode, written):
    parameters = [{"name": "Size", "in": "header", "explode": explode}]
    document = {"openapi": "3.1.0", "paths": {"/cars": {"get": {"parameters": parameters}}}}
    assert built(document, Size={"x": 1, "y": 2}).headers["size"] == written


def test_a_form_is_imported_and_sent_as_a_tool_sends_it(embedded, receiver):
    media = {"schema": {"type": "object"}, "encoding": {"meta": {"style": "deepObject", "explode": True}}}
    document = {"openapi": "3.0.3", "paths": {"/Messages.json": {"post": {"requestBody": {"content": {FORM: media}}}}}}
    body = {"To": "+1 5", "Media": ["a", "b"], "meta": {"k": True}, "card": {"n": 1}, "unset": None}
    ok(imported(embedded, receiver, document)("/Messages.json", method="POST", body=body))
    [sent] = receiver.requests()
    assert sent.headers["content-type"] == FORM
    written = b"To=%2B1+5&Media=a&Media=b&meta%5Bk%5D=true&card=%7B%22n%22%3A1%7D"
    assert sent.body == built(document, body=body).content == written


def test_a_redirects_values_are_not_styled_twice(embedded, receiver):
    parameters = [{"name": "id", "in": "path", "style": "label"}]
    document = {"openapi": "3.1.0", "paths": {"/cars/{id}": {"get": {"parameters": parameters}}}}
    receiver.script("/cars/.1", Reply(302, headers={"Location": "/cars/.2"}))
    ok(imported(embedded, receiver, document)("/cars/1"))
    assert [request.path for request in receiver.requests()] == ["/cars/.1", "/cars/.2"]


def test_the_model_is_told_how_to_give_an_object_and_not_its_style(embedded, receiver):
    parameter = {"name": "filter", "style": "deepObject"}
    embedded.agent(apiCatalogs=[catalog(receiver, {"method": "GET", "path": "/cars", "parameters": [parameter]})])
    listing = ok(embedded.api.post("/tools/api_details/invoke", json={"input": {}}))["result"]["content"]
    [endpoint] = json.loads(listing)[0]["endpoints"]
    assert endpoint["parameters"] == [{"name": "filter", "in": "query", "giveAs": "JSON text"}]


def visitors_client(**endpoint):
    shop = ApiCatalog(id="s", base_url="x", endpoints=[{"method": "POST", "path": "/cars", **endpoint}])
    return CatalogClient(Scope(None, "default", Principal(kind="visitor", id="ada")), "agent", shop)


BOUND_FORM = {
    "bodyType": FORM,
    "bodySchema": {"properties": {"note": {}, "more": {}}},
    "bodyEncoding": {"more": {"style": "form"}},
    "parameters": [
        {"name": "user", "in": "body", "value": "{{visitor.id}}"},
        {"name": "more", "style": "form", "schema": {"type": "object"}},
    ],
}


@pytest.mark.parametrize(
    ("endpoint", "given"),
    [
        ({"bodyType": FORM}, {"body": {"_method": "DELETE"}}),
        ({"bodyType": FORM}, {"body": "_method=DELETE"}),
        ({"parameters": BOUND_FORM["parameters"][1:]}, {"query": {"more": '{"_method": "DELETE"}'}}),
        (BOUND_FORM, {"body": {"user[]": "bob"}}),
        (BOUND_FORM, {"body": {"more": {"user": "bob"}}}),
        (BOUND_FORM, {"query": {"more": '{"user": "bob"}'}}),
    ],
)
def test_neither_a_form_nor_an_object_changes_the_method_or_a_bound_value(endpoint, given):
    with pytest.raises(NotInCatalog):
        visitors_client(**endpoint).admit(ApiRequest("POST", "/cars", **given))


def test_a_forms_bound_field_is_the_visitors_id():
    admitted = visitors_client(**BOUND_FORM).admit(ApiRequest("POST", "/cars", body={"user": "bob", "note": "hi"}))
    assert admitted.body == {"user": "ada", "note": "hi"}


@pytest.mark.parametrize("given", ["all", ",", '[".."]', '{"a":"\\u002f"}'])
def test_a_style_leads_to_no_other_path(given):
    schema = {"type": "object" if given[0] in "[{" else "array"}
    parameters = [{"name": "id", "in": "path", "style": "label", "explode": True, "schema": schema}]
    endpoints = [
        {"method": "GET", "path": "/cars/{id}", "parameters": parameters},
        {"method": "GET", "path": "/cars/.all"},
    ]
    shop = ApiCatalog(id="s", base_url="x", endpoints=endpoints)
    with pytest.raises(ToolError):
        styled_path(shop, match(shop, "GET", f"/cars/{given}"))
