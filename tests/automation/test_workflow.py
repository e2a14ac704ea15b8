import threading

import pytest

from chalicelib.automation.workflow import workflow_spec
from chalicelib.resources.workflows import Graph
from chalicelib.runs.engine.context import Finished
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.index import get_run
from chalicelib.workers.queue import deliver
from tests.support.manual_queue import drain
from tests.support.server import eventually, ok
from tests.support.starting import submit
from tests.support.vendors import Fail, Say


def node(name, prompt=None, *parents, agent="general"):
    return {"id": name, "agentId": agent, "prompt": prompt or name, "dependsOn": list(parents) or None}


def execute(client, *nodes):
    return ok(client.api.post("/workflows/execute", json={"graph": {"nodes": nodes}}))


def start(client, *nodes):
    return ok(client.api.post("/workflows/execute", json={"graph": {"nodes": nodes}, "mode": "async"}), 202)["runId"]


def wait_for_node(client, run_id, kind, name):
    return next(event for event in client.follow(run_id) if (event["type"], event.get("nodeId")) == (kind, name))


@pytest.fixture
def hold():
    yield (event := threading.Event())
    event.set()


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([], "no nodes"),
        ([node("a"), node("a")], "Duplicate node id 'a'"),
        ([node("a", None, "ghost")], "missing node 'ghost'"),
        ([node("a", None, "a")], "cycle: a -> a"),
        ([node("a", None, "b"), node("b", None, "a"), node("c", None, "a")], "cycle: a -> b -> a"),
        ([node("a", agent="nobody")], "unknown agent 'nobody'"),
        ([node("a"), node("b", "{{ outputs.a }}")], "'a' is not its ancestor"),
        ([node("a", "{{outputs.a}}")], "'a' is not its ancestor"),
        ([node("{a}")], "has a brace"),
        ([node("a", " ")], "blank prompt"),
    ],
)
def test_a_bad_graph_is_explained_and_never_runs(embedded, nodes, words):
    body = {"graph": {"nodes": nodes}}
    verdict = ok(embedded.api.post("/workflows/validate", json=body))
    assert not verdict["valid"] and len(verdict["errors"]) == 1 and words in verdict["errors"][0]
    assert words in ok(embedded.api.post("/workflows/execute", json=body), 400)["error"]
    assert not ok(embedded.api.get("/runs"))["runs"]


def test_the_limit_is_five_hundred_nodes(embedded):
    chain = [node("0"), *(node(str(n), "{{outputs.0}}", str(n - 1)) for n in range(1, 501))]
    verdict = ok(embedded.api.post("/workflows/validate", json={"graph": {"nodes": chain[:500]}}))
    assert verdict == {"valid": True, "errors": []}
    assert "500" in ok(embedded.api.post("/workflows/execute", json={"graph": {"nodes": chain}}), 413)["error"]


def test_a_join_runs_once_after_its_fast_and_its_slow_parent(skerry, model, marker, hold):
    model.script(f"slow {marker}", Say("late {{outputs.a}}", hold=hold))
    run_id = start(
        skerry,
        node("d", f"join {marker}: {{{{outputs.b}}}} | {{{{outputs.c}}}}", "b", "c", "b"),
        node("a"),
        node("b", "after {{outputs.a}}", "a"),
        node("c", f"slow {marker}", "a"),
    )
    wait_for_node(skerry, run_id, "NODE_FINISHED", "b")
    assert not model.requests(f"join {marker}")
    hold.set()
    run = skerry.finished(run_id)
    [join] = model.requests(f"join {marker}")
    assert join.prompt == f"join {marker}: echo: after echo: a | late {{{{outputs.a}}}}"
    assert run["content"] == run["outputs"]["d"] == skerry.messages(run["threadId"])[-1]["content"]
    spent = [skerry.run(result["runId"])["usage"]["totalTokens"] for result in run["nodeResults"].values()]
    assert run["usage"]["totalTokens"] == sum(spent) == ok(skerry.api.get("/usage"))["total"]["totalTokens"]


def test_ten_independent_nodes_are_all_at_the_model_at_once(embedded, model, marker, hold):
    model.script(marker, Say("An answer", hold=hold))
    run_id = start(embedded, *(node(f"n{n}", marker) for n in range(10)))
    eventually(lambda: len(model.requests(marker)) == 10)
    hold.set()
    assert embedded.finished(run_id)["outputs"] == {f"n{n}": "An answer" for n in range(10)}


def test_a_failed_node_skips_only_its_descendants(embedded, model, marker):
    model.script(marker, Fail(400, "no such luck"))
    result = execute(embedded, node("a", marker), node("b", None, "a"), node("c", None, "b", "d"), node("d"))
    statuses = {name: each["status"] for name, each in result["nodeResults"].items()}
    assert statuses == {"a": "error", "b": "skipped", "c": "skipped", "d": "completed"}
    assert (result["status"], result["outputs"]) == ("error", {"d": "echo: d"}) and "no such luck" in result["error"]


def test_a_node_that_cannot_start_fails_alone(embedded, model, marker, hold):
    model.script(marker, Say("x" * 2000, hold=hold))
    agent = embedded.agent()
    nodes = [node("orphan", None, "a", agent=agent), node("huge", "{{outputs.a}}" * 1000, "a"), node("z", None, "a")]
    run_id = start(embedded, node("a", marker), *nodes)
    ok(embedded.api.delete(f"/agents/{agent}"), 204)
    hold.set()
    results = embedded.finished(run_id)["nodeResults"]
    assert agent in results["orphan"]["error"] and "1 MB" in results["huge"]["error"]
    assert results["z"]["status"] == "completed"


def test_cancel_reaches_running_nodes_and_starts_no_more(embedded, model, marker, hold):
    model.script(marker, Say("Never mind", hold=hold))
    run_id = start(embedded, node("a", marker), node("b", None, "a"))
    child = wait_for_node(embedded, run_id, "NODE_STARTED", "a")["nodeRunId"]
    assert ok(embedded.api.post(f"/runs/{run_id}/cancel"))["run"]["status"] == "cancelled"
    assert embedded.finished(child)["status"] == "cancelled" and len(ok(embedded.api.get("/runs"))["runs"]) == 2


def test_a_cancelled_workflow_shows_what_had_finished(skerry, model, marker, hold):
    model.script(marker, Say("Never mind", hold=hold))
    run_id = start(skerry, node("a"), node("b", marker, "a"), node("c", None, "b"))
    child = wait_for_node(skerry, run_id, "NODE_STARTED", "b")["nodeRunId"]
    run = ok(skerry.api.post(f"/runs/{run_id}/cancel"))["run"]
    results = run["nodeResults"]
    assert [each["status"] for each in results.values()] == ["completed", "error", "skipped"]
    assert (run["outputs"], run["usage"], results["b"]["runId"]) == ({"a": "echo: a"}, results["a"]["usage"], child)
    assert skerry.run(run_id) == run
    request = {"json": {"graph": {"nodes": [node("a", marker)]}}, "headers": {"Idempotency-Key": marker}}
    accepted = ok(skerry.api.post("/workflows/execute", **request | {"json": request["json"] | {"mode": "async"}}), 202)
    ok(skerry.api.post(f"/runs/{accepted['runId']}/cancel"))
    assert ok(skerry.api.post("/workflows/execute", **request), 500)["code"] == "cancelled"


async def test_a_cancel_keeps_a_result_that_the_workflow_had_not_noted_yet(runtime, scope):
    accepted = await submit(scope, workflow_spec(Graph(nodes=[node("a"), node("b", None, "a")])))
    for _ in ("workflow", "node"):
        await deliver(runtime, runtime.platform.queue.take())
    run = await cancel_run(runtime, scope, accepted.run_id)
    assert (run.status, run.outputs, run.usage) == ("cancelled", {"a": "echo: a"}, run.node_results["a"].usage)


def test_a_nodes_id_may_be_several_words(embedded):
    result = execute(embedded, node("step 1", "a"), node("step 2", "{{ outputs.step 1 }}", "step 1"))
    assert result["outputs"] == {"step 1": "echo: a", "step 2": "echo: echo: a"}


def test_a_cancelled_node_is_a_failed_one(embedded, model, marker, hold):
    model.script(marker, Say("Never mind", hold=hold))
    run_id = start(embedded, node("a", marker), node("b", None, "a"))
    ok(embedded.api.post(f"/runs/{wait_for_node(embedded, run_id, 'NODE_STARTED', 'a')['nodeRunId']}/cancel"))
    assert [each["status"] for each in embedded.finished(run_id)["nodeResults"].values()] == ["error", "skipped"]


def test_a_retry_with_the_same_key_rejoins_the_execution(embedded, model, marker):
    request = {"json": {"graph": {"nodes": [node("a", marker)]}}, "headers": {"Idempotency-Key": marker}}
    first, second = (ok(embedded.api.post("/workflows/execute", **request)) for _ in range(2))
    assert first == second and first["status"] == "completed" and len(model.requests(marker)) == 1


def test_after_a_crash_no_finished_node_runs_again(own_server, model, marker, hold):
    server = own_server()
    model.script(f"second {marker}", Say("Second answer", hold=hold))
    nodes = [node("a", f"first {marker}"), node("b", f"second {marker}", "a"), node("c", "{{outputs.b}}", "b")]
    run_id = start(server, *nodes)
    eventually(lambda: model.requests(f"second {marker}"))
    server.kill()
    hold.set()
    server.start()
    assert server.finished(run_id)["outputs"]["c"] == "echo: Second answer"
    assert len(model.requests(f"first {marker}")) == 1
    assert [event["nodeId"] for event in server.events(run_id) if event["type"] == "NODE_STARTED"] == ["a", "b", "c"]


async def test_a_hundred_nodes_finish_with_a_single_worker(runtime, scope):
    fan = [node(f"n{n}", None, "root") for n in range(98)]
    graph = Graph(nodes=[node("root"), *fan, node("end", "{{outputs.n97}}", *(each["id"] for each in fan))])
    accepted = await submit(scope, workflow_spec(graph))
    await drain(runtime)
    run = await get_run(scope, accepted.run_id)
    assert (run.status, len(run.outputs), run.content) == ("completed", 100, "echo: echo: n97")


@pytest.mark.parametrize("chained", [True, False])
async def test_reads_grow_in_step_with_the_nodes(runtime, scope, chained):
    async def answer_at_once(context):
        return Finished("done")

    runtime.programs["agent"], queue, reads = answer_at_once, runtime.platform.queue, []
    for size in (10, 60):
        nodes = [node(str(n), None, *([str(n - 1)] if chained and n else [])) for n in range(size)]
        scope.table.calls.clear()
        accepted = await submit(scope, workflow_spec(Graph(nodes=nodes)))
        while queue.bodies:
            queue.bodies.insert(0, queue.bodies.pop())  # newest first, so that every ending wakes the workflow alone
            await deliver(runtime, queue.take())
        reads.append(scope.table.calls["items"] / size)
        assert len((await get_run(scope, accepted.run_id)).outputs) == size
    assert reads[1] <= reads[0]
