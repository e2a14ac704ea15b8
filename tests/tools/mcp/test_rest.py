import json

import pytest
import yaml

from tests.support.mcp_servers import add, mcp_tools, remote, run_tool
from tests.support.receiver import Receiver, Reply
from tests.support.server import ok

NAME = {"name": "name", "in": "path", "schema": {"type": "string"}}
KEY = {"name": "X-API-Key", "in": "header", "required": True, "schema": {"type": "string"}}
PET = {"content": {"application/json": {"schema": {"type": "object", "required": ["kind"]}}}}
PETS = {
    "openapi": "3.0.3",
    "servers": [{"url": "/v2"}],
    "paths": {
        "/pets/{name}": {
            "parameters": [NAME],
            "get": {"operationId": "getPet", "parameters": [{"name": "full", "in": "query"}]},
            "put": {"operationId": "putPet", "parameters": [KEY], "requestBody": PET},
        }
    },
}


def test_a_documents_operations_are_tools_that_call_its_server(embedded, model, receiver):
    add(embedded, remote(None, specType="openapi", specPath=receiver.script("/spec", Reply(json=PETS)), approval=None))
    tools = mcp_tools(embedded)
    assert {name: tool.get("riskTier", "low") for name, tool in tools.items()} == {
        "far__getPet": "low",
        "far__putPet": "medium",
    }
    receiver.script("/v2/pets/a%2Fb%3F", Reply(json={"kind": "puffin"}))
    assert "puffin" in run_tool(embedded, model, "far", "far__getPet", {"name": "a/b?", "full": True})
    assert receiver.requests()[-1].query == {"full": "true"}
    assert "segment of dots" in run_tool(embedded, model, "far", "far__getPet", {"name": ".."})
    receiver.script("/v2/pets/photo", Reply(body=b"\x89PNG", headers={"Content-Type": "image/png"}))
    assert "attachmentId" in run_tool(embedded, model, "far", "far__getPet", {"name": "photo"})


@pytest.mark.parametrize(("write", "encoding"), [(json.dumps, "utf-8-sig"), (yaml.dump, "utf-16")])
def test_a_document_in_a_file_is_called_with_the_credentials(embedded, model, receiver, tmp_path, write, encoding):
    (tmp_path / "spec").write_text(write(PETS), encoding=encoding, newline="\r\n")
    add(embedded, remote(receiver.url, specPath=str(tmp_path / "spec"), authType="api_key", authToken="key-secret"))
    receiver.script("/pets/rex", Reply(403, "key-secret may not"))
    told = run_tool(embedded, model, "far", "far__putPet", {"name": "rex", "body": {"kind": "dog"}})
    [request] = receiver.requests()
    assert (request.method, request.json(), request.headers["x-api-key"]) == ("PUT", {"kind": "dog"}, "key-secret")
    assert "HTTP 403: [hidden] may not" in told


def test_credentials_go_with_the_request_for_a_document_only_at_the_apis_origin(embedded, receiver):
    with Receiver() as other:
        spec = receiver.script("/spec", Reply(302, headers={"Location": other.script("/spec", Reply(json=PETS))}))
        add(embedded, remote(receiver.url, specPath=spec, headers={"X-Key": "key-secret"}))
        assert len(mcp_tools(embedded)) == 2
        assert [server.requests()[0].headers.get("x-key") for server in (receiver, other)] == ["key-secret", None]


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "no file"), ("a: [private", "nor YAML"), ("private", "not an Open")]
)
def test_a_document_that_cannot_be_used_raises_an_alert_that_quotes_none_of_it(embedded, tmp_path, content, cause):
    if content:
        (tmp_path / "spec").write_text(content)
    add(embedded, remote("http://127.0.0.1:1", specPath=str(tmp_path / "spec")))
    assert mcp_tools(embedded) == {}
    [alert] = ok(embedded.api.get("/alerts"))["alerts"]
    assert cause in alert["message"] and "private" not in alert["message"].replace(str(tmp_path), "")
