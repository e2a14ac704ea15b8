"""The unmodified openai client against /v1/openai/chat/completions."""

import base64
import threading

import openai
import pydantic
import pytest

from chalicelib.api.openai.shapes import ChatRequest
from tests.support.openai_client import PIXEL, user
from tests.support.server import ok
from tests.support.vendors import Call, Fail, Say


def test_agents_are_its_models(client):
    assert [model.id for model in client.models.list()] == ["general", "shopping", "workplace"]
    assert client.models.retrieve("general").owned_by == "skerry"
    with pytest.raises(openai.NotFoundError, match="ghost"):
        client.chat.completions.create(model="ghost", messages=[user("hi")])


def test_the_clients_history_and_instructions_reach_the_agent(client, embedded, model, marker):
    agent_id = embedded.agent(systemPrompt="Be {{mood}}.", variables={"mood": "kind"})
    earlier = [message for n in range(60) for message in (user(f"q{n}"), {"role": "assistant", "content": f"a{n}"})]
    messages = [{"role": "system", "content": "Say {{mood}}."}, *earlier, user([{"type": "text", "text": marker}])]
    reply = client.chat.completions.create(model=agent_id, messages=messages, temperature=0)
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == (f"echo: {marker}", "stop")
    assert reply.usage.total_tokens == embedded.run(reply.id)["usage"]["totalTokens"]
    [seen] = model.requests(marker)
    assert (seen.system, seen.body["temperature"]) == ("Be kind.\n\nSay {{mood}}.", 0)
    assert [message.text for message in seen.messages] == [*(message["content"] for message in earlier), marker]


def test_a_stream_runs_the_agents_tools_and_ends_with_usage(client, model, marker):
    model.script(
        marker, Say("One moment.", calls=[Call("calculator", {"expression": "6*7"})]), Say("It is 42.", delay=0.04)
    )
    request = {"model": "general", "messages": [user(marker)], "stream_options": {"include_usage": True}}
    with client.chat.completions.stream(**request) as stream:
        reply = stream.get_final_completion()
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("One moment.\n\nIt is 42.", "stop")
    assert reply.usage.completion_tokens == 6


def test_a_structured_answer_is_parsed(client, model, marker):
    class City(pydantic.BaseModel):
        name: str

    model.script(marker, Say("Rome, I think"), Say('{"name": "Rome"}'))
    with client.chat.completions.stream(model="general", messages=[user(marker)], response_format=City) as stream:
        assert stream.get_final_completion().choices[0].message.parsed == City(name="Rome")


def test_an_image_reaches_a_model_that_can_see(client, embedded, model, marker):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
    agent_id = embedded.agent(model="anthropic/any")
    client.chat.completions.create(model=agent_id, messages=[user([{"type": "text", "text": marker}, image])])
    assert PIXEL in str(model.requests(marker)[-1].body)


@pytest.mark.parametrize("stream", [False, True])
def test_a_failed_run_is_an_error_and_is_not_run_again(client, embedded, model, marker, stream):
    model.script(marker, Fail(401, "Incorrect API key"))
    with pytest.raises(openai.APIError, match="API_KEY"):
        list(client.chat.completions.create(model="general", messages=[user(marker)], stream=stream))
    assert len(ok(embedded.api.get("/runs"))["runs"]) == 1


def test_text_that_cannot_be_taken_back_ends_the_stream_with_an_error(client, model, marker):
    model.script(marker, Say("one two three four", cut_after=3, hold=(cut := threading.Event())), Say("another answer"))
    chunks = client.chat.completions.create(model="general", messages=[user(marker)], stream=True)
    next(chunk for chunk in chunks if chunk.choices[0].delta.content)
    cut.set()
    with pytest.raises(openai.APIError, match="broke off"):
        list(chunks)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"tools": [{"type": "custom", "custom": {"name": "f"}}]}, "tools"),
        ({"messages": [{"role": "assistant", "content": "hi"}]}, "last message"),
        ({"messages": [user([{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}])]}, "data"),
    ],
)
def test_what_an_agent_cannot_do_is_refused_and_stores_nothing(client, embedded, fields, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        client.chat.completions.create(**{"model": "general", "messages": [user("hi")]} | fields)
    assert ok(embedded.api.get("/threads")) == {"threads": []}


def test_too_many_images_are_refused_and_none_is_dropped(client):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
    with pytest.raises(openai.APIStatusError, match="51 files"):
        client.chat.completions.create(model="general", messages=[user([image] * 51)])


@pytest.mark.parametrize("prefix", ["", "data:text/plain;base64,"])
def test_a_file_reaches_the_model(client, model, marker, prefix):
    file = {"filename": "list.txt", "file_data": prefix + base64.b64encode(b"Buy milk").decode()}
    content = [{"type": "text", "text": marker}, {"type": "file", "file": file}]
    client.chat.completions.create(model="general", messages=[user(content)])
    assert "Buy milk" in model.requests(marker)[-1].prompt


def test_a_file_by_its_id_is_refused(client):
    with pytest.raises(openai.BadRequestError, match="file_data"):
        client.chat.completions.create(model="general", messages=[user([{"type": "file", "file": {"file_id": "f"}}])])


def test_an_idempotency_key_of_the_first_release_still_matches():
    body = ChatRequest(model="general", messages=[user([{"type": "text", "text": "hi"}])])
    assert body.model_dump(exclude={"stream", "stream_options"}) == {
        "model": "general",
        "messages": [user([{"type": "text", "text": "hi", "image_url": None}])],
        **dict.fromkeys(["temperature", "response_format", "n", "tools"]),
    }
