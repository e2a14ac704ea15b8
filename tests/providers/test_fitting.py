"""What a model refused is not sent again, and a request's start stays the same from turn to turn."""

import struct
from dataclasses import replace

import pytest

from chalicelib.providers import fitting
from chalicelib.providers.messages import Media, Signature, Thinking, ToolSpec
from chalicelib.providers.truncation import read_overflow
from tests.providers.test_context import every_protocol, thread
from tests.support.vendors import Fail, Say
from tests.support.vendors.conversation import ask, assistant, call, result, user

CLAUDE = "anthropic/claude-sonnet-5-5"
TOOL, LATER = ToolSpec("look", "Looks.", {"type": "object"}), ToolSpec("later", "Joins.", {"type": "object"})
TOO_LARGE = "Request too large for gpt-4-0125 in organization org-1 on tokens per min (TPM): Limit 400, Requested 1201."


async def go_on(models, request, text, **changes):
    """Completes a request, and gives the one for the thread's next turn."""
    reply = await models.complete(request)
    return replace(request, messages=[*request.messages, reply.message, user(text)], **changes)


def png(width, name="a.png"):
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII5B", 13, b"IHDR", width, 1, 8, 0, 0, 0, 0)
    return Media(content_type="image/png", data=header + bytes(16), file_name=name)


@every_protocol
async def test_a_thread_is_refused_once_even_if_another_process_goes_on(models, models_with, vendors, provider):
    request = await go_on(models, ask(f"{provider}/context-400", *thread(60), "last"), "next")

    await models_with(vendors.environment()).complete(request)

    assert [seen.rejection for seen in vendors.requests("next")] == [None]


async def test_a_limit_that_the_vendor_named_serves_other_threads(models, vendors):
    await models.complete(ask("anthropic/context-400", *thread(60), "one"))

    await models.complete(ask("anthropic/context-400", *thread(90), "two"))

    assert [seen.rejection for seen in vendors.requests("two")] == [None]


async def test_a_threads_size_is_tried_again_after_a_day(models, vendors, monkeypatch):
    vendors.script("last", Fail(413, "Payload Too Large"), Say("ok"))
    monkeypatch.setattr(fitting, "ROOM_SECONDS", -1)

    await models.complete(await go_on(models, ask(None, *thread(10), "last"), "next"))

    assert vendors.requests("next")[0].messages[0].text == "question 0"


async def test_a_known_model_is_sent_what_fits_at_once(models, vendors):
    turns = [message for number in range(8) for message in (f"{number} " + "x" * 100_000, assistant("ok"))]

    await models.complete(ask("openai/gpt-4o", *turns, "last"))

    [seen] = vendors.requests()
    assert [message.text[0] for message in seen.messages[::2]] == ["5", "6", "7", "l"]


async def test_a_429_that_says_too_large_is_no_rate_limit(models, vendors):
    vendors.script("last", lambda seen: Fail(429, TOO_LARGE) if seen.input_tokens > 400 else Say("ok"))

    await models.complete(ask("openai/scripted", *thread(60), "last"))

    assert [seen.input_tokens > 400 for seen in vendors.requests()] == [True, False]


@pytest.mark.parametrize(
    ("said", "limit"),
    [
        (TOO_LARGE.lower(), 400),
        ("prompt is too long: 210,000 tokens > 200,000 maximum", 200_000),
        ("maximum context length is 8192 tokens. however, you requested 20000 tokens (19000 in the messages)", 8192),
        ("request (5000 tokens) exceeds the available context size (4096 tokens)", 4096),
        ("the input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", 1_048_576),
        ("your input exceeds the context window of gpt-4-0125. request 123456", None),
    ],
)
def test_the_limit_is_read_from_each_vendors_words(said, limit):
    assert read_overflow(ask(None, "hi"), said)[1] == limit


async def test_old_turns_leave_in_steps(models, vendors, local_model):
    local_model.context_length = 2000

    for turns in range(60, 80):
        await models.complete(ask("builtin", *thread(turns), "last"))

    assert 1 < len({seen.messages[0].text for seen in vendors.requests()}) <= 3


async def test_a_turn_that_could_never_fit_does_not_take_the_earlier_ones(models, vendors, local_model):
    local_model.context_length = 400
    huge = ["mail it", assistant("", call("big")), result("big", "word " * 1000), assistant("sent")]

    await models.complete(ask("builtin", *thread(2), *huge, "hi"))

    [seen] = vendors.requests()
    assert (seen.messages[0].text, seen.messages[-3].text) == ("question 0", "mail it…")
    assert call("big").name in seen.messages[-2].text


async def test_a_refused_option_is_left_out_from_then_on(models, vendors):
    refusal = Fail(400, "Unsupported parameter: temperature")
    vendors.script("go", lambda seen: refusal if "temperature" in seen.body else Say("ok"))

    for _ in range(2):
        await models.complete(ask(None, "go", temperature=0.5))

    assert ["temperature" in seen.body for seen in vendors.requests()] == [True, False, False]


def signatures(seen):
    return [bool(message.signatures) for message in seen.messages if message.role == "assistant"]


async def test_refused_signatures_stay_out_and_later_ones_are_sent(models, vendors):
    stale = Thinking(text="hm", signature=Signature(model="anthropic/scripted", data="from another account"))
    vendors.script("two", Say("ok", thinking="new"))

    await models.complete(await go_on(models, ask("anthropic/scripted", "one", assistant("ok", stale), "two"), "three"))

    assert [signatures(seen) for seen in vendors.requests("three")] == [[False, True]]


@pytest.mark.parametrize("change", [{"system": "Changed."}, {"tools": [TOOL]}])
async def test_claude_gets_only_the_thinking_since_its_prefix_changed(models, vendors, change):
    vendors.script("turn", Say("ok", thinking="hm"))
    request = ask(CLAUDE, "turn 1", reasoning="low")

    for number, changes in enumerate([{}, change, {}, {}], 2):
        request = await go_on(models, request, f"turn {number}", **changes)

    assert [signatures(seen) for seen in vendors.requests()] == [[], [True], [False, False], [False, False, True]]


async def test_a_tool_that_joins_later_does_not_change_claudes_prefix(models, vendors):
    vendors.script("turn", Say("ok", thinking="hm"))
    request = ask(CLAUDE, "turn 1", reasoning="low", tools=[TOOL], later_tools=[LATER])

    await models.complete(await go_on(models, request, "turn 2", tools=[TOOL, LATER]))

    first, second = vendors.requests()
    assert (first.tools, signatures(second)) == (second.tools, [True])


async def test_claude_is_sent_every_image_but_the_one_over_8000_pixels(models, vendors):
    await models.complete(ask(CLAUDE, user("look", png(8000), png(8001, "wide.png"))))

    [seen] = vendors.requests()
    assert seen.messages[0].media == ["image/png"]
    assert "wide.png" in seen.prompt


@pytest.mark.parametrize("said", ["image dimensions exceed max allowed size: 2000 pixels", "Could not process image"])
async def test_only_the_refused_image_is_withheld_and_it_stays_so(models, vendors, said):
    vendors.script("two", Fail(400, said), Say("ok"))
    request = ask("openai/scripted", user("one", png(10)), assistant("ok"), user("two", png(3000)))

    await models.complete(await go_on(models, request, "three"))

    [seen] = vendors.requests("three")
    assert [len(message.media) for message in seen.messages[::2]] == [1, 0, 0]
