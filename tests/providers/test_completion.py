"""Retries, fallbacks, stalls and downgrades."""

import asyncio
import threading
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from chalicelib.providers import retries
from chalicelib.providers.messages import Delta, Media, ModelError, Signature, Thinking
from tests.support.environment import free_port
from tests.support.vendors import Fail, Raw, Say, bedrock
from tests.support.vendors.conversation import ONE_FOR_EACH_PROTOCOL, ask, assistant, call, chunk, result, user

every_protocol = pytest.mark.parametrize("name", ONE_FOR_EACH_PROTOCOL)
TWENTY = " ".join(f"w{n}" for n in range(20))


@pytest.fixture
def pauses(monkeypatch):
    taken = []

    async def sleep(seconds):
        taken.append(seconds)

    monkeypatch.setattr(retries, "asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(retries, "FIRST_PAUSE_SECONDS", 1)
    return taken


@every_protocol
async def test_a_stream_cut_after_5_of_20_words_restarts(models, vendors, name):
    vendors.script("go", Say(TWENTY, cut_after=5), Fail(503), Say(TWENTY))
    deltas = []

    reply = await models.complete(ask(name, "go"), deltas.append)

    assert [delta.kind for delta in deltas] == ["text"] * 5 + ["restart"] + ["text"] * 20
    assert reply.message.text == TWENTY


@every_protocol
@pytest.mark.parametrize("cut_after", [0, 5, 20])
async def test_a_stream_that_is_always_cut_is_an_error(models, vendors, name, cut_after):
    vendors.script("go", Say(TWENTY, cut_after=cut_after))

    with pytest.raises(ModelError, match="before the reply was finished") as caught:
        await models.complete(ask(name, "go"))

    assert (caught.value.code, len(vendors.requests())) == ("provider_stream_cut", 4)


async def test_a_dropped_connection_restarts(models, vendors):
    vendors.script("go", Raw([chunk(content="half")], then="drop"), Say("whole"))
    deltas = []

    await models.complete(ask(None, "go"), deltas.append)

    assert deltas == [Delta("text", "half"), Delta("restart"), Delta("text", "whole")]


async def test_pauses_double(models, vendors, pauses):
    vendors.script("go", Fail(500), Fail(429), Fail(529), Say("ok"))

    await models.complete(ask(None, "go"))

    assert [longest / 2 <= pause <= longest for pause, longest in zip(pauses, (1, 2, 4), strict=True)] == [True] * 3


async def test_retry_after_is_honoured_in_each_form(models, vendors, pauses):
    forms = [{"Retry-After": "7"}, {"retry-after-ms": "1500"}, {"Retry-After": formatdate(time.time() - 60)}]
    vendors.script("go", *(Fail(429, headers=headers) for headers in forms), Say("ok"))

    await models.complete(ask(None, "go"))

    assert pauses == [7, 1.5, 0]


async def test_a_long_retry_after_is_reported_and_not_waited_for(models, vendors, pauses):
    vendors.script("go", Fail(429, headers={"Retry-After": "3600"}))

    with pytest.raises(ModelError, match="a pause of 3600 seconds") as caught:
        await models.complete(ask(None, "go"))

    assert (caught.value.code, pauses) == ("provider_rate_limited", [])


async def test_fallbacks_are_tried_in_order_and_the_reply_names_the_one_that_answered(models, vendors):
    vendors.script("go", lambda seen: Say("one two", cut_after=1 if seen.provider == "openai" else None))
    deltas = []

    reply = await models.complete(ask(["poe/missing", "openai/a", "anthropic/b", "google/c"], "go"), deltas.append)

    assert reply.model == "anthropic/b"
    assert [seen.provider for seen in vendors.requests()] == ["poe", *["openai"] * 4, "anthropic"]
    assert deltas[-3:] == [Delta("restart"), Delta("text", "one "), Delta("text", "two")]


async def test_when_every_model_fails_the_error_tells_of_each(models_with, vendors):
    models = models_with({"SKERRY_OLLAMA_BASE_URL": vendors.url("ollama")})

    with pytest.raises(ModelError, match=r"^ollama/missing: .* Then builtin: .*no built-in model") as caught:
        await models.complete(ask(["ollama/missing", "builtin"], "go"))

    assert caught.value.code == "model_not_found"


@pytest.mark.parametrize(
    "turn", [Say("one two", hold=threading.Event()), Raw([": waiting\n\n"], then="repeat")], ids=["silent", "comments"]
)
async def test_a_stall_is_given_up_after_one_more_try(models_with, vendors, turn):
    models = models_with(vendors.environment() | {"SKERRY_MODEL_STALL_SECONDS": "0.3"})
    vendors.script("go", turn)

    with pytest.raises(ModelError, match="SKERRY_MODEL_STALL_SECONDS") as caught:
        await models.complete(ask(None, "go"))

    assert caught.value.code == "provider_stalled"
    assert len(vendors.requests()) <= 2


@every_protocol
async def test_pings_do_not_hide_a_stall(models_with, vendors, name):
    models = models_with(vendors.environment() | {"SKERRY_MODEL_STALL_SECONDS": "0.3"})
    content_type = bedrock.CONTENT_TYPE if name.startswith("bedrock/") else "text/event-stream"
    vendors.script("go", Raw([{"type": "ping"}], content_type=content_type, then="repeat"))

    with pytest.raises(ModelError) as caught:
        await models.complete(ask(name, "go"))

    assert caught.value.code == "provider_stalled"


async def test_a_reply_may_take_longer_than_the_stall_limit_while_it_makes_progress(models_with, vendors):
    models = models_with(vendors.environment() | {"SKERRY_MODEL_STALL_SECONDS": "3"})
    vendors.script("go", Say(TWENTY, delay=0.2))

    assert (await models.complete(ask(None, "go"))).message.text == TWENTY


@every_protocol
async def test_cancelling_hangs_up_without_waiting_for_the_next_word(models, vendors, name):
    vendors.script("go", Say("one two", hold=threading.Event()))
    started = asyncio.Event()
    task = asyncio.create_task(models.complete(ask(name, "go"), lambda _: started.set()))
    await started.wait()

    task.cancel()

    with pytest.raises(asyncio.CancelledError):
        await task
    assert await asyncio.to_thread(vendors.requests()[0].abandoned.wait, 60)
    assert (await models.complete(ask(name, "next"))).message.text == "echo: next"


@pytest.mark.parametrize("fault", [ValueError, TimeoutError, OSError])
async def test_a_fault_in_the_sink_is_not_taken_for_the_vendors(models, vendors, fault):
    def sink(delta):
        raise fault(delta.kind)

    with pytest.raises(fault, match="text"):
        await models.complete(ask(None, "go"), sink)

    assert len(vendors.requests()) == 1


async def test_a_built_in_model_that_died_is_asked_for_again(models, vendors, local_model):
    alive, start = local_model.base_url, local_model.endpoint

    async def endpoint():
        local_model.base_url = alive if local_model.starts else f"http://127.0.0.1:{free_port()}/v1"
        return await start()

    local_model.endpoint = endpoint

    assert (await models.complete(ask("builtin", "go"))).message.text == "echo: go"


@pytest.mark.parametrize(
    ("complaint", "field"),
    [
        ("Unsupported value: 'temperature' does not support 0.2 with this model.", "temperature"),
        ('"llama3" does not support thinking', "reasoning_effort"),
        ("'response_format' of type 'json_schema' is not supported with this model.", "response_format"),
    ],
)
async def test_an_option_that_the_model_refuses_is_left_out(models, vendors, caplog, complaint, field):
    vendors.script("go", Fail(400, complaint), Say("ok"))

    await models.complete(ask(None, "go", temperature=0.2, reasoning="low", output_schema={"type": "object"}))

    first, second = vendors.requests()
    assert set(first.body) - set(second.body) == {field}
    assert complaint in caplog.text


async def test_a_picture_in_the_history_does_not_lock_a_blind_model_out(models, vendors):
    vendors.script(
        "go", lambda seen: Fail(500, "image input is not supported") if seen.messages[0].media else Say("ok")
    )

    await models.complete(ask(None, user("go", Media(content_type="image/png", data=b"png", file_name="a.png"))))

    assert "a.png" in vendors.requests()[1].prompt


async def test_a_signature_that_the_vendor_no_longer_accepts_does_not_end_the_thread(models, vendors):
    stale = Thinking(text="hm", signature=Signature(model="anthropic/scripted", data="from another account"))

    reply = await models.complete(ask("anthropic/scripted", "one", assistant("ok", stale), "two"))

    assert reply.message.text == "echo: two"
    assert [seen.rejection for seen in vendors.requests()] == ["Invalid `signature` in `thinking` block", None]


async def test_a_proxy_that_wants_tools_beside_old_calls_gets_a_stand_in(models, vendors):
    vendors.script("go", lambda seen: Say("ok") if seen.tools else Fail(400, "The toolConfig field must be defined"))

    reply = await models.complete(ask(None, "one", assistant("", call("a")), result("a"), "go"))

    assert reply.message.text == "ok"
