"""The results of a workflow that ends before its nodes have, as a cancelled one does."""

from chalicelib.automation.workflow import NEWS, nodes_so_far, stored_graph, stored_results
from chalicelib.platform.batch import Batch
from chalicelib.platform.table import Check, version_of
from chalicelib.resources.scope import Scope
from chalicelib.resources.usage import Usage
from chalicelib.resources.workflows import NodeResult
from chalicelib.runs.engine.journal import Superseded
from chalicelib.runs.engine.records import StoredRun, inbox_key

STOPPED = "The workflow ended first, so the node's run was cancelled."
NEVER_STARTED = NodeResult(status="skipped", error="The workflow ended before it started.")


async def show_results_so_far(scope: Scope, run: StoredRun) -> None:
    if run.agent_id is not None or run.node_results is not None:
        return
    if not (graph := await stored_graph(scope, run.run_id)):
        return
    started, ended = await nodes_so_far(scope, run.run_id)
    results = {
        node_id: NodeResult(status="error", error=STOPPED, run_id=node_run_id)
        for node_id, node_run_id in started.items()
    } | ended
    run.show_results({node.id: results.get(node.id, NEVER_STARTED) for node in graph.nodes})
    run.usage = sum((result.usage for result in results.values() if result.usage), Usage())


async def require_no_late_result(batch: Batch, scope: Scope, run: StoredRun) -> None:
    """The ending is written afresh if a node that it shows as stopped has got its own ending in first."""
    if stopped := {result.run_id for result in (run.node_results or {}).values() if result.error == STOPPED}:
        inbox = inbox_key(run.run_id)
        batch.add(Check(inbox, version_of(await scope.table.get(inbox))))
        if stopped.intersection(await stored_results(scope, run.run_id, NEWS)):
            raise Superseded
