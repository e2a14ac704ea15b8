"""Options, as each vendor and family of models wants them."""

import pytest

from tests.support.vendors import Fail, Say
from tests.support.vendors.conversation import WEATHER, ask, assistant, call, result

SCHEMA = {"type": "object", "properties": {"age": {"type": "integer", "minimum": 0}}, "required": ["age"]}
OPTIONS = ("temperature", "thinking", "output_config", "reasoning", "reasoning_effort")
LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
ADAPTIVE = {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "low"}}
SUMMARISED = {"reasoning": {"effort": "low", "summary": "auto"}}


async def body_of(models, vendors, request):
    await models.complete(request)
    [seen] = vendors.requests()
    return seen.body


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("anthropic/claude-haiku-4-5", {"thinking": {"type": "enabled", "budget_tokens": 2048}, "max_tokens": 2148}),
        (
            "anthropic/claude-sonnet-4-20250514",
            {"thinking": {"type": "enabled", "budget_tokens": 2048}, "max_tokens": 2148},
        ),
        ("anthropic/claude-opus-4-7", {**ADAPTIVE, "max_tokens": 100}),
        ("anthropic/claude-sonnet-5-6", {**ADAPTIVE, "max_tokens": 100}),
        ("bedrock/global.anthropic.claude-sonnet-5-5", {**ADAPTIVE, "max_tokens": 100}),
        ("azure/gpt-5.5", {**SUMMARISED, "max_output_tokens": 100}),
        ("azure/gpt-4.1", {"temperature": 1.5, "max_output_tokens": 100}),
        ("openai/gpt-5.5", {**SUMMARISED, "max_output_tokens": 100}),
        ("openai/gpt-4.1", {"temperature": 1.5, "max_output_tokens": 100}),
        ("perplexity/perplexity/sonar", {"temperature": 1.5, "reasoning": {"effort": "low"}, "max_output_tokens": 100}),
        ("openrouter/x/y", {"temperature": 1.5, "reasoning": {"effort": "low"}, "max_tokens": 100}),
        ("ollama/qwen3", {"temperature": 1.5, "reasoning_effort": "low", "max_tokens": 100}),
        ("cloudflare/openai/gpt-5.5", {"reasoning_effort": "none", "max_completion_tokens": 100}),
    ],
)
async def test_sampling_and_reasoning_are_sent_as_the_model_takes_them(models, vendors, name, expected):
    request = ask(name, "Hi", tools=[WEATHER], temperature=1.5, reasoning="low", max_output_tokens=100)

    body = await body_of(models, vendors, request)

    assert {key: body[key] for key in (*OPTIONS, *LIMITS) if key in body} == expected


@pytest.mark.parametrize(
    ("name", "asked", "sent"),
    [("claude-haiku-4-5", 0, 0), ("claude-haiku-4-5", 1.5, 1), ("claude-opus-5-6", 0.5, None)],
)
async def test_anthropic_gets_a_temperature_in_its_range_or_none(models, vendors, name, asked, sent):
    body = await body_of(models, vendors, ask(f"anthropic/{name}", "Hi", temperature=asked))

    assert body.get("temperature") == sent


async def test_a_turn_that_another_model_began_ends_without_budget_thinking(models, vendors):
    request = ask("anthropic/claude-haiku-4-5", "Hi", assistant("", call("c1")), result("c1"), reasoning="high")

    assert "thinking" not in await body_of(models, vendors, request)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("anthropic/scripted", ("output_config", "format")),
        ("openai/scripted", ("text", "format")),
        ("perplexity/scripted", ("response_format", "json_schema")),
        ("openrouter/scripted", ("response_format", "json_schema")),
    ],
)
async def test_an_output_schema_is_closed_for_vendors_that_enforce_it(models, vendors, name, path):
    body = await body_of(models, vendors, ask(name, "Hi", output_schema=SCHEMA))

    assert body[path[0]][path[1]]["schema"] == {
        "type": "object",
        "properties": {"age": {"type": "integer", "description": '{"minimum": 0}'}},
        "required": ["age"],
        "additionalProperties": False,
    }


async def test_a_grammar_is_used_only_when_it_cannot_get_in_the_way_of_tools(models, vendors):
    await models.complete(ask("builtin", "Hi", output_schema=SCHEMA))
    await models.complete(ask("builtin", "Hi", output_schema=SCHEMA, tools=[WEATHER]))

    alone, with_tools = vendors.requests()
    assert alone.body["response_format"]["json_schema"]["schema"] == SCHEMA
    assert "response_format" not in with_tools.body


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("anthropic/claude-sonnet-5-6", ADAPTIVE),
        ("anthropic/claude-fable-5", ADAPTIVE),
        ("bedrock/global.anthropic.claude-opus-5-5", ADAPTIVE),
        ("anthropic/claude-opus-5", {"thinking": {"type": "disabled"}}),
        ("anthropic/claude-haiku-5-5", {"thinking": {"type": "disabled"}}),
        ("openrouter/anthropic/claude-opus-5.5", {"reasoning": {"effort": "low"}}),
        ("ollama/gpt-oss:20b", {"reasoning_effort": "low"}),
    ],
)
async def test_a_model_that_always_thinks_is_asked_for_low_effort_in_place_of_none(models, vendors, name, expected):
    body = await body_of(models, vendors, ask(name, "Hi", reasoning="none"))

    assert {key: body[key] for key in OPTIONS if key in body} == expected


@pytest.mark.parametrize(
    "complaint",
    ["Unsupported value: 'none' is not supported for reasoning.effort.", "Reasoning is mandatory for this endpoint."],
)
async def test_a_model_that_refuses_no_thinking_gets_low_effort_from_then_on(models, vendors, complaint):
    vendors.script("Hi", Fail(400, complaint), Say("ok"))

    for _ in range(2):
        await models.complete(ask("openrouter/x/y", "Hi", reasoning="none"))

    assert [seen.body["reasoning"]["effort"] for seen in vendors.requests()] == ["none", "low", "low"]


@pytest.mark.parametrize(
    ("name", "reasoning", "limit"),
    [
        ("anthropic/claude-sonnet-5-6", None, 8292),
        ("anthropic/claude-sonnet-5-6", "none", 2148),
        ("anthropic/claude-haiku-4-5", None, 100),
        ("anthropic/claude-haiku-4-5", "high", 10_100),
        ("openai/gpt-5.5", None, 8292),
        ("openai/gpt-5.5", "none", 100),
        ("openai/gpt-4.1", "high", 100),
        ("google/gemini-flash-latest", None, 8292),
        ("ollama/qwen3:8b", None, 8292),
        ("ollama/llama3.2", None, 100),
        ("openai-compatible/scripted", "high", 10_100),
    ],
)
async def test_thinking_has_room_beyond_the_answers_limit(models, vendors, name, reasoning, limit):
    request = ask(name, "Hi", reasoning=reasoning, max_output_tokens=100, thinking_tokens=10_000)

    body = await body_of(models, vendors, request)

    assert [body[key] for key in LIMITS if key in body] == [limit]


async def test_room_for_thinking_is_given_up_where_the_context_cannot_hold_it(models, vendors):
    complaint = "'max_tokens' is too large: 8292. This model's maximum context length is 4096 tokens."
    vendors.script("Hi", Fail(400, complaint), Say("ok"))

    await models.complete(ask("openai-compatible/qwen3", "Hi", max_output_tokens=100, thinking_tokens=8192))

    assert [seen.body["max_tokens"] for seen in vendors.requests()] == [8292, 100]


@pytest.mark.parametrize(
    ("name", "tools", "types"),
    [
        ("perplexity/perplexity/sonar", [], ["web_search"]),
        ("perplexity/perplexity/sonar", [WEATHER], ["function", "web_search"]),
        ("perplexity/perplexity/sonar", [WEATHER._replace(name="web_search")], ["function"]),
        ("openai/gpt-5.5", [WEATHER], ["function"]),
    ],
)
async def test_perplexity_searches_unless_the_agent_has_a_search_of_its_own(models, vendors, name, tools, types):
    body = await body_of(models, vendors, ask(name, "Hi", tools=tools))

    assert [tool["type"] for tool in body["tools"]] == types
