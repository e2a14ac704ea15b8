"""`maxTotalTokens` is one budget for a run and all the runs below it, and its usage is what they all spent."""

import threading

from tests.support.family import LIMIT, delegating_agent, spent_by
from tests.support.server import eventually, ok
from tests.support.vendors import Call, Say


def test_a_family_stops_near_its_eldests_limit_and_shows_what_it_spent(embedded, model, marker):
    run = embedded.finished(embedded.submit(marker, agentId=delegating_agent(embedded, model, marker))["runId"])

    spent = spent_by(embedded, marker)
    assert (run["errorCode"], run["usage"]["totalTokens"]) == ("max_total_tokens", spent)
    assert LIMIT <= spent <= 1.25 * LIMIT


def delegation(agent_id, message):
    return Say(calls=[Call("sub_agent", {"agentId": agent_id, "message": message})])


def test_a_family_within_its_limit_completes(embedded, model, marker):
    model.script(marker, delegation("general", "Help."), delegation("general", "Help again."), Say("Done."))
    agent = embedded.agent(enabledTools={"sub_agent": True}, maxTotalTokens=100_000)

    run = embedded.ask(marker, agentId=agent)

    assert (run["content"], run["usage"]["totalTokens"]) == ("Done.", spent_by(embedded, ""))


def test_a_cancelled_run_shows_what_its_unfinished_descendants_had_spent(embedded, model, marker):
    agent, hold = embedded.agent(enabledTools={"sub_agent": True, "calculator": True}), threading.Event()
    middle, youngest = marker[::-1], marker.upper()
    model.script(marker, delegation(agent, middle))
    model.script(middle, delegation(agent, youngest))
    model.script(youngest, Say(calls=[Call("calculator", {"expression": "1+1"})]), Say("Never ends.", hold=hold))
    run_id = embedded.submit(marker, agentId=agent)["runId"]
    eventually(lambda: len(model.requests(youngest)) == 2)

    run = ok(embedded.api.post(f"/runs/{run_id}/cancel"))["run"]

    hold.set()
    assert run["usage"]["totalTokens"] == spent_by(embedded, "")


def test_a_cancelled_workflow_shows_what_its_running_nodes_had_spent(embedded, model, marker):
    hold = threading.Event()
    model.script(marker, Say(calls=[Call("calculator", {"expression": "1+1"})]), Say("Never ends.", hold=hold))
    graph = {"nodes": [{"id": "a", "agentId": "general", "prompt": marker}]}
    run_id = ok(embedded.api.post("/workflows/execute", json={"graph": graph, "mode": "async"}), 202)["runId"]
    eventually(lambda: len(model.requests(marker)) == 2)

    run = ok(embedded.api.post(f"/runs/{run_id}/cancel"))["run"]

    hold.set()
    assert run["usage"]["totalTokens"] == spent_by(embedded, "") > 0
