import pytest

from chalicelib.assistant.support import Evidence, is_small_talk, supporting
from chalicelib.resources.assistant_results import Source
from chalicelib.resources.assistants import NO_ANSWER_TEXT
from skerry.local.replay import replay_file
from tests.support.assistants import BILLING, message, new_assistant
from tests.support.knowledge import add, new_base
from tests.support.server import ok, text_of
from tests.support.vendors import Call, Say

DELIVERY = "Standard delivery takes 3 working days."
PARKING = "Park behind the shop."


@pytest.fixture
def settings(embedded):
    base = new_base(embedded)
    add(embedded, base, "delivery.md", DELIVERY)
    add(embedded, base, "parking.md", PARKING)
    return {"knowledgeBaseIds": [base]}


def test_the_usual_answer_takes_one_call_that_has_the_passages(embedded, model, marker, settings):
    model.script(marker, Say("3 working days."))
    answer = embedded.ask(f"Delivery? {marker}", agentId=new_assistant(embedded, settings))

    (request,) = model.requests(marker)
    assert DELIVERY in request.messages[-1].text
    assert (answer["content"], [source["name"] for source in answer["sources"]]) == ("3 working days.", ["delivery.md"])
    assert "unanswered" not in answer


def test_the_model_may_search_further(embedded, model, marker, settings):
    model.script(marker, Say(calls=[Call("search_knowledge", {"query": "park"})]), Say("Behind the shop."))
    answer = embedded.ask(f"My car? {marker}", agentId=new_assistant(embedded, settings))
    assert [source["name"] for source in answer["sources"]] == ["parking.md"]


@pytest.mark.parametrize("invented", ["Owls bring it overnight.", "Standard takes 9 working days."])
def test_an_unsupported_answer_is_withheld_and_the_desks_are_offered(embedded, model, marker, settings, invented):
    model.script(marker, Say(invented))
    block = {"helpDesks": [BILLING], "defaultActions": [message("Hm."), {"type": "search_knowledge"}]}
    events = embedded.stream(f"Delivery? {marker}", agentId=new_assistant(embedded, settings, **block))
    end = events[-1]

    assert end["content"] == text_of(events) == f"Hm.\n\n{NO_ANSWER_TEXT}"
    assert (end["unanswered"], end["sources"], end["escalation"]["helpDeskId"]) == (True, [], "billing")
    assert embedded.messages(events[0]["threadId"])[-1]["content"] == NO_ANSWER_TEXT
    assert "Owls" not in str(events)


def test_with_no_text_of_its_own_the_models_words_stand(embedded, model, marker, settings):
    model.script(marker, Say("I know nothing about delivery."))
    answer = embedded.ask(f"Delivery? {marker}", agentId=new_assistant(embedded, settings, noAnswerText=None))
    assert (answer["content"], answer["sources"], answer["unanswered"]) == ("I know nothing about delivery.", [], True)


def test_an_agent_that_becomes_an_assistant_gets_a_text_that_it_can_drop(embedded):
    path = f"/agents/{embedded.agent()}"

    def text_after(block):
        return ok(embedded.api.patch(path, json={"assistant": block}))["agent"]["assistant"].get("noAnswerText")

    assert [text_after(block) for block in ({}, {"noAnswerText": None}, {})] == [NO_ANSWER_TEXT, None, None]


def test_unanswered_runs_can_be_listed(embedded, model, marker, settings):
    model.script(marker, Say("Owls."), Say("3 working days."))
    agent = new_assistant(embedded, settings)
    missed, answered = (embedded.ask(f"Delivery? {marker}", agentId=agent)["runId"] for _ in range(2))

    def listed(flag):
        runs = ok(embedded.api.get("/runs", params={"unanswered": flag, "agentId": agent}))["runs"]
        return [run["runId"] for run in runs]

    assert (listed("true"), listed("false")) == ([missed], [answered])


def test_an_ordinary_agent_whose_model_has_tools_searches_for_itself(embedded, model, marker, settings):
    embedded.ask(f"Delivery? {marker}", agentId=embedded.agent(**settings))
    assert model.requests(marker)[0].messages[-1].text == f"Delivery? {marker}"


@pytest.mark.parametrize("written", ["3 working days.", "Owls."])
async def test_a_grounded_turn_replays_and_shows_its_request(embedded, model, marker, settings, written):
    model.script(marker, Say(written))
    run_id = embedded.ask(f"Delivery? {marker}", agentId=new_assistant(embedded, settings))["runId"]

    await replay_file(embedded.api.get(f"/runs/{run_id}/recording").content)
    assert ok(embedded.api.get(f"/runs/{run_id}/request"))["request"]["exact"]


@pytest.mark.parametrize(
    ("answer", "names"),
    [
        ("It takes 3 working days.", ["delivery"]),
        ("1. It takes 3 working days.\n2. Park behind the shop.", ["delivery", "parking"]),
        ("It takes 4 working days.", []),
        ("Delivery.", []),
        ("Our couriers cycle all night, every working day.", []),
    ],
)
def test_an_uncited_answer_is_traced_by_its_words_and_figures(answer, names):
    texts = {"delivery": DELIVERY, "parking": PARKING}
    evidence = [Evidence(Source(name=name, type="document", id=name), text) for name, text in texts.items()]
    assert sorted(source.name for source in supporting(answer, "Delivery?", evidence)) == names


@pytest.mark.parametrize(("text", "expected"), [("Hi there!", True), ("OK, thank you", True), ("Hi, delivery?", False)])
def test_only_a_bare_pleasantry_is_small_talk(text, expected):
    assert is_small_talk(text) is expected
