"""A failed call's error says what to fix, and never holds the key."""

import json
import traceback

import pytest

from chalicelib.providers.accounts import Account
from chalicelib.providers.errors import vendor_error
from chalicelib.providers.messages import ModelError
from chalicelib.providers.vendors import VENDORS
from tests.support.environment import free_port
from tests.support.vendors import PROVIDERS, Fail, Raw, key_of
from tests.support.vendors.conversation import ask


async def failure_of(models, name):
    with pytest.raises(ModelError) as caught:
        await models.complete(ask(name, "go"))
    return caught.value


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_wrong_key_names_its_variable(models_with, vendors, provider):
    variable, key = f"SKERRY_{provider.upper().replace('-', '_')}_API_KEY", "sk-" + "wrong"

    error = await failure_of(models_with(vendors.environment() | {variable: key}), f"{provider}/scripted")

    assert (error.code, len(vendors.requests())) == ("provider_bad_key", 1)
    assert f"Check {variable}" in str(error)
    assert key not in "".join(traceback.format_exception(error))


@pytest.mark.parametrize(
    ("provider", "turn", "code", "words", "tries"),
    [
        ("openrouter", Fail(402, "Insufficient credits"), "provider_no_credit", "Add credit", 1),
        ("anthropic", Fail(400, "Your credit balance is too low"), "provider_no_credit", "Add credit", 1),
        ("openai", Fail(429, "Over quota", code="insufficient_quota"), "provider_no_credit", "Add credit", 1),
        ("google", Fail(429, "You exceeded your current quota"), "provider_rate_limited", "current quota", 4),
        ("openrouter", Fail(400, "x is not a valid model ID"), "model_not_found", "/providers/openrouter/models", 1),
        ("ollama", Fail(404, "model not found, try pulling it first"), "model_not_found", "try pulling", 1),
        ("ollama", Fail(400, "gemma does not support tools"), "tools_unsupported", "disable the agent's tools", 1),
        ("openai", Fail(403, "Country not allowed"), "provider_forbidden", "SKERRY_OPENAI_API_KEY", 1),
        ("anthropic", Fail(529, "Overloaded"), "provider_unavailable", "fallbackModels", 4),
        ("poe", Fail(422, "Something new"), "provider_rejected", "It said: Something new", 1),
        ("poe", Fail(301, "", {"Location": "/elsewhere"}), "provider_bad_reply", "SKERRY_POE_BASE_URL", 1),
        ("poe", Raw(["<html>Bad gateway</html>"], 502, "text/html"), "provider_unavailable", "status 502", 4),
        ("poe", Fail(400, f"{'x' * 590} {key_of('poe')} \ud800\0"), "provider_rejected", "[key]", 1),
    ],
)
async def test_each_refusal_has_its_code(models, vendors, provider, turn, code, words, tries):
    vendors.script("go", turn)

    error = await failure_of(models, f"{provider}/scripted")

    assert (error.code, len(vendors.everything())) == (code, tries)
    assert words.encode() in str(error).encode()
    assert "test-key" not in str(error)


@pytest.mark.parametrize("provider", ["ollama", "anthropic"])
async def test_a_server_that_is_not_there_is_named(models_with, vendors, provider):
    variable, url = f"SKERRY_{provider.upper()}_BASE_URL", f"http://127.0.0.1:{free_port()}"

    error = await failure_of(models_with(vendors.environment() | {variable: url}), f"{provider}/scripted")

    assert error.code == "provider_unreachable"
    assert url in str(error)
    assert variable in str(error)


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("SKERRY_OPENAI_API_KEY", "", "Set OPENAI_API_KEY"),
        ("SKERRY_OPENAI_API_KEY", "secret\nline", "SKERRY_OPENAI_API_KEY must be"),
        ("SKERRY_OPENAI_API_KEY", "“secret”", "SKERRY_OPENAI_API_KEY must be"),
        ("SKERRY_OPENAI_BASE_URL", "127.0.0.1:1", "SKERRY_OPENAI_BASE_URL must be"),
        ("SKERRY_OPENAI_BASE_URL", "http://me:secret@127.0.0.1:1", "SKERRY_OPENAI_BASE_URL must be"),
        ("SKERRY_MODEL_RETRIES", "many", "SKERRY_MODEL_RETRIES"),
    ],
)
async def test_a_variable_that_is_missing_or_malformed_is_named(models_with, vendors, variable, value, words):
    error = await failure_of(models_with(vendors.environment() | {variable: value}), "openai/scripted")

    assert (error.code, vendors.everything()) == ("provider_not_configured", [])
    assert words in str(error)
    assert "secret" not in str(error)


RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "17.5s"}
EXHAUSTED = {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": [RETRY_INFO]}}


@pytest.mark.parametrize(
    "body",
    [EXHAUSTED, [EXHAUSTED], {"error": {"code": 429, "metadata": {"raw": json.dumps(EXHAUSTED)}}}],
    ids=["plain", "in an array", "through a gateway"],
)
def test_geminis_pause_is_read_from_the_body(body):
    assert vendor_error(Account(VENDORS["google"]), 429, json.dumps(body)).retry_after == 17.5
