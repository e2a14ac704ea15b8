"""A model's thinking, in a visitor's run."""

import json

import pytest

from tests.support.assistants import Visitor, new_assistant
from tests.support.server import ok, unique
from tests.support.vendors import Say


@pytest.mark.parametrize("written", ["<think>Secret notes.</think>Hello.", "Secret notes go on.\n</think>\n\nHello."])
def test_a_visitor_reads_no_reasoning_even_from_a_model_never_seen_before(embedded, model, marker, written):
    model.script(marker, Say(written, delay=0.02))
    visitor = Visitor(embedded, new_assistant(embedded, {"model": f"openai-compatible/{unique('m')}"}, public=True))

    run = ok(visitor.request("POST", "/messages", json={"text": marker}), 202)["run"]
    events = visitor.events(run["runId"], after=0)

    assert "Secret" not in json.dumps([events, visitor.history()])
    assert visitor.history()[-1]["content"] == "Hello."


def test_thinking_has_room_of_its_own_under_a_visitors_cap(embedded, model, marker):
    Visitor(embedded, new_assistant(embedded, {"model": "openai/gpt-5.5"}, public=True)).say(marker)

    assert model.requests(marker)[0].body["max_output_tokens"] == 2048 + 8192


def test_room_for_thinking_stays_within_the_days_budget(embedded, model, marker):
    agent = new_assistant(embedded, {"model": "openai/gpt-5.5"}, public=True, dailyTokenBudget=5000)

    Visitor(embedded, agent).say(marker)

    assert 2048 < model.requests(marker)[0].body["max_output_tokens"] < 5000
