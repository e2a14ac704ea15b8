"""Whatever happened to a thread, the next request is one that the vendor accepts."""

import random

import pytest

from chalicelib.providers.history import NO_RESULT
from chalicelib.providers.messages import Media, Message, Reply, Signature, Thinking
from tests.support.vendors import PROVIDERS, Call, Say
from tests.support.vendors.conversation import ONE_FOR_EACH_PROTOCOL, WEATHER, ask, assistant, call, result, user

SIGNERS = ("anthropic", "openai", "google", "openrouter", "perplexity")
every_protocol = pytest.mark.parametrize("name", ONE_FOR_EACH_PROTOCOL)


async def seen_for(models, vendors, name, *history):
    await models.complete(ask(name, *history))
    [seen] = vendors.requests()
    return [(message.role, message.text) for message in seen.messages]


@every_protocol
async def test_an_unanswered_call_gets_an_error_and_a_stray_result_is_left_out(models, vendors, name):
    history = ["one", assistant("", call("a"), call("b")), result("b"), result("b", "again"), result("x"), "two"]

    assert await seen_for(models, vendors, name, *history) == [
        ("user", "one"),
        ("assistant", ""),
        ("tool", NO_RESULT),
        ("tool", "sunny"),
        ("user", "two"),
    ]


@every_protocol
async def test_messages_around_a_failed_or_empty_answer_are_joined(models, vendors, name):
    only_thought = assistant(" ", Thinking(text="hm"))

    seen = await seen_for(models, vendors, name, "one", "two", only_thought, "three")

    assert seen == [("user", "one\n\ntwo\n\nthree")]


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_any_jumble_of_messages_is_accepted_at_the_first_try(models, vendors, provider):
    rng = random.Random(provider)
    ids = ["a", "b", "", "functions.weather:0", "x" * 90]
    foreign = Signature(model="other/model", data="theirs")
    picture = Media(content_type="image/png", data=b"png", file_name="a.png")
    makers = [
        lambda: user(rng.choice(["hi", "", " \n"]), *rng.choice([[], [picture]])),
        lambda: assistant(rng.choice(["ok", ""]), Thinking(text="hm", signature=foreign)),
        lambda: assistant("", *(call(rng.choice(ids), rng.choice(["a.b", ""]), rng.choice(["{}", "{"])) for _ in "12")),
        lambda: result(rng.choice(ids), rng.choice(["done", ""])),
        lambda: Message(role=rng.choice(["user", "assistant", "tool"]), parts=[]),
    ]

    for _ in range(40):
        await models.complete(ask(f"{provider}/scripted", *(rng.choice(makers)() for _ in range(rng.randrange(9)))))

    assert [seen.rejection for seen in vendors.requests()] == [None] * 40


@pytest.mark.parametrize("signer", SIGNERS)
async def test_a_signature_survives_a_restart_and_reaches_only_the_model_that_made_it(models_with, vendors, signer):
    vendors.script("go", Say(calls=[Call("weather")], thinking="Which city?"), Say("ok"))
    reply = await models_with(vendors.environment()).complete(ask(f"{signer}/scripted", "go", tools=[WEATHER]))
    message = Reply.model_validate_json(reply.encode()).message
    restarted = models_with(vendors.environment())

    names = [
        f"{signer}/scripted",
        f"{signer}/another",
        *(f"{other}/scripted" for other in PROVIDERS if other != signer),
    ]
    for name in names:
        await restarted.complete(ask(name, "go", message, result(message.tool_calls[0].id), tools=[WEATHER]))

    _, own, *others = vendors.requests()
    assert [seen.rejection for seen in (own, *others)] == [None] * len(names)
    [signature] = own.messages[1].signatures
    assert not any(signature in str(seen.body) or "Which city?" in str(seen.body) for seen in others)


async def test_reasoning_content_goes_back_beside_tool_calls_only(models, vendors):
    vendors.script("go", Say(calls=[Call("weather")], thinking="first"), Say("ok", thinking="second"))
    calling = (await models.complete(ask("baseten/kimi", "go"))).message
    answer = (await models.complete(ask("baseten/kimi", "go", calling))).message

    await models.complete(ask("baseten/kimi", "go", calling, answer, "more"))

    sent = [message for message in vendors.requests("more")[0].body["messages"] if message["role"] == "assistant"]
    assert [message.get("reasoning_content") for message in sent] == ["first", None]


async def test_a_file_that_the_model_cannot_view_is_named_to_it(models, vendors):
    scan = Media(content_type="image/tiff", data=b"tiff", file_name="scan.tiff")

    [(_, text)] = await seen_for(models, vendors, "anthropic/scripted", user("Look", scan))

    assert text == "Look\n\n[The file scan.tiff (image/tiff) is attached, but this model cannot view it.]"
