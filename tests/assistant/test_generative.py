import pytest

from chalicelib.assistant.citations import Proofreader
from chalicelib.providers.messages import Delta, Message
from chalicelib.resources.assistant_results import Source
from tests.support.assistants import message, new_assistant
from tests.support.knowledge import add, new_base
from tests.support.server import ok, text_of
from tests.support.vendors import Call, Fail, Say

SEARCH = Call("search_knowledge", {"query": "refund"})


@pytest.fixture
def settings(embedded):
    base = new_base(embedded)
    add(embedded, base, "refunds.md", "A refund takes five days.", sourceUrl="https://example.test/refunds")
    add(embedded, base, "returns.md", "Return the parcel to get a refund.")
    add(embedded, base, "parking.md", "Park behind the shop.")
    return {"knowledgeBaseIds": [base], "systemPrompt": "Be kind."}


def test_basic_reply_is_one_call_with_no_tools(embedded, model, marker, settings):
    model.script(marker, Say("Hello there."))
    actions = [message("Exact words."), {"type": "basic_reply", "prompt": "Greet."}]
    agent = new_assistant(embedded, settings | {"enabledTools": {"calculator": True}}, defaultActions=actions)
    events = embedded.stream(marker, agentId=agent)

    (request,) = model.requests(marker)
    assert (request.tools, request.system) == ([], "Be kind.\n\nGreet.")
    assert [seen.text for seen in request.messages] == [marker]
    assert events[-1]["content"] == text_of(events) == "Exact words.\n\nHello there."


def test_only_a_retrieved_source_can_be_cited(embedded, model, marker, settings):
    written = "Five days [source: refunds.md]. Park [source: parking.md] here [source: made up.pdf]. [1]"
    model.script(marker, Say("Let me look.", calls=[SEARCH]), Say(written))
    events = embedded.stream(marker, agentId=new_assistant(embedded, settings))

    assert events[-1]["content"] == text_of(events) == "Five days [source: refunds.md]. Park here. [1]"
    (source,) = events[-1]["sources"]
    assert (source["name"], source["type"], source["url"]) == ("refunds.md", "document", "https://example.test/refunds")
    assert [e["type"] for e in events if "TOOL" in e["type"]] == ["TOOL_CALL_STARTED", "TOOL_CALL_COMPLETED"]


@pytest.mark.parametrize("name", ["openai-compatible", "openai", "anthropic"])
def test_after_five_steps_the_model_must_answer(embedded, model, marker, settings, name):
    model.script(marker, lambda request: Say(calls=[SEARCH]) if request.tools else Say("Five days."))
    answer = embedded.ask(marker, agentId=new_assistant(embedded, settings | {"model": f"{name}/scripted"}))

    assert [bool(request.tools) for request in model.requests(marker)] == [True] * 5 + [False]
    assert answer["content"] == "Five days."
    assert [source["name"] for source in answer["sources"]] == ["refunds.md"]


@pytest.mark.parametrize(("reply", "code"), [(Say(calls=[SEARCH]), "no_answer"), (Fail(400), "provider_rejected")])
def test_no_answer_is_an_error(embedded, model, marker, settings, reply, code):
    model.script(marker, reply)
    failure = ok(embedded.post_run(marker, agentId=new_assistant(embedded, settings), mode="sync"), 500)

    assert failure["code"] == code
    assert not embedded.run(failure["runId"])["actionResults"][0]["ok"]


def test_a_later_turn_sees_what_was_said_and_not_what_was_looked_up(embedded, model, marker, settings):
    model.script(marker, Say(calls=[SEARCH]), Say("Five days."), Say("Yes [source: refunds.md]."))
    agent = new_assistant(embedded, settings, noAnswerText=None)
    second = embedded.ask(f"Sure? {marker}", agentId=agent, threadId=embedded.ask(marker, agentId=agent)["threadId"])

    assert [seen.text for seen in model.requests(marker)[-1].messages] == [marker, "Five days.", f"Sure? {marker}"]
    assert (second["content"], second["sources"]) == ("Yes.", [])


@pytest.mark.parametrize("size", range(1, 12))
def test_citations_are_checked_however_the_stream_is_cut(size):
    text, sent = "A [Source: A.md, b.md] b [source: c.md] [x] [open ", []
    reader = Proofreader(sent.append, [Source(name="a.md", type="document", id="1")], gap="")
    for start in range(0, len(text), size):
        reader(Delta("text", text[start : start + size]))
    whole = reader.finish(Message(role="assistant", parts=[]))
    assert whole.text == "".join(delta.text for delta in sent) == "A [source: a.md] b [x] [open "


@pytest.mark.parametrize("size", range(1, 12))
def test_a_name_with_brackets_or_a_comma_is_cited_whole(size):
    names, sent = ["Prices [2024], v2.md", "b.md"], []
    text = "A [source: Prices [2024], v2.md; b.md] b [source: made [up].md]."
    reader = Proofreader(sent.append, [Source(name=name, type="document", id=name) for name in names], gap="")
    for start in range(0, len(text), size):
        reader(Delta("text", text[start : start + size]))
    assert reader.finish(Message(role="assistant", parts=[])).text == "A [source: Prices [2024], v2.md; b.md] b."
