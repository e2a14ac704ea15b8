"""Streams as real servers bend them."""

import pytest

from chalicelib.providers.messages import Delta, ModelError
from chalicelib.providers.transport import sse
from tests.support.vendors import Fail, Raw, Say
from tests.support.vendors.conversation import ask, chunk, result

CHAT = "openai-compatible/scripted"
SDKS = ("openai/scripted", "anthropic/scripted")


async def reply_to(models, vendors, *frames, name=CHAT, **raw):
    vendors.script("go", Raw(frames, **raw))
    return await models.complete(ask(name, "go"))


def piece(**fields):
    function = {key: fields.pop(key) for key in ("name", "arguments") if key in fields}
    return chunk(tool_calls=[{**fields, "function": function}])


@pytest.mark.parametrize(
    "frames",
    [
        pytest.param(
            [piece(index=0, id="1", name="a", arguments="{}"), piece(index=0, id="2", name="b", arguments="{}")],
            id="every index is 0",
        ),
        pytest.param([piece(name="a", arguments="{}"), piece(name="b", arguments="{}")], id="no index and no id"),
        pytest.param(
            [piece(index=0, name="a", arguments="{}"), piece(index=0, name="b", arguments="{}")],
            id="every index is 0, and there is no id",
        ),
        pytest.param(
            [piece(index=0, name="a<|channel|>commentary", arguments="{}"), piece(index=1, name="b", arguments="{}")],
            id="a special token on the name",
        ),
        pytest.param(
            [
                piece(index=0, id="1", name="a", arguments="{"),
                piece(index=1, id="2", name="b", arguments="{"),
                piece(index=0, id="1", name="a", arguments="}"),
                piece(index=1, id="3", name="", arguments="}"),
            ],
            id="interleaved, with names and ids repeated or changed",
        ),
    ],
)
async def test_calls_are_told_apart(models, vendors, frames):
    reply = await reply_to(models, vendors, *frames, chunk("stop"))

    assert [(made.name, made.arguments) for made in reply.message.tool_calls] == [("a", "{}"), ("b", "{}")]


async def test_two_whole_calls_of_one_tool_with_one_index_and_no_id_are_two(models, vendors):
    frames = [piece(index=0, name="a", arguments=arguments) for arguments in ('{"n": 1}', {"n": 2})]

    reply = await reply_to(models, vendors, *frames, chunk("stop"))

    assert [made.arguments for made in reply.message.tool_calls] == ['{"n": 1}', '{"n": 2}']


async def test_a_character_split_between_two_pieces_is_whole(models, vendors):
    vendors.script("go", Raw([chunk(content="a\ud83d"), chunk(content="\ude00\u2028b"), chunk("stop")]))
    deltas = []

    reply = await models.complete(ask(CHAT, "go"), deltas.append)

    assert deltas == [Delta("text", "a"), Delta("text", "😀\u2028b")]
    assert reply.message.text == "a😀\u2028b"


async def test_thinking_sent_under_two_names_counts_once(models, vendors):
    reply = await reply_to(models, vendors, chunk(reasoning="hm", reasoning_content="hm"), chunk("stop", content="ok"))

    assert [part.text for part in reply.message.parts] == ["hm", "ok"]


async def test_thinking_that_only_the_total_counts_is_output(models, vendors):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 50, "prompt_tokens_details": None}

    reply = await reply_to(models, vendors, chunk("stop", content="ok") | {"usage": usage})

    assert reply.usage.output_tokens == 40


async def test_a_finished_reply_stands_though_the_connection_drops_before_the_usage(models, vendors):
    reply = await reply_to(models, vendors, chunk("stop", content="whole"), then="drop")

    assert (reply.message.text, reply.usage.total_tokens, len(vendors.requests())) == ("whole", 0, 1)


@pytest.mark.parametrize(
    ("name", "frames"),
    [
        (CHAT, [chunk(content="a"), "data: [DONE]\n\n"]),
        (CHAT, [chunk("", content="a")]),
        (CHAT, [chunk(content="a"), chunk("error")]),
        (CHAT, [chunk(content="a"), chunk("abort")]),
        (CHAT, [chunk(content="a"), {"error": {"code": 502, "message": "upstream"}}, chunk("stop")]),
        (CHAT, [chunk(content="a"), [{"error": {"code": 503, "message": "busy"}}]]),
        (CHAT, ['data: {"choices": [{"del\n\n', chunk("stop")]),
        (CHAT, [chunk(content=7), chunk("stop")]),
        (CHAT, [{"choices": "none"}, "data: null\n\n"]),
        (CHAT, [chunk(tool_calls=[{"function": {"name": 7}}]), chunk("stop")]),
        ("openai/scripted", [{"type": "response.failed", "response": {"error": {"code": "server_error"}}}]),
        ("openai/scripted", [{"type": "response.completed", "response": {"status": "cancelled"}}]),
        ("openai/scripted", [{"type": "error", "code": "server_error", "message": "oops"}]),
        ("anthropic/scripted", [{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}]),
        ("anthropic/scripted", [{"type": "message_delta", "delta": {"stop_reason": "pause_turn"}}]),
        ("anthropic/scripted", [{"type": "message_stop"}]),
        *(
            (name, [frame])
            for name in SDKS
            for frame in ('data: {"type": "mess\n\n', "data: null\n\n", [7], {"type": 7})
        ),
        *((name, ["event: error\ndata: Overloaded\n\n"]) for name in SDKS),
    ],
)
async def test_a_stream_that_fails_after_a_200_is_tried_again(models, vendors, name, frames):
    vendors.script("go", Raw(frames), Say("whole"))

    reply = await models.complete(ask(name, "go"))

    assert (reply.message.text, len(vendors.requests())) == ("whole", 2)


async def test_a_refusal_inside_a_stream_is_not_tried_again(models, vendors):
    with pytest.raises(ModelError) as caught:
        await reply_to(models, vendors, {"error": {"code": 402, "message": "Pay up"}})

    assert (caught.value.code, len(vendors.requests())) == ("provider_no_credit", 1)


async def test_a_web_page_in_place_of_a_stream_points_to_the_base_url(models, vendors):
    with pytest.raises(ModelError, match="Check SKERRY_OPENAI_COMPATIBLE_BASE_URL") as caught:
        await reply_to(models, vendors, "<html>Welcome</html>", content_type="text/html")

    assert caught.value.code == "provider_bad_reply"


@pytest.mark.parametrize("name", SDKS)
@pytest.mark.parametrize(
    ("turn", "code"),
    [
        (Raw([{"error": {"code": 402, "message": "Pay up"}}]), "provider_no_credit"),
        (Raw([{"type": "error", "error": {"type": "invalid_request_error", "message": "No"}}]), "provider_rejected"),
        (Raw(['{"error": {"code": 402}}'], content_type="application/json"), "provider_no_credit"),
        (Raw(["<html>Welcome</html>"], content_type="text/html"), "provider_bad_reply"),
        (Raw(["data: " + "x" * 2000]), "provider_bad_reply"),
        (Raw([": wait\n\n"], then="drop"), "provider_stream_cut"),
    ],
    ids=["bare error", "error event", "error as JSON", "web page", "endless event", "dropped"],
)
async def test_a_bad_stream_has_the_same_code_through_an_sdk(models, vendors, monkeypatch, name, turn, code):
    monkeypatch.setattr(sse, "LARGEST_EVENT_BYTES", 1000)
    vendors.script("go", turn)

    with pytest.raises(ModelError) as caught:
        await models.complete(ask(name, "go"))

    assert caught.value.code == code


@pytest.mark.parametrize("name", SDKS)
async def test_an_sdk_is_spared_keep_alives_unnamed_events_and_bad_bytes(models, vendors, name):
    noise = ["data:\n\n", "event: ping\ndata: alive\n\n", b'data: {"type": "news",\ndata: "text": "\xff"}\n\n']
    ends = ['{"type": "message_delta", "delta": {"stop_reason": "end_turn"}}', '{"type": "response.completed"}']

    reply = await reply_to(models, vendors, *noise, *(f"data: {end}\n\n" for end in ends), name=name)

    assert (reply.stop, len(vendors.requests())) == ("end", 1)


async def test_a_response_that_arrives_only_in_its_last_event_is_read(models, vendors):
    output = [
        {"type": "search_results", "results": []},
        {"type": "message", "content": [{"type": "output_text", "text": "All at once"}]},
        {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": "{}"},
    ]

    reply = await reply_to(
        models, vendors, {"type": "response.completed", "response": {"output": output}}, name="perplexity/scripted"
    )

    assert (reply.message.text, [made.id for made in reply.message.tool_calls]) == ("All at once", ["c1"])


async def test_redacted_thinking_goes_back_unchanged(models, vendors):
    blocks = [
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "tool_use", "id": "t1", "name": "weather", "input": {"city": "Rome"}},
    ]
    starts = [{"type": "content_block_start", "index": at, "content_block": block} for at, block in enumerate(blocks)]
    end = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}}
    reply = await reply_to(models, vendors, *starts, end, name="anthropic/scripted")

    await models.complete(ask("anthropic/scripted", "go", reply.message, result("t1")))

    assert vendors.requests()[1].body["messages"][1]["content"] == blocks


async def test_an_endless_reply_is_hung_up_on(models, vendors):
    with pytest.raises(ModelError, match="limit of 2,000,000 characters"):
        await reply_to(models, vendors, chunk(content="word " * 100_000), then="repeat")


async def test_a_second_finish_does_not_mend_a_cut(models, vendors):
    reply = await reply_to(models, vendors, piece(name="a", arguments="{}"), chunk("length"), chunk("stop"))

    assert (reply.stop, reply.message.tool_calls) == ("length", [])


async def test_a_reply_that_claude_says_broke_its_schema_is_discarded(models, vendors):
    block = {"type": "tool_use", "id": "t1", "name": "weather", "input": {"city": 7}}
    start = {"type": "content_block_start", "index": 0, "content_block": block}
    end = {"type": "message_delta", "delta": {"stop_reason": "schema_enforcement_failed"}}
    vendors.script("go", Raw([start, end]), Say("whole"))

    reply = await models.complete(ask("anthropic/scripted", "go"))

    assert (reply.message.text, reply.message.tool_calls) == ("whole", [])


def failed(code, message="No."):
    return Raw([{"type": "response.failed", "response": {"error": {"code": code, "message": message}}}])


@pytest.mark.parametrize(
    ("name", "turn"),
    [
        ("openai/scripted", failed("misalignment_policy_violation")),
        ("openai/scripted", failed("bio_policy")),
        ("openai/scripted", failed("image_content_policy_violation")),
        ("openai/scripted", failed("invalid_prompt", "Invalid prompt: your prompt was flagged as violating a policy.")),
        ("openai/scripted", Raw([{"type": "error", "code": "cyber_policy", "message": "No."}])),
        ("openai/scripted", Fail(403, code="misalignment_policy_violation")),
        ("azure/scripted", Fail(400, code="content_filter")),
        ("openrouter/scripted", Fail(403, 'It requires moderation. Your input was flagged for "violence".')),
    ],
)
async def test_what_a_policy_blocked_is_neither_retried_nor_given_to_a_fallback(models, vendors, name, turn):
    vendors.script("go", turn, Say("whole"))

    with pytest.raises(ModelError, match="usage policy") as caught:
        await models.complete(ask([name, "anthropic/scripted"], "go"))

    assert (caught.value.code, len(vendors.requests())) == ("model_refusal", 1)


@pytest.mark.parametrize("code", ["data_residency_mismatch", "invalid_base64_image", "image_too_small"])
async def test_a_response_that_failed_for_its_input_is_no_outage(models, vendors, code):
    vendors.script("go", failed(code))

    with pytest.raises(ModelError) as caught:
        await models.complete(ask("openai/scripted", "go"))

    assert (caught.value.code, len(vendors.requests())) == ("provider_rejected", 1)


def message_events(text, phase, *, announced=True):
    item = {"type": "message", "role": "assistant", "content": []}
    yield {"type": "response.output_item.added", "item": item | ({"phase": phase} if announced else {})}
    yield {"type": "response.output_text.delta", "delta": text}
    yield {"type": "response.output_item.done", "item": item | {"phase": phase}}


COMPLETED = {"type": "response.completed", "response": {}}


@pytest.mark.parametrize("announced", [True, False])
async def test_commentary_is_no_part_of_the_answer_and_each_phase_goes_back(models, vendors, announced):
    said = [("Let me see.", "commentary"), ("Four.", "final_answer")]
    events = [event for text, phase in said for event in message_events(text, phase, announced=announced)]
    reply = await reply_to(models, vendors, *events, COMPLETED, name="openai/scripted")

    await models.complete(ask("openai/scripted", "go", reply.message, "why"))

    assert reply.message.text == "Four."
    assert [(item["content"], item["phase"]) for item in vendors.requests()[1].body["input"][1:3]] == said


async def test_commentary_with_nothing_after_it_is_the_answer(models, vendors):
    reply = await reply_to(models, vendors, *message_events("Four.", "commentary"), COMPLETED, name="openai/scripted")

    assert (reply.message.text, reply.message.phase) == ("Four.", "commentary")
