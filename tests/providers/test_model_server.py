"""The scripted server must refuse what vendors refuse, or the tests that rely on it prove nothing."""

import httpx2
import pytest

from tests.support.vendors import Call, Say, key_of
from tests.support.vendors.conversation import WEATHER, ask

ROUTES = {
    "anthropic": "/v1/messages",
    "openai": "/responses",
    "google": "/chat/completions",
    "openrouter": "/chat/completions",
}


def without(value, unwanted):
    if isinstance(value, list):
        return [without(item, unwanted) for item in value if not unwanted(item)]
    if isinstance(value, dict):
        return {key: without(item, unwanted) for key, item in value.items() if not unwanted(key)}
    return value


def rewritten(value, old, new):
    if isinstance(value, list):
        return [rewritten(item, old, new) for item in value]
    if isinstance(value, dict):
        return {key: rewritten(item, old, new) for key, item in value.items()}
    return value.replace(old, new) if isinstance(value, str) else value


def is_signature(item):
    kind = item.get("type") if isinstance(item, dict) else item
    return kind in ("thinking", "reasoning", "reasoning_details", "extra_content")


def is_result(item):
    return isinstance(item, dict) and bool({"tool_use_id", "tool_call_id", "output"} & set(item))


FAULTS = {
    "none": lambda body: body,
    "an unanswered call": lambda body: without(body, is_result),
    "a bad tool name": lambda body: rewritten(body, "weather", "the.weather"),
    "a long call id": lambda body: rewritten(body, "id-1", "x" * 65),
    "a lost signature": lambda body: without(body, is_signature),
    "a changed signature": lambda body: rewritten(body, "sig-", "sig-x"),
}


@pytest.mark.parametrize("provider", ROUTES)
async def test_a_good_request_with_one_fault_is_rejected(models, vendors, provider):
    name = f"{provider}/scripted"
    vendors.script("go", Say(calls=[Call("weather", id="id-1")], thinking="hm"), Say("ok"))
    reply = await models.complete(ask(name, "go", tools=[WEATHER]))
    await models.complete(ask(name, "go", reply.message, tools=[WEATHER]))
    good = vendors.requests()[-1].body
    headers = {"authorization": f"Bearer {key_of(provider)}", "anthropic-version": "2023-06-01"}

    async with httpx2.AsyncClient(base_url=vendors.url(provider), headers=headers, trust_env=False, timeout=60) as http:
        statuses = {
            fault: (await http.post(ROUTES[provider], json=spoil(good))).status_code for fault, spoil in FAULTS.items()
        }

    assert statuses == dict.fromkeys(FAULTS, 400) | {"none": 200}
