"""What every provider does alike: streaming, usage, tool calls and endings."""

import json

import pytest

from chalicelib.providers.messages import Delta, ModelError, Reply, ToolSpec
from chalicelib.providers.wire import draft
from tests.support.vendors import PROVIDERS, Call, Say
from tests.support.vendors.conversation import ONE_FOR_EACH_PROTOCOL, WEATHER, ask, assistant, call, result

every_provider = pytest.mark.parametrize("name", [*(f"{provider}/scripted" for provider in PROVIDERS), "builtin/tiny"])
every_protocol = pytest.mark.parametrize("name", ONE_FOR_EACH_PROTOCOL)


@every_provider
async def test_a_reply_streams_in_pieces_and_reports_its_usage(models, vendors, name):
    vendors.script("Hello", Say("One two three.", thinking="Let me count"))
    deltas = []

    reply = await models.complete(ask(name, "Hello there", system="Be brief."), deltas.append)

    assert [delta.text for delta in deltas if delta.kind == "text"] == ["One ", "two ", "three."]
    assert "".join(delta.text for delta in deltas if delta.kind == "thinking") == "Let me count"
    assert (reply.model, reply.message.text, reply.stop) == (name, "One two three.", "end")
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (4, 6)
    assert [(seen.system, seen.rejection) for seen in vendors.requests()] == [("Be brief.", None)]


@every_provider
async def test_parallel_calls_and_their_results_make_a_round_trip(models, vendors, name):
    calls = [Call("weather", {"city": "Rome"}), Call("weather", {"city": "Oslo"})]
    vendors.script("Weather?", Say("Looking.", calls=calls, thinking="Two cities"), Say("Mixed."))
    first = await models.complete(ask(name, "Weather?", tools=[WEATHER]))
    stored = Reply.model_validate_json(first.encode()).message
    rome, oslo = stored.tool_calls

    second = await models.complete(
        ask(name, "Weather?", stored, result(oslo.id, "snow"), result(rome.id, "sun"), tools=[WEATHER])
    )

    assert [json.loads(one.arguments) for one in (rome, oslo)] == [{"city": "Rome"}, {"city": "Oslo"}]
    assert second.message.text == "Mixed."
    _, seen = vendors.requests()
    assert seen.tools == ["weather"]
    assert [(message.call_id, message.text) for message in seen.messages[2:]] == [(rome.id, "sun"), (oslo.id, "snow")]


@every_protocol
@pytest.mark.parametrize("written", ["", '{"city":"Ro', "[1]", '{"a": NaN}', '{"a": "\\ud800"}'])
async def test_odd_arguments_reach_the_caller_as_written_and_do_not_spoil_the_next_request(
    models, vendors, name, written
):
    vendors.script("go", Say(calls=[Call("weather", written)]), Say("ok"))
    first = await models.complete(ask(name, "go", tools=[WEATHER]))
    [made] = first.message.tool_calls

    await models.complete(ask(name, "go", first.message, result(made.id), tools=[WEATHER]))

    assert made.arguments == written
    assert vendors.requests()[1].messages[1].calls[0].arguments == "{}"


@every_protocol
async def test_call_ids_are_never_empty_or_repeated_in_a_thread(models, vendors, name):
    ids = ["call_0", "call_1", "call_1", "", "with space/"]
    vendors.script("again", Say(calls=[Call("weather", id=call_id) for call_id in ids]))

    reply = await models.complete(ask(name, "go", assistant("", call("call_0")), result("call_0"), "again"))

    given = [made.id for made in reply.message.tool_calls]
    assert len({"call_0", "", "with space/", *given}) == 8
    assert given[1] == "call_1"


@every_protocol
async def test_a_tool_whose_name_vendors_refuse_is_called_by_its_own_name(models, vendors, name):
    names = ["files.read", "files/read", "9lives", "天気", "x" * 100, "x" * 101]
    tools = [ToolSpec(one, "", {}) for one in names]
    vendors.script("go", lambda seen: Say(calls=[Call(offered) for offered in seen.tools]), Say("ok"))

    first = await models.complete(ask(name, "go", tools=tools))
    await models.complete(ask(name, "go", first.message, tools=tools))

    assert [made.name for made in first.message.tool_calls] == names
    _, seen = vendors.requests()
    assert [made.name for made in seen.messages[1].calls] == seen.tools


@every_protocol
@pytest.mark.parametrize("stop", ["length", "refusal"])
async def test_an_early_ending_is_named(models, vendors, name, stop):
    vendors.script("go", Say("So far", stop=stop))

    reply = await models.complete(ask(name, "go"))

    assert (reply.stop, reply.message.text) == (stop, "So far")


@every_protocol
async def test_half_surrogates_and_nuls_do_not_stop_a_reply_from_being_stored(models, vendors, name):
    bad = "a\ud83d b\0c \udc00"
    vendors.script("go", Say(bad, thinking=bad, calls=[Call(bad, bad, id=bad)]))
    deltas = []

    reply = await models.complete(ask(name, "go", system=bad), deltas.append)

    assert Reply.model_validate_json(reply.encode()) == reply
    assert reply.message.text == reply.message.tool_calls[0].arguments == "a\ufffd bc \ufffd"
    assert Delta("text", "bc ") in deltas


@pytest.mark.parametrize("name", ["anthropic/scripted", "openai/scripted", "openrouter/anthropic/claude"])
async def test_cached_tokens_are_counted_apart_and_also_as_input(models, name):
    request = ask(name, "Hi", system="Three words here")

    first, second = (await models.complete(request)).usage, (await models.complete(request)).usage

    assert (first.input_tokens, first.cache_write_tokens, first.cache_read_tokens) == (4, 3, 0)
    assert (second.input_tokens, second.cache_write_tokens, second.cache_read_tokens) == (4, 0, 3)


@every_protocol
@pytest.mark.parametrize("stop", ["length", "refusal"])
async def test_a_reply_that_broke_off_has_no_calls(models, vendors, name, stop):
    vendors.script("go", Say(calls=[Call("weather", {"city": "Rome"}), Call("weather", "")], stop=stop))

    reply = await models.complete(ask(name, "go", tools=[WEATHER]))

    assert (reply.stop, reply.message.tool_calls) == (stop, [])


@every_protocol
@pytest.mark.parametrize(
    ("turn", "limit"),
    [
        (Say("word " * 21), "100 characters"),
        (Say(thinking="word " * 21), "100 characters"),
        (Say(calls=[Call("weather", {"city": "x" * 100})]), "100 characters"),
        (Say(calls=[Call("weather")] * 4), "3 tool calls"),
    ],
    ids=["text", "thinking", "arguments", "calls"],
)
async def test_a_reply_past_a_limit_is_refused_once_and_by_name(models, vendors, monkeypatch, name, turn, limit):
    monkeypatch.setattr(draft, "MAX_REPLY_CHARACTERS", 100)
    monkeypatch.setattr(draft, "MAX_CALLS", 3)
    vendors.script("go", turn)

    with pytest.raises(ModelError, match=f"limit of {limit}") as caught:
        await models.complete(ask(name, "go", tools=[WEATHER]))

    assert (caught.value.code, len(vendors.requests())) == ("reply_too_large", 1)


async def test_a_response_that_used_up_its_limit_is_cut_off_whatever_its_status(models, vendors):
    vendors.script("go", Say("word " * 16))

    assert (await models.complete(ask("openai/scripted", "go", max_output_tokens=16))).stop == "length"
