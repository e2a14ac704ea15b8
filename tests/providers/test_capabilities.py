"""Each flag is compared with what reaches the wire."""

import pytest

from chalicelib.providers.info import Capabilities
from chalicelib.providers.messages import Media
from chalicelib.providers.vendors import VENDORS
from tests.support.vendors import Call, Say
from tests.support.vendors.conversation import WEATHER, ask, user

FILES = [
    Media(content_type="image/png", data=b"png", file_name="a.png"),
    Media(content_type="application/pdf", data=b"pdf", file_name="a.pdf"),
]
ABLEST = {"builtin": "default", "openrouter": "anthropic/claude"}


async def observed(models, vendors, name):
    vendors.script("go", Say("one two", calls=[Call("weather")], thinking="hm"))
    deltas = []
    await models.complete(ask(name, user("go", *FILES), system="Be brief."), deltas.append)
    await models.complete(ask(name, user("go", *FILES), system="Be brief.", reasoning="high"))
    reply = await models.complete(ask(name, "go", tools=[WEATHER]))  # Claude's signature holds for this prefix only
    await models.complete(ask(name, "go", reply.message, tools=[WEATHER]))

    plain, thoughtful, _, follow_up = vendors.requests()
    signed_call = "thought_signature" in str(follow_up.body)
    return Capabilities(
        supports_vision="image/png" in plain.messages[0].media,
        supports_pdf_file="application/pdf" in plain.messages[0].media,
        supports_tool_calling=follow_up.tools == [made.name for made in reply.message.tool_calls] == ["weather"],
        supports_streaming=sum(delta.kind == "text" for delta in deltas) == 2,
        supports_extended_thinking=thoughtful.body != plain.body,
        supports_prompt_caching=plain.asks_for_caching,
        native_reasoning_blocks=bool(follow_up.messages[1].signatures) and not signed_call,
        requires_thought_signature=signed_call,
    )


@pytest.mark.parametrize("provider", VENDORS)
async def test_a_providers_flags_are_what_it_does(models, vendors, provider):
    [info] = [one for one in await models.providers() if one.type == provider]

    assert info.capabilities == await observed(models, vendors, f"{provider}/{ABLEST.get(provider, 'scripted')}")


@pytest.mark.parametrize(
    "name",
    [
        *(f"{vendor.type}/{vendor.default_model}" for vendor in VENDORS.values() if vendor.default_model),
        "openai/gpt-4.1",
        "cloudflare/google/gemini-3-flash",
    ],
)
async def test_a_models_flags_are_what_it_does(models, vendors, name):
    assert await models.capabilities(name) == await observed(models, vendors, name)


async def test_a_built_in_model_that_cannot_call_tools_says_so_and_is_offered_none(models, vendors, local_model):
    local_model.calls_tools = False
    [info] = [one for one in await models.providers() if one.type == "builtin"]

    assert info.capabilities == await models.capabilities("builtin") == await observed(models, vendors, "builtin")
    assert not info.capabilities.supports_tool_calling
