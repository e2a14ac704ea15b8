import json

import httpx2
import pytest

from chalicelib.api.web_adapter import AdapterGateway
from chalicelib.wiring import assemble
from skerry.app import app
from skerry.local.invoke import invoke


def context(address):
    return json.dumps({"stage": "api", "requestId": "r", "identity": {"sourceIp": address}}).encode()


def test_the_client_is_the_one_that_api_gateway_saw():
    from_client = [(b"x-forwarded-for", b"198.51.100.1"), (b"x-amzn-request-context", context("198.51.100.2"))]
    headers = [*from_client, (b"x-amzn-request-context", context("203.0.113.7"))]
    scope = {"headers": headers, "query_string": b"", "raw_path": b"/", "method": "GET", "client": ("127.0.0.1", 1)}
    seen = AdapterGateway(app, None).event_for(scope)["requestContext"]
    assert (seen["identity"]["sourceIp"], seen["stage"]) == ("203.0.113.7", "api")


@pytest.fixture
def deployed(platform, monkeypatch):
    monkeypatch.setitem(vars(app), "runtime", assemble(platform))
    return {"authorization": f"Bearer {platform.secrets.api_token.get_secret_value()}", "host": "api.example.test"}


async def through_adapter(headers, method, resource, path, **options):
    seen = json.loads(context("203.0.113.7")) | {"resourcePath": resource, "path": path}
    transport = httpx2.ASGITransport(AdapterGateway(app, None))
    async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
        headers = headers | {"x-amzn-request-context": json.dumps(seen)}
        return await client.request(method, path, headers=headers, **options)


async def through_api_gateway(headers, path, proxy, seen_path=None):
    resource = "/{proxy+}" if proxy else "/"
    event = {"httpMethod": "GET", "path": path, "headers": headers, "pathParameters": proxy and {"proxy": proxy}}
    seen = {"stage": "api", "resourcePath": resource, "path": seen_path or path}
    return await invoke(app, event | {"requestContext": seen})


async def test_an_mcp_notification_is_answered_with_a_body(deployed):
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    headers = deployed | {"accept": "application/json, text/event-stream"}
    reply = await through_adapter(headers, "POST", "/v1/mcp", "/v1/mcp", json=notification)
    assert (reply.status_code, reply.content, reply.headers["content-length"]) == (202, b"\n", "1")


async def test_a_chat_with_nothing_to_resume_gets_a_stream_with_no_event(deployed):
    reply = await through_adapter(deployed, "GET", "/v1/ai-sdk/{p3}/{p4}/stream", "/v1/ai-sdk/general/new/stream")
    assert (reply.status_code, reply.content, reply.headers["content-type"]) == (200, b"\n", "text/event-stream")


def test_no_route_that_always_answers_204_is_streamed():
    assert [route.path for route in app.all_routes if route.streams and route.hints["return"] is type(None)] == []


@pytest.mark.parametrize("base", ["", "/ai", "/v1", "/team/ai"])
async def test_a_streamed_route_is_found_under_a_custom_domains_base_path(deployed, base):
    reply = await through_adapter(deployed, "GET", "/v1/runs/{p3}/events", f"{base}/v1/runs/run_x/events")
    assert "no run with the id 'run_x'" in reply.json()["error"]


@pytest.mark.parametrize("base", ["", "/ai", "/v1", "/team/ai"])
@pytest.mark.parametrize("proxy", ["v1/agents/a%2Fb", "v1/agents/a/b"], ids=["encoded", "decoded"])
async def test_any_other_route_is_found_under_a_custom_domains_base_path(deployed, base, proxy):
    reply = await through_api_gateway(deployed, f"{base}/v1/agents/a%2Fb", proxy)
    assert "no agent with the id 'a/b'" in reply["body"]


@pytest.mark.parametrize(
    ("path", "seen_path", "base"),
    [("/", "/", ""), ("/ai", "/ai", "/ai"), ("/ai/", "/ai/", "/ai"), ("/", "/api/", "/api")],
)
async def test_the_console_loads_its_files_from_where_it_was_reached(deployed, path, seen_path, base):
    assert f'src="{base}/console/app.js"' in (await through_api_gateway(deployed, path, None, seen_path))["body"]
