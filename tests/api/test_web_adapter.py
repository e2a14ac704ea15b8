import json

from chalicelib.api.web_adapter import AdapterGateway
from skerry.app import app


def context(address):
    return json.dumps({"stage": "api", "requestId": "r", "identity": {"sourceIp": address}}).encode()


def test_the_client_is_the_one_that_api_gateway_saw():
    from_client = [(b"x-forwarded-for", b"198.51.100.1"), (b"x-amzn-request-context", context("198.51.100.2"))]
    headers = [*from_client, (b"x-amzn-request-context", context("203.0.113.7"))]
    scope = {"headers": headers, "query_string": b"", "raw_path": b"/", "method": "GET", "client": ("127.0.0.1", 1)}
    seen = AdapterGateway(app, None).event_for(scope)["requestContext"]
    assert (seen["identity"]["sourceIp"], seen["stage"]) == ("203.0.113.7", "api")
