"""A history longer than the model's context."""

import pytest

from chalicelib.providers.history import NO_RESULT
from chalicelib.providers.messages import ModelError
from tests.support.vendors import Fail, Say
from tests.support.vendors.conversation import ask, assistant, call, result

every_protocol = pytest.mark.parametrize("provider", ["openai-compatible", "openai", "anthropic"])


def thread(turns):
    """Twenty words a turn."""
    return [
        message
        for n in range(turns)
        for message in (f"question {n}", assistant("", call(f"c{n}")), result(f"c{n}", "word " * 16), assistant("done"))
    ]


@every_protocol
async def test_whole_old_turns_leave_when_only_the_error_reveals_the_limit(models, vendors, provider):
    request = ask(f"{provider}/context-400", *thread(60), "last")

    reply = await models.complete(request)

    *refused, accepted = vendors.requests()
    assert reply.message.text == "echo: last"
    assert refused
    assert 200 < accepted.input_tokens <= 400
    assert accepted.messages[0].text.startswith("question")
    assert [message.role for message in accepted.messages[-5:]] == ["user", "assistant", "tool", "assistant", "user"]
    assert NO_RESULT not in str(accepted.body)
    assert len(request.messages) == 241


async def test_the_sizes_in_the_error_save_rounds(models, vendors):
    await models.complete(ask("anthropic/context-400", *thread(300), "last"))

    assert len(vendors.requests()) == 2


async def test_a_known_context_is_respected_from_the_first_request(models, vendors, local_model):
    local_model.model_id, local_model.context_length = "context-400", 400

    await models.complete(ask("builtin", *thread(60), "last"))

    [seen] = vendors.requests()
    assert 100 < seen.input_tokens <= 400


@every_protocol
async def test_a_last_turn_that_does_not_fit_is_a_clear_error_and_the_thread_goes_on(models, vendors, provider):
    name, history = f"{provider}/context-100", [*thread(2), "word " * 200]

    with pytest.raises(ModelError, match="Shorten the message") as caught:
        await models.complete(ask(name, *history))
    assert caught.value.code == "context_too_long"
    assert len(vendors.requests()[-1].messages) == 1

    assert (await models.complete(ask(name, *history, "shorter"))).message.text == "echo: shorter"


@pytest.mark.parametrize(
    "failure",
    [
        Fail(400, "request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it"),
        Fail(400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."),
        Fail(400, "Too much.", code="context_length_exceeded"),
        Fail(413, "Payload Too Large"),
    ],
)
async def test_each_vendors_way_of_saying_too_long_is_understood(models, vendors, failure):
    vendors.script("last", failure, Say("ok"))

    await models.complete(ask(None, *thread(10), "last"))

    first, second = vendors.requests()
    assert 1 < len(second.messages) < len(first.messages)
