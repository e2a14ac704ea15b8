"""Options, as each vendor and family of models wants them."""

import pytest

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
