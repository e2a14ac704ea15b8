"""Evaluations."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.automation.evals.from_run import case_from_run
from chalicelib.automation.evals.running import start_evaluation
from chalicelib.resources.base import CamelModel
from chalicelib.resources.evals import (
    EVALS,
    Cases,
    EvalCase,
    EvalOptions,
    EvalQuery,
    Evaluation,
    TrialResult,
    delete_evaluation,
    results_of,
)
from chalicelib.resources.paging import Page
from chalicelib.runs.engine.index import get_run

routes = Routes(__name__)


class NewEvaluation(EvalOptions, Cases):
    pass


class RunAsCase(CamelModel):
    case: EvalCase
    yaml: str


@routes.post("/v1/evals", needs="customize_runs", envelope="eval", status=201)
async def create_eval(call: Call, body: NewEvaluation) -> Evaluation:
    """Try an agent on cases. They run in the background, and no tool reaches outside."""
    return await start_evaluation(call.scope, body.narrow_to(EvalOptions), body.cases)


@routes.get("/v1/evals", needs="config:read", envelope="evals")
async def list_evals(call: Call, query: EvalQuery) -> Page[Evaluation]:
    """List evaluations, newest first."""
    return await EVALS.page(call.scope, query, newest_first=True)


@routes.get("/v1/evals/{id}", needs="config:read", envelope="eval")
async def get_eval(call: Call, id: str) -> Evaluation:
    """One evaluation, with its counts so far."""
    return await EVALS.get(call.scope, id)


@routes.get("/v1/evals/{id}/results", needs="config:read", envelope="results", streams=True)
async def list_results(call: Call, id: str) -> list[TrialResult]:
    """What came of each trial that has ended."""
    return await results_of(call.scope, (await EVALS.get(call.scope, id)).id)


@routes.delete("/v1/evals/{id}", needs="customize_runs")
async def delete_eval(call: Call, id: str) -> None:
    """Stop an evaluation, and erase it with its runs."""
    await delete_evaluation(call.scope, id)


@routes.get("/v1/runs/{id}/case", needs="config:read", streams=True)
async def get_case(call: Call, id: str) -> RunAsCase:
    """A run as a case for an evaluation, and as a file for `skerry eval`."""
    from chalicelib.resources.yaml_text import as_yaml

    case = await case_from_run(call.scope, call.runtime.tools, id)
    file = {"agent": (await get_run(call.scope, id)).agent_id, "cases": [case.to_json()]}
    return RunAsCase(case=case, yaml=as_yaml(file))
