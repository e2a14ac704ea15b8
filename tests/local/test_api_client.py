import httpx2
import pytest

from skerry.local import api_client


def client_of(*replies):
    waiting = list(replies)
    return api_client.ApiClient(base_url="http://127.0.0.1", transport=httpx2.MockTransport(lambda _: waiting.pop(0)))


def test_a_rate_limit_is_waited_out(monkeypatch):
    pauses = []
    monkeypatch.setattr(api_client, "sleep", pauses.append)
    api = client_of(httpx2.Response(429, headers={"Retry-After": "7"}), httpx2.Response(429), httpx2.Response(201))
    assert (api.post("/agents", json={}).status_code, pauses) == (201, [7, api_client.THROTTLED_SECONDS])


def test_a_spent_budget_is_not_waited_for():
    api = client_of(httpx2.Response(429, json={"error": "It is spent.", "code": "budget_exhausted"}))
    with pytest.raises(api_client.ErrorReply, match="It is spent"):
        api.post("/runs", json={})
