"""The unmodified openai client against /v1/openai/responses: one response, from its creation to its end."""

import base64
import threading

import openai
import pydantic
import pytest

from tests.support.openai_client import PIXEL, user
from tests.support.server import eventually, ok
from tests.support.vendors import Call, Fail, Say


def finished(client, response_id):
    return eventually(lambda: (now := client.responses.retrieve(response_id)).status != "in_progress" and now)


def test_a_response_is_a_run(client, embedded, model, marker):
    response = client.responses.create(model="general", input=marker, instructions="Say {{x}}.", metadata={"a": "b"})
    run = embedded.run(response.run_id)
    assert (response.status, response.output_text) == ("completed", f"echo: {marker}")
    assert (response.usage.total_tokens, response.metadata) == (run["usage"]["totalTokens"], run["metadata"])
    assert "Say {{x}}." in model.requests(marker)[0].system
    assert client.responses.retrieve(response.id) == response


def test_text_events_come_in_openais_order(client, model, marker):
    model.script(marker, Say("Hi."))
    events = list(client.responses.create(model="general", input=marker, stream=True))
    assert [event.type.removeprefix("response.") for event in events] == [
        *("created", "in_progress", "output_item.added", "content_part.added", "output_text.delta"),
        *("output_text.done", "content_part.done", "output_item.done", "completed"),
    ]
    assert [event.sequence_number for event in events] == list(range(9))


def test_thinking_and_the_agents_own_calls_are_items(client, embedded, model, marker):
    calls = [Call("calculator", {"expression": "6*7"})]
    model.script(marker, Say(thinking="Hm.", calls=calls), Say(calls=[Call("broken")]), Say("It is 42."))
    agent = embedded.agent(model="anthropic/any", enabledTools={"calculator": True, "broken": True})
    with client.responses.stream(model=agent, input=marker) as stream:
        thought, worked, failed, said = stream.get_final_response().output
    assert (thought.summary[0].text, said.content[0].text) == ("Hm.", "It is 42.")
    assert (worked.type, worked.name, failed.status) == ("mcp_call", "calculator", "failed")
    assert "42" in worked.output


def test_a_structured_answer_is_parsed_and_its_drafts_are_not_sent(client, model, marker):
    class City(pydantic.BaseModel):
        name: str

    model.script(marker, Say("Rome, I think"), Say('{"name": "Rome"}'))
    with client.responses.stream(model="general", input=marker, text_format=City) as stream:
        assert stream.get_final_response().output_parsed == City(name="Rome")


def test_an_image_and_a_file_reach_the_model(client, embedded, model, marker):
    content = [
        {"type": "input_text", "text": marker},
        {"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}", "detail": "auto"},
        {"type": "input_file", "filename": "list.txt", "file_data": base64.b64encode(b"Buy milk").decode()},
    ]
    client.responses.create(model=embedded.agent(model="anthropic/any"), input=[user(content)])
    seen = model.requests(marker)[-1].messages[-1]
    assert seen.media == ["image/png"]
    assert "Buy milk" in seen.text


def test_a_background_response_is_retrieved_when_it_has_ended(client, model, marker):
    model.script(marker, Say("Done now.", hold=(release := threading.Event())))
    response = client.responses.create(model="general", input=marker, background=True)
    assert client.responses.retrieve(response.id).status == "in_progress"
    release.set()
    assert finished(client, response.id).output_text == "Done now."


def test_a_cancel_ends_the_run_and_its_stream(client, embedded, model, marker):
    model.script(marker, Say("Never done.", hold=(release := threading.Event())))
    events = client.responses.create(model="general", input=marker, background=True, stream=True)
    response = next(events).response
    next(event for event in events if event.type == "response.output_text.delta")
    assert [client.responses.cancel(response.id).status for _ in range(2)] == ["cancelled", "cancelled"]
    release.set()
    with pytest.raises(openai.APIError, match="cancelled"):
        list(events)
    assert embedded.run(response.run_id)["status"] == "cancelled"


def test_a_stream_resumes_after_any_of_its_events(client, model, marker):
    model.script(marker, Say("One.", calls=[Call("calculator", {"expression": "1"})]), Say("a b c", delay=0.04))
    events = list(client.responses.create(model="general", input=marker, stream=True))
    for after in range(len(events)):
        assert (
            list(client.responses.retrieve(events[0].response.id, stream=True, starting_after=after))
            == events[after + 1 :]
        )


def test_text_that_broke_off_is_marked_and_left_out_of_the_response(client, model, marker):
    model.script(marker, Say("one two three four", cut_after=3, hold=(cut := threading.Event())), Say("another answer"))
    with client.responses.stream(model="general", input=marker) as stream:
        next(event for event in stream if event.type == "response.output_text.delta")
        cut.set()
        statuses = [event.item.status for event in stream if event.type == "response.output_item.done"]
        assert (statuses, stream.get_final_response().output_text) == (["incomplete", "completed"], "another answer")


def test_an_answer_that_is_cut_off_is_incomplete(client, model, marker):
    model.script(marker, Say("So far", stop="length"))
    response = client.responses.create(model="general", input=marker)
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert response.output_text == "So far"


@pytest.mark.parametrize("stream", [False, True])
def test_a_failed_run_is_an_error_and_is_not_run_again(client, embedded, model, marker, stream):
    model.script(marker, Fail(401, "Incorrect API key"))
    with pytest.raises(openai.APIError, match="API_KEY"):
        list(client.responses.create(model="general", input=marker, stream=stream))
    assert len(ok(embedded.api.get("/runs"))["runs"]) == 1


def test_a_failed_background_response_holds_the_cause(client, model, marker):
    model.script(marker, Fail(401, "Incorrect API key"))
    response = finished(client, client.responses.create(model="general", input=marker, background=True).id)
    assert response.status == "failed"
    assert "API_KEY" in response.error.message


def test_an_idempotency_key_gives_one_response(client, marker):
    first, again = (
        client.responses.create(model="general", input=marker, extra_headers={"Idempotency-Key": marker})
        for _ in range(2)
    )
    assert first == again


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"input": ""}, "not empty"),
        ({"input": []}, "last message"),
        ({"input": 7}, "input"),
        ({"input": [{"type": "web_search_call", "id": "ws_1"}]}, "input.0"),
        ({"input": [user([{"type": "input_file", "file_url": "https://example.com/a.pdf"}])]}, "file_data"),
        ({"input": [user([{"type": "input_image", "file_id": "file-1"}])]}, "image_url"),
        ({"tools": [{"type": "web_search"}]}, "type function"),
        ({"conversation": "conv_1"}, "previous_response_id"),
        ({"prompt": {"id": "pmpt_1"}}, "stored prompts"),
        ({"text": {"format": {"type": "json_schema", "name": "x", "schema": {"type": 1}}}}, "text.format.schema"),
    ],
)
def test_what_an_agent_cannot_do_is_refused_and_stores_nothing(client, embedded, fields, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        client.responses.create(**{"model": "general", "input": "hi"} | fields)
    assert ok(embedded.api.get("/threads")) == {"threads": []}


def test_a_response_goes_with_its_thread(client, embedded):
    response = client.responses.create(model="general", input="hi")
    embedded.api.delete(f"/threads/{response.thread_id}").raise_for_status()
    embedded.api.post("/threads/trash/empty").raise_for_status()
    with pytest.raises(openai.NotFoundError, match=response.id):
        client.responses.retrieve(response.id)
