"""A run as a case: what was asked up to it, what its tools returned, and what it did."""

from chalicelib.automation.evals.checks import Observed
from chalicelib.platform.errors import Conflict
from chalicelib.resources.evals import EvalCase, Expectations
from chalicelib.resources.paging import Paging
from chalicelib.resources.scope import Scope
from chalicelib.resources.threads import THREADS
from chalicelib.runs.engine.index import find_run, get_run
from chalicelib.runs.engine.messages import messages
from chalicelib.runs.engine.records import find_spec
from chalicelib.tools.registry import Registry

MOST_TURNS = 50


async def case_from_run(scope: Scope, tools: Registry, run_id: str) -> EvalCase:
    run = await get_run(scope, run_id)
    spec, thread = await find_spec(scope.table, run_id), await THREADS.find(scope, run.thread_id)
    if not (spec and spec.agent and thread and spec.program == spec.agent.program and spec.input.message.strip()):
        raise Conflict("Only a run in which an agent was sent a text can become a case.")
    if run.status == "running":
        raise Conflict("The run has not ended yet.")
    said = [each for each in (await messages(scope, thread, Paging())).items if each.role == "user"]
    earlier = [each for each in said if each.run_id < run_id and each.content.strip()][1 - MOST_TURNS :]
    runs = [*filter(None, [await find_run(scope, each.run_id) for each in earlier if each.run_id]), run]
    seen, turns = await Observed.read(scope.table, runs), [*(each.content for each in earlier), spec.input.message]
    results = {
        call.name: call.result for call in seen.calls if call.state == "done" and not tools.is_contained(call.name)
    }
    return EvalCase(input=turns if earlier else turns[0], tool_results=results or None, expect=_expected(seen))


def _expected(seen: Observed) -> Expectations:
    """What a good run did is expected again. Of a disliked one, only that it is put right."""
    feedback = seen.run.feedback
    if feedback and feedback.rating == "down":
        complaint = f" A user said of an earlier answer: {feedback.comment}" if feedback.comment else ""
        return Expectations(judge=f"It gives the user what they asked for.{complaint}"[:10_000])
    route = seen.run.route
    return Expectations(
        tools_called=seen.tools[:100] or None,
        sources=seen.sources[:100] or None,
        flow=route.flow_id if route else None,
        faq=route.faq_id if route else None,
    )
