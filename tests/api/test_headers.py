"""The limits on everything in a request that is not its body."""

import http.client
import json
import socket
from urllib.parse import urlsplit

import pytest

from tests.support.server import TOKEN, ok

GET = b"GET /v1/auth/info HTTP/1.1\r\nhost: localhost\r\n"
CHUNKED = b"POST /v1/threads HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer %s\r\n" % TOKEN.encode()
CHUNKED += b"transfer-encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    "unfinished",
    [
        pytest.param(GET + b"name: " + b"a" * 70_000, id="one header"),
        pytest.param(GET + b"a: b\r\n" * 300, id="many headers"),
        pytest.param(GET + b"a: b\r\n" * 300 + b"\r\n", id="many headers, finished"),
        pytest.param(GET + b"name: " + b"a" * 70_000 + b"\r\n\r\n", id="one header, finished"),
        pytest.param(b"GET /" + b"a" * 70_000, id="request line"),
        pytest.param(CHUNKED + b"1;" + b"a" * 140_000, id="chunk extension"),
        pytest.param(CHUNKED + b"1;%s\r\n \r\n" % (b"a" * 1000) * 140, id="many chunk extensions"),
        pytest.param(CHUNKED + b"2\r\n{}\r\n0\r\nname: " + b"a" * 140_000, id="trailer"),
        pytest.param(CHUNKED + b"2\r\n{}\r\n0\r\n" + b"a: b\r\n" * 300, id="many trailers"),
    ],
)
def test_past_the_limit_the_answer_is_431_at_once(embedded, unfinished):
    with socket.create_connection(("127.0.0.1", urlsplit(embedded.url).port), timeout=60) as connection:
        connection.sendall(unfinished)
        with http.client.HTTPResponse(connection) as reply:
            reply.begin()
            assert (reply.status, json.load(reply)["code"]) == (431, "headers_too_large")


def test_the_limit_is_for_each_request_and_not_for_its_connection(embedded):
    assert {embedded.api.get("/threads", headers={"cookie": "a" * 60_000}).status_code for _ in range(3)} == {200}


def test_a_body_may_come_in_chunks_of_one_byte(embedded):
    ok(embedded.api.post("/threads", content=(bytes([byte]) for byte in b" " * 15_000 + b"{}")), 201)


@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_of_http_2_is_declined_and_the_body_is_read(embedded, chunked):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAMAAABk"}
    for title in ("first", "second"):
        body = json.dumps({"title": title}).encode()
        reply = embedded.api.post("/threads", content=iter([body]) if chunked else body, headers=offer)
        assert ok(reply, 201)["thread"]["title"] == title
