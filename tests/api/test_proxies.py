from ipaddress import ip_network

import httpx2
import pytest

from chalicelib.api.gateway import proxy_event
from chalicelib.api.proxies import believe_proxy
from chalicelib.platform.errors import Invalid
from skerry.local.cli._options import read_environment
from tests.support.server import RELAY_SECRET, ok

TRUSTED = [ip_network("10.0.0.0/8"), ip_network("fd00::/8")]
FORWARDED = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "shop.example.test", "X-Forwarded-Prefix": "/ai/"}


def client_of(sender, *forwarded_for):
    headers = [(b"x-forwarded-for", line.encode()) for line in forwarded_for]
    scope = {"headers": headers, "query_string": b"", "raw_path": b"/", "method": "GET", "client": (sender, 1)}
    believe_proxy(event := proxy_event(scope), TRUSTED)
    return event["requestContext"]["identity"]["sourceIp"]


@pytest.mark.parametrize(
    ("sender", "forwarded_for", "client"),
    [
        ("192.0.2.1", ["198.51.100.1"], "192.0.2.1"),
        ("10.0.0.1", [], "10.0.0.1"),
        ("10.0.0.1", ["192.0.2.1"], "192.0.2.1"),
        ("10.0.0.1", ["198.51.100.1, 192.0.2.1, 10.0.0.2"], "192.0.2.1"),
        ("10.0.0.1", ["10.0.0.3", "192.0.2.1"], "192.0.2.1"),
        ("10.0.0.1", ["192.0.2.1, nonsense"], "10.0.0.1"),
        ("10.0.0.1", ["192.0.2.1:5000"], "192.0.2.1"),
        ("::ffff:10.0.0.1", ["[2001:db8::1]:5000"], "2001:db8::1"),
        ("fd00::1", ["2001:DB8::1"], "2001:db8::1"),
    ],
)
def test_the_client_is_the_last_address_that_is_no_trusted_proxy(sender, forwarded_for, client):
    assert client_of(sender, *forwarded_for) == client


def from_address(server, address):
    transport = httpx2.HTTPTransport(local_address=address)
    return httpx2.Client(base_url=server.url, headers={"x-relay-auth": RELAY_SECRET}, transport=transport)


def test_links_follow_a_trusted_proxy_and_nobody_else(own_server):
    server = own_server({"SKERRY_TRUSTED_PROXIES": "127.0.0.2/31, ::1", "SKERRY_ALLOWED_HOSTS": "a.test,B.test:80"})
    with from_address(server, "127.0.0.3") as proxy:
        for path in ("/app/address", "/ai/app/address"):
            assert ok(proxy.get(path, headers=FORWARDED))["baseUrl"] == "https://shop.example.test/ai"
        assert 'href="/ai/console/' in proxy.get("/", headers=FORWARDED).text
        hostile = {"X-Forwarded-Prefix": '//evil.test/"><script>', "X-Forwarded-Host": "a/b"}
        assert ok(proxy.get("/app/address", headers=hostile))["baseUrl"] == server.url
    assert ok(server.app.get("/app/address", headers=FORWARDED))["baseUrl"] == server.url
    assert [server.api.get("/agents", headers={"Host": f"{name}.test"}).status_code for name in "abc"] == [
        200,
        200,
        403,
    ]


def test_the_public_urls_path_may_be_passed_on_or_taken_off(own_server):
    server = own_server({"SKERRY_PUBLIC_URL": "https://shop.example.test/ai/"})
    assert [server.app.get(path).status_code for path in ("/ai", "/ai/v1/agents", "/v1/agents", "/aiv1")] == [
        *(200, 200, 200),
        404,
    ]


@pytest.mark.parametrize(("name", "value"), [("TRUSTED_PROXIES", "nginx"), ("ALLOWED_HOSTS", "https://a.test")])
def test_a_wrong_variable_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"SKERRY_{name}", value)
    with pytest.raises(Invalid, match=f"SKERRY_{name}: .*{value}"):
        read_environment()
