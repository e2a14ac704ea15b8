import asyncio
import base64

import pytest

from chalicelib.api.call import Call
from chalicelib.api.routes import mcp_servers as routes
from chalicelib.platform.errors import NotByThisRoute
from chalicelib.resources.base import now
from chalicelib.resources.connections import CONNECTIONS, StoredConnection
from chalicelib.resources.mcp_servers import MCP_SERVERS, MCP_SIGN_INS, McpFields, NewMcpServer
from chalicelib.resources.paging import Paging
from chalicelib.resources.principal import ADMIN
from chalicelib.resources.scope import Scope
from chalicelib.tools.mcp.endpoint import endpoint_of
from chalicelib.tools.tool import ToolContext
from chalicelib.wiring import assemble
from tests.support.mcp_servers import RemoteServer, add, local, mcp_tools, remote, rpc, run_tool, said
from tests.support.plugin import lines
from tests.support.receiver import Reply
from tests.support.server import ok

TOKEN = "user:token-secret"


@pytest.fixture
def on_lambda(platform):
    """A call to the runtime as Lambda has it, with no launcher."""
    return Call(assemble(platform), request=None, params={}, admitted=Scope(platform, "default", ADMIN))


@pytest.mark.parametrize(
    ("path", "transport"), [("/mcp", None), ("/sse", None), ("/mcp", "streamable-http"), ("/sse", "sse")]
)
def test_a_remote_tool_works_in_a_run_and_only_there(embedded, model, far, path, transport):
    add(embedded, remote(far.url + path, transportType=transport))
    assert "42" in run_tool(embedded, model, "far", "far__add", {"a": 40, "b": 2})
    assert mcp_tools(embedded).keys() == {"far__add", "far__headers", "far__crash", "far__refuse", "far__whoami"}
    assert "/v1/runs" in ok(embedded.api.post("/tools/far__add/invoke", json={"input": {"a": 1, "b": 2}}), 501)["error"]


def test_a_named_transport_is_the_only_one_tried(embedded, far):
    add(embedded, remote(f"{far.url}/sse", transportType="http"))
    assert "HTTP 405" in ok(rpc(embedded, "far", "tools/list"), 503)["error"]


@pytest.mark.parametrize(
    ("fields", "header", "value"),
    [
        ({}, "authorization", f"Bearer {TOKEN}"),
        ({"authType": "basic"}, "authorization", f"Basic {base64.b64encode(TOKEN.encode()).decode()}"),
        ({"authType": "api_key"}, "x-api-key", TOKEN),
        ({"authHeader": "X-Token"}, "x-token", TOKEN),
        ({"authType": "none"}, "authorization", None),
        ({"headers": {"X-Team": "team-secret"}}, "x-team", "team-secret"),
    ],
)
def test_credentials_are_sent_as_configured_and_hidden_when_they_come_back(embedded, far, fields, header, value):
    add(embedded, remote(f"{far.url}/mcp", authToken=f"{TOKEN}\n", **fields))
    echoed = said(rpc(embedded, "far", "tools/call", name="headers"))
    assert far.last_headers().get(header) == value
    assert echoed.get(header, "[hidden]").endswith("[hidden]") and "secret" not in str(echoed)


def test_a_refusal_is_named_and_a_redirect_takes_no_credential_elsewhere(embedded, receiver, far):
    refusal = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32000, "message": f"bad token {TOKEN}"}}
    add(embedded, remote(receiver.script("/mcp", Reply(401, json=refusal)), authToken=TOKEN))
    assert "bad token [hidden] (HTTP 401)" in ok(rpc(embedded, "far", "tools/list"), 503)["error"]
    receiver.script("/mcp", Reply(307, headers={"Location": f"{far.url}/mcp"}))
    assert "not followed" in ok(rpc(embedded, "far", "tools/list"), 503)["error"]


def test_a_gateways_error_leaves_a_call_in_doubt_and_it_is_not_sent_again(embedded, receiver):
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}
    replies = Reply(json={"jsonrpc": "2.0", "id": 1, "result": greeting}), Reply(202), Reply(504)
    add(embedded, remote(receiver.script("/mcp", *replies)))
    error = ok(rpc(embedded, "far", "tools/call", name="pay"), 503)["error"]
    assert "may have taken effect" in error and "HTTP 504" in error and len(receiver.requests()) == 3


def test_a_server_that_restarts_gets_a_new_connection_and_no_call_twice(embedded, model, tmp_path):
    with RemoteServer(tmp_path) as server:
        for path in ("mcp", "sse"):
            add(embedded, remote(f"{server.url}/{path}", id=path))
            assert "42" in run_tool(embedded, model, path, f"{path}__add", {"a": 40, "b": 2})
        for path in ("mcp", "sse"):
            server.restart()
            told = run_tool(embedded, model, path, f"{path}__crash", {"ledger": str(tmp_path / path)})
            assert "may have taken effect" in told
        assert "could not be connected" in run_tool(embedded, model, "sse", "sse__add", {"a": 1, "b": 2})
        server.restart()
        assert "43" in run_tool(embedded, model, "mcp", "mcp__add", {"a": 40, "b": 3})
        assert lines(tmp_path / "mcp") == lines(tmp_path / "sse") == ["crash"]


async def test_on_lambda_the_process_routes_give_501_with_the_reason(on_lambda):
    await routes.create_mcp_server(on_lambda, NewMcpServer.model_validate(local()))
    for request in (
        routes.list_mcp_processes(on_lambda, Paging()),
        routes.start_mcp_server(on_lambda, "small"),
        routes.stop_mcp_server(on_lambda, "small"),
        routes.call_mcp_server(on_lambda, "small", routes.RpcCall(method="ping")),
    ):
        with pytest.raises(NotByThisRoute, match="Lambda keeps no process"):
            await request


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
async def test_on_lambda_a_sign_ins_token_is_sent_over_either_transport(on_lambda, far, path):
    scope, sealed = on_lambda.scope, on_lambda.scope.platform.vault.seal("oauth-secret")
    await routes.create_mcp_server(on_lambda, NewMcpServer.model_validate(remote(far.url + path)))
    await MCP_SERVERS.update(scope, "far", lambda server: server.model_copy(update={"signed_in_at": now()}))
    await MCP_SIGN_INS.create(scope, StoredConnection(id="far", provider="mcp", scopes=[], sealed_access_token=sealed))
    context = ToolContext(scope, on_lambda.runtime.models)
    tools = await on_lambda.runtime.tools.enabled(context, {"far": True})
    assert "Bearer [hidden]" in str(await tools["far__headers"].run(context, {}))
    assert far.last_headers()["authorization"] == "Bearer oauth-secret"


@pytest.mark.parametrize(("field", "path"), [("oauthConnectionId", "/mcp"), ("credentialId", "/sse")])
async def test_on_lambda_a_remote_tool_uses_a_connectors_token_and_leaves_no_task(on_lambda, far, field, path):
    scope, before = on_lambda.scope, asyncio.all_tasks()
    sealed = scope.platform.vault.seal("oauth-secret")
    await CONNECTIONS.create(scope, StoredConnection(id="c", provider="github", scopes=[], sealed_access_token=sealed))
    await routes.create_mcp_server(on_lambda, NewMcpServer.model_validate(remote(far.url + path, **{field: "c"})))
    context = ToolContext(scope, on_lambda.runtime.models)
    tools = await on_lambda.runtime.tools.enabled(context, {"far": True})
    assert (await tools["far__add"].run(context, {"a": 40, "b": 2}))["structuredContent"] == {"result": 42}
    assert far.last_headers()["authorization"] == "Bearer oauth-secret" and asyncio.all_tasks() <= before
    fields = McpFields.model_validate(local(env={"GITHUB": "{{accessToken}}"}, **{field: "c"}))
    assert (await endpoint_of(scope, fields)).env == {"GITHUB": "oauth-secret"}
