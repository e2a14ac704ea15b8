import threading

import pytest

from chalicelib.assistant.preflight import mode_of
from chalicelib.resources.assistants import Assistant
from tests.support.assistants import CLASSIFIER, HOURS, REFUND_TEXT, SHOP, answers, beside_shadow, new_assistant
from tests.support.server import eventually, ok
from tests.support.vendors import Fail, Say

NOTHING_FITS = Say('{"flow": null}')
SURE_OF_ALL = {"human": (True, 0.9), "flow": ("refund", 0.9), "faq": ("hours", 0.9)}


def with_preflight(client, mode):
    return new_assistant(client, classifierModel=CLASSIFIER, preflight=mode, **SHOP)


def test_an_faq_answered_by_preflight_takes_one_call_in_all(embedded, model, marker):
    model.script(marker, answers(faq=("hours", 0.9), language=("it", 0.99)))
    events = embedded.stream(marker, agentId=with_preflight(embedded, "routing"))
    end = events[-1]

    assert len(model.requests(marker)) == 1
    assert (end["content"], end["route"]) == (HOURS["answer"], {"by": "preflight", "faqId": "hours"})
    assert (end["sources"][0]["type"], end["preflight"]["mode"], end["preflight"]["outcome"]) == (
        "faq",
        "routing",
        "faq",
    )
    assert end["preflight"]["answers"]["flow"] == {"value": None, "confidence": 0.1}
    assert [event["text"] for event in events if event["type"] == "PROGRESS"] == ["Ho trovato una risposta."]


@pytest.mark.parametrize(("confidence", "desks"), [(0.8, ["billing"]), (0.79, ["billing", "sales"])])
def test_a_request_for_a_person_comes_first(embedded, model, marker, confidence, desks):
    model.script(marker, answers(**SURE_OF_ALL, helpDesk=("billing", confidence)))
    escalation = embedded.ask(marker, agentId=with_preflight(embedded, "routing"))["escalation"]

    assert [channel["helpDeskId"] for channel in escalation["channels"]] == desks
    assert escalation.get("helpDeskId") == ("billing" if len(desks) == 1 else None)


def test_a_flow_comes_before_an_faq_and_is_not_named(embedded, model, marker):
    model.script(marker, answers(flow=("refund", 0.8), faq=("hours", 1), language=("it", 0.6)))
    events = embedded.stream(marker, agentId=with_preflight(embedded, "routing"))

    assert events[-1]["content"] == REFUND_TEXT and len(model.requests(marker)) == 1
    assert [event["text"] for event in events if event["type"] == "PROGRESS"] == ["I know how to help with this."]


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (answers(flow=("refund", 0.79), faq=("hours", 0.84), human=(True, 0.74)), "none"),
        (answers(flow=("invented", 1)), "none"),
        (answers(flow=("refund", 93)), "failed"),
        (Say("no JSON"), "failed"),
        (Fail(400), "failed"),
    ],
)
def test_otherwise_the_turn_goes_on_as_without_preflight(embedded, model, marker, reply, outcome):
    model.script(marker, reply, NOTHING_FITS)
    answer = embedded.ask(marker, agentId=with_preflight(embedded, "routing"))
    assert (answer["content"], answer["preflight"]["outcome"], len(model.requests(marker))) == ("Default.", outcome, 2)


def test_shadow_mode_changes_no_answer(embedded, model, marker):
    def seen(events):
        private = ("runId", "threadId", "usage", "preflight")
        return [{name: value for name, value in event.items() if name not in private} for event in events]

    model.script(marker, beside_shadow(answers(**SURE_OF_ALL), NOTHING_FITS))
    plain, shadowed = (embedded.stream(marker, agentId=with_preflight(embedded, mode)) for mode in ("off", "shadow"))

    assert seen(plain) == seen(shadowed)
    assert "preflight" not in plain[-1] and shadowed[-1]["preflight"]["outcome"] == "human"


def test_a_shadow_call_that_hangs_holds_up_no_answer_and_is_reported_later(embedded, model, marker):
    go_on = threading.Event()
    model.script(marker, Say("no JSON", hold=go_on))
    agent = new_assistant(embedded, preflight="shadow", **SHOP)
    try:
        assert embedded.ask(f"When are you open? {marker}", agentId=agent)["content"] == HOURS["answer"]
    finally:
        go_on.set()

    def failures():
        return ok(embedded.api.get(f"/agents/{agent}/preflight/report"))["report"]["failures"]

    assert eventually(failures) == {"unreadable_reply": 1}


@pytest.mark.parametrize(
    ("own", "variables", "mode"),
    [
        (None, {"PREFLIGHT_SHADOW": "0"}, "off"),
        (None, {"PREFLIGHT_SHADOW": "1"}, "shadow"),
        (None, {"PREFLIGHT_SHADOW": "1", "PREFLIGHT_ROUTING": "1"}, "routing"),
        ("off", {"PREFLIGHT_ROUTING": "1"}, "off"),
    ],
)
def test_the_assistants_own_mode_wins_over_the_variables(own, variables, mode):
    assert mode_of(Assistant(preflight=own), variables) == mode


def test_the_report_gives_coverage_and_precision_by_threshold(skerry, model, marker):
    agent = new_assistant(skerry, preflight="shadow", **SHOP)
    model.script(marker, answers(flow=("refund", 0.95)), answers(flow=("refund", 0.6)), answers(), Say("?"))
    for text in ("refund", "hello", "hello", "refund"):
        skerry.ask(f"{text} {marker}", agentId=agent)
    report = ok(skerry.api.get(f"/agents/{agent}/preflight/report"))["report"]
    rows = {row["threshold"]: (row["coverage"], row["precision"]) for row in report["thresholds"]["flow"]}

    assert (report["messages"], report["failed"], report["failures"]) == (4, 1, {"unreadable_reply": 1})
    assert (rows[0.6], rows[0.8]) == ((0.5, 0.5), (0.25, 1))
    assert report["overall"] == {"decided": 1, "agreed": 1, "coverage": 0.25, "precision": 1}
    assert report["thresholds"]["faq"][0]["precision"] is None
