import json
import random
import re
from urllib.parse import unquote

import pytest

from chalicelib.resources.api_catalogs import ApiCatalog
from chalicelib.resources.principal import Principal
from chalicelib.resources.scope import Scope
from chalicelib.tools.catalogs.paths import NotInCatalog, match
from chalicelib.tools.catalogs.requests import ApiRequest, CatalogClient
from tests.support.assistants import catalog, new_assistant
from tests.support.receiver import Receiver, Reply
from tests.support.server import ok
from tests.support.vendors import Call, Say

CREDENTIAL = "the/shops-credential"
OUTSIDE = [
    *("/admin", "/orders", "/orders/1/items", "/orders//", "//orders/1", "/orders/1?x=1", "/orders/1#x", "", "/"),
    *("/orders/..", "/orders/.", "/orders/../admin", "/orders/1/../../admin", "/orders/%2e%2e", "/orders/.%2E"),
    *("/orders/%252e%252e", "/orders/..%2fadmin", "/orders/..%252fadmin", "/orders/..\\admin", "/orders/..%5cadmin"),
    *(
        "/orders/..;",
        "/orders/..;x",
        "/orders/.. ",
        "/orders/．．",
        "/orders/1／x",
        "/orders/%c0%ae%c0%ae",
        "/orders/;",
    ),
    *(
        "/orders/1%00",
        "/orders/1\r\nHost: x",
        "/orders/.\t.",
        "/orders%2f1",
        "/orders/%25252525252e",
        "/../v2/orders/1",
    ),
]


@pytest.fixture
def api():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def agent(embedded, api):
    shop = catalog(api, "GET /orders/{id}", "POST /reports", headers={"Authorization": f"Bearer {CREDENTIAL}"})
    return embedded.agent(apiCatalogs=[shop], enabledTools={"api_details": True, "api_query": True})


@pytest.fixture
def query(embedded, agent):
    return lambda path, **given: embedded.api.post(
        "/tools/api_query/invoke", json={"input": {"catalogId": "shop", "path": path, **given}}
    )


def test_no_spelling_of_a_path_outside_the_catalogue_leaves(api, query):
    for path in [*OUTSIDE, f"{api.url}/admin", f"//{api.host}/admin", f"@{api.host}/orders/1"]:
        assert ok(query(path), 403)["code"] == "not_in_catalog", path
    ok(query("/orders/1", method="DELETE"), 403)
    ok(query("/orders/1", query={"_method": "DELETE"}), 403)
    assert api.requests() == []

    for path in ("/orders/1", "orders/1/", "/%6Frders/%31", "/ORDERS/1"):
        ok(query(path))
    assert {request.path for request in api.requests()} == {"/v2/orders/1"}


def test_whatever_is_admitted_is_one_of_the_endpoints():
    shop = ApiCatalog(id="s", base_url="x", endpoints=[{"method": "GET", "path": "/orders/{id}"}])
    pieces, draw, admitted = (
        ["/", ".", "..", "%2e", "%2f", "%25", "2f", "\\", ";", "a", " ", "%", "／"],
        random.Random(1),
        0,
    )
    for _ in range(5000):
        try:
            path = match(shop, "GET", "/orders/" + "".join(draw.choices(pieces, k=draw.randint(1, 5)))).path
        except NotInCatalog:
            continue
        admitted += 1
        assert re.fullmatch(r"/orders/(?!\.*$)[^/\\]+", unquote(unquote(unquote(path))))
    assert admitted > 200


def test_a_bound_parameter_is_the_visitors_id_wherever_it_is():
    bound = [{"name": "user", "in": place, "value": "{{visitor.id}}"} for place in ("query", "header", "body")]
    shop = ApiCatalog(id="s", base_url="x", endpoints=[{"method": "POST", "path": "/{a}.{b}", "parameters": bound}])
    client = CatalogClient(Scope(None, "default", Principal(kind="visitor", id="ada")), "agent", shop)
    asked = ApiRequest("POST", "/x.y.z", {"user": "bob"}, {"USER": "bob"}, {"User": "bob", "n": 1})

    assert client.admit(asked) == ApiRequest(
        "POST", "/x.y.z", {"user": "ada"}, {"user": "ada"}, {"n": 1, "user": "ada"}
    )
    with pytest.raises(NotInCatalog):
        client.admit(ApiRequest("POST", "/x.y", {"user[]": "bob"}))


def test_a_redirect_is_checked_in_the_same_way(api, query):
    with Receiver() as elsewhere:
        for location in (
            "/v2/admin",
            "/orders/2",
            "/v2/orders/%2e%2e",
            "/v2x/orders/2",
            f"{elsewhere.url}/v2/orders/2",
        ):
            api.script("/v2/orders/1", Reply(302, headers={"Location": location}))
            assert "outside its catalogue" in ok(query("/orders/1"), 422)["error"]
    assert elsewhere.requests() == [] and {request.path for request in api.requests()} == {"/v2/orders/1"}

    api.script("/v2/reports", Reply(303, headers={"Location": "orders/2?page=3"}))
    assert ok(query("/reports", method="POST", body={"a": 1}))["result"]["status"] == 200
    last = api.requests()[-1]
    assert (last.method, last.path, last.query, last.body) == ("GET", "/v2/orders/2", {"page": "3"}, b"")


@pytest.mark.parametrize(("method", "path"), [("GET", "/orders/1"), ("POST", "/reports")])
def test_windows_join_up_to_exactly_the_one_reply(api, query, method, path):
    whole = "".join(f"{number} é☃😀\r\n" for number in range(20_000))
    api.script(f"/v2{path}", Reply(body=whole), Reply(body="a later reply"))
    read = ""
    while len(read) < len(whole):
        result = ok(query(path, method=method, offset=len(read), length=33_333))["result"]
        assert (result["totalLength"], result["length"]) == (len(whole), len(result["content"]))
        read += result["content"]

    assert read == whole and len(api.requests()) == 1


def test_reading_on_never_sends_a_write(api, query):
    assert "not sent again" in ok(query("/reports", method="POST", offset=10), 422)["error"]
    assert api.requests() == []


def test_any_agent_can_have_the_tools_and_never_sees_the_credential(embedded, agent, api, model, marker):
    api.script("/v2/orders/1", lambda request: Reply(401, json={"wrong": request.headers["authorization"]}))
    calls = [Call("api_details"), Call("api_query", {"catalogId": "shop", "path": "/orders/1"})]
    model.script(marker, Say(calls=calls), Say("Done."))
    events = embedded.stream(marker, agentId=agent)
    details, reply = (seen.text for seen in model.requests(marker)[-1].messages[-2:])

    assert "/orders/{id}" in details and "Bearer [hidden]" in reply
    assert CREDENTIAL not in json.dumps([events, model.requests(marker)[-1].body])


def test_an_openapi_document_becomes_a_catalogue_and_keeps_the_owners_choices(embedded, api, query):
    agent = new_assistant(embedded)
    document = f"""
openapi: 3.0.0
info: {{title: Pet Store}}
servers: [{{url: "{api.url}"}}]
paths:
  /pets/{{id}}:
    get: {{summary: One pet, parameters: [{{name: id, in: path, schema: {{type: integer}}}}]}}
    put: {{requestBody: {{content: {{image/png: {{}}}}}}}}
"""

    def load(**body):
        return embedded.api.post(f"/agents/{agent}/api-catalogs/import", json={"document": document, **body})

    first = ok(load(headers={"X-Key": CREDENTIAL}), 201)
    (endpoint,) = first["catalog"]["endpoints"]
    assert (endpoint["description"], endpoint["public"], len(first["warnings"])) == ("One pet", False, 1)
    assert CREDENTIAL not in json.dumps(first)

    endpoint["public"] = True
    ok(embedded.api.patch(f"/agents/{agent}", json={"assistant": {"apiCatalogs": [first["catalog"]]}}))
    assert ok(load(), 201)["catalog"]["endpoints"][0]["public"]
    ok(query("/pets/1", catalogId="pet-store"))
    assert api.requests()[0].headers["x-key"] == CREDENTIAL
    assert ok(load(document="just text"), 400)["details"][0]["path"] == "document"
