"""A client's automatic retry of a chat completion repeats no action."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from chalicelib.api.openai.retries import never_retried
from chalicelib.platform.errors import SkerryError
from chalicelib.providers.errors import RATE_LIMITED
from tests.support.server import eventually, ok
from tests.support.vendors import Call, Fail, Say

PATH = "/openai/chat/completions"


def chat(marker, **fields):
    return json.dumps({"model": "general", "messages": [{"role": "user", "content": marker}], **fields}).encode()


def run_ids(client):
    return [run["runId"] for run in ok(client.api.get("/runs"))["runs"]]


def give_up_on(client, model, marker, body):
    """Leaves while the model is at work, as a client's time-out does, and returns once the server has noticed."""
    headers = {"host": "localhost", "content-length": len(body), **client.api.headers}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with socket.create_connection(("127.0.0.1", urlsplit(client.url).port), timeout=60) as connection:
        connection.sendall(f"POST /v1{PATH} HTTP/1.1\r\n{head}\r\n".encode() + body)
        eventually(lambda: model.requests(marker))
        connection.shutdown(socket.SHUT_WR)
        while connection.recv(65536):
            pass
    for _ in range(2):  # writes commit in order, so the server's note is stored when these are
        ok(client.api.post("/threads", json={}), 201)


def test_a_failed_run_has_a_status_that_no_client_retries(embedded, model, marker):
    model.script(marker, Say(calls=[Call("calculator", {"expression": "1"})]), Fail(401, "Incorrect API key"))
    assert "API_KEY" in ok(embedded.api.post(PATH, content=chat(marker)), 400)["error"]["message"]


def test_a_failed_stream_has_a_type_that_the_ai_sdk_does_not_retry(embedded, model, marker):
    model.script(marker, Fail(401, "Incorrect API key"))
    last = embedded.api.post(PATH, content=chat(marker, stream=True)).text.split("data: ")[-1]
    assert json.loads(last)["error"]["type"] == "invalid_request_error"


def test_no_code_reads_as_a_rate_limit_to_the_ai_sdk():
    assert never_retried(SkerryError("Busy.", code=RATE_LIMITED)).code == "provider_busy"


@pytest.mark.parametrize("stream", [False, True])
def test_a_retry_after_a_time_out_joins_the_first_run_and_a_later_request_does_not(embedded, model, marker, stream):
    model.script(marker, Say("Sent.", hold=(release := threading.Event()), hold_after=0), Say("Sent again."))
    give_up_on(embedded, model, marker, body := chat(marker, stream=stream))
    release.set()
    [first] = run_ids(embedded)
    assert first in embedded.api.post(PATH, content=body).text
    assert first not in embedded.api.post(PATH, content=body).text


def test_a_request_that_says_it_is_a_retry_joins_a_run_whose_client_was_not_seen_to_leave(embedded, model, marker):
    model.script(marker, Say("Sent.", hold=(release := threading.Event()), hold_after=0))
    body, retry = chat(marker, stream=True), {"x-stainless-retry-count": "1"}
    with (
        embedded.api.stream("POST", PATH, content=body),
        embedded.api.stream("POST", PATH, content=body, headers=retry) as again,
    ):
        release.set()
        assert b"Sent." in again.read()
    assert len(run_ids(embedded)) == 1


def test_a_retry_does_not_get_the_answer_that_another_request_had(embedded, marker):
    first = ok(embedded.api.post(PATH, content=chat(marker)))
    second = ok(embedded.api.post(PATH, content=chat(marker), headers={"x-stainless-retry-count": "1"}))
    assert first["id"] != second["id"]


def test_equal_requests_at_once_get_a_run_each(embedded, marker):
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: ok(embedded.api.post(PATH, content=chat(marker))), range(4)))
    assert len({reply["id"] for reply in replies}) == 4
