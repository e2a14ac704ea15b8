import pytest

from tests.support.assistants import SHOP, Visitor, new_assistant, public
from tests.support.server import ok
from tests.support.users import as_user
from tests.support.vendors import Call, Say

DISLIKE = {"rating": "down", "comment": "It missed the <point>."}


def rate(client, run, **feedback):
    return client.api.post(f"/runs/{run['runId']}/feedback", json=feedback)


def rated(client, rating):
    return [run["runId"] for run in ok(client.api.get("/runs", params={"rating": rating}))["runs"]]


@pytest.fixture
def visitor(embedded):
    return Visitor(embedded, new_assistant(embedded, public=True, **SHOP))


def test_a_run_shows_its_feedback(skerry):
    run = skerry.ask("hello")
    assert ok(rate(skerry, run, **DISLIKE))["run"]["feedback"] == DISLIKE
    assert skerry.run(run["runId"])["feedback"] == DISLIKE


def test_a_later_rating_replaces_the_earlier_in_the_lists(embedded):
    changed, disliked, _ = (embedded.ask("hello") for _ in range(3))
    for run, rating in ((changed, "down"), (disliked, "down"), (changed, "up")):
        ok(rate(embedded, run, rating=rating))
    assert (rated(embedded, "up"), rated(embedded, "down")) == ([changed["runId"]], [disliked["runId"]])


@pytest.mark.parametrize(
    ("feedback", "path"),
    [({}, "rating"), ({"rating": "meh"}, "rating"), ({"rating": "up", "comment": "x" * 4001}, "comment")],
)
def test_wrong_feedback_is_refused_by_its_field(embedded, feedback, path):
    assert ok(rate(embedded, {"runId": "any"}, **feedback), 400)["details"][0]["path"] == path


def test_an_unfinished_run_cannot_be_rated(embedded, model, marker):
    model.script(marker, Say(calls=[Call("wait", {})]))
    run = ok(embedded.post_run(marker, mode="sync", clientTools=[{"name": "wait"}]), 202)
    assert ok(rate(embedded, run, rating="up"), 409)["code"] == "run_not_finished"


def test_a_user_rates_only_their_own_runs(embedded):
    ada, bob = as_user(embedded, "ada"), as_user(embedded, "bob")
    run = ada.ask("hello")
    assert [rate(user, run, rating="up").status_code for user in (ada, bob)] == [200, 404]
    assert rated(bob, "up") == []


def test_a_visitors_rating_is_in_their_history_and_the_owners_list(embedded, visitor):
    run = visitor.say("refund")
    ok(visitor.request("POST", f"/runs/{run['runId']}/feedback", json=DISLIKE))
    assert visitor.history()[-1]["feedback"] == DISLIKE
    assert rated(embedded, "down") == [run["runId"]]


def test_a_visitor_is_not_shown_the_owners_feedback(embedded, visitor):
    ok(rate(embedded, visitor.say("refund"), **DISLIKE))
    assert "feedback" not in visitor.history()[-1]


def test_a_site_may_send_feedback_from_a_browser(embedded):
    agent, origin = new_assistant(embedded, public=True, allowedOrigins=["*"]), {"Origin": "https://shop.example"}
    reply = public(embedded, agent, "OPTIONS", "/runs/any/feedback", headers=origin)
    assert "POST" in reply.headers["Access-Control-Allow-Methods"]
