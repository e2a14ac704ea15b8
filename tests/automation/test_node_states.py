import threading

from tests.support.server import ok
from tests.support.vendors import Say


def test_a_graph_shows_parents_first_and_where_a_cancel_found_each_node(embedded, model, marker):
    model.script(marker, Say("Thinking it over", hold=(release := threading.Event())))
    nodes = [
        {"id": "last", "agentId": "general", "prompt": "Conclude.", "dependsOn": ["slow"]},
        {"id": "slow", "agentId": "general", "prompt": marker, "dependsOn": ["first"]},
        {"id": "first", "agentId": "general", "prompt": "Begin."},
    ]
    run = ok(embedded.api.post("/workflows/execute", json={"graph": {"nodes": nodes}, "mode": "async"}), 202)["runId"]
    started = next(event for event in embedded.follow(run) if event.get("nodeId") == "slow")

    def states():
        return [(node["id"], node["status"]) for node in ok(embedded.api.get(f"/runs/{run}/graph"))["nodes"]]

    assert states() == [("first", "completed"), ("slow", "running"), ("last", "waiting")]
    ok(embedded.api.post(f"/runs/{run}/cancel"))
    release.set()
    assert states() == [("first", "completed"), ("slow", "cancelled"), ("last", "skipped")]
    assert "not a workflow" in ok(embedded.api.get(f"/runs/{started['nodeRunId']}/graph"), 404)["error"]
