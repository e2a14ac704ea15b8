"""Budgets."""

from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.base import CamelModel, new_id
from chalicelib.resources.budget_report import BudgetReport, report_budget
from chalicelib.resources.budgets import BUDGETS, Budget, BudgetFields
from chalicelib.resources.paging import Page, Paging
from chalicelib.resources.patch import Patch

routes = Routes(__name__)


class OneSubject(CamelModel):
    subject: str | None = Field(None, description="Where each has its own allowance, whose to show as `spent`.")


async def _require_agent(call: Call, fields: BudgetFields) -> None:
    if fields.per == "agent" and fields.subject:
        await AGENTS.get(call.scope, fields.subject)


@routes.get("/v1/budgets", needs="config:read", envelope="budgets")
async def list_budgets(call: Call, query: Paging) -> Page[BudgetReport]:
    """List the budgets, each with what is spent of it."""
    page = await BUDGETS.page(call.scope, query)
    return Page([await report_budget(call.scope, budget) for budget in page.items], page.next_cursor)


@routes.post("/v1/budgets", needs="config:write", envelope="budget", status=201)
async def create_budget(call: Call, body: BudgetFields) -> BudgetReport:
    """Limit what is spent on models. What was already spent in this period counts."""
    await _require_agent(call, body)
    return await report_budget(call.scope, await BUDGETS.create(call.scope, Budget(id=new_id("bud"), **dict(body))))


@routes.get("/v1/budgets/{id}", needs="config:read", envelope="budget")
async def get_budget(call: Call, id: str, query: OneSubject) -> BudgetReport:
    """One budget, with what is spent of it."""
    return await report_budget(call.scope, await BUDGETS.get(call.scope, id), query.subject)


@routes.patch("/v1/budgets/{id}", needs="config:write", envelope="budget")
async def patch_budget(call: Call, id: str, body: Patch[BudgetFields]) -> BudgetReport:
    """Change a budget. It holds from the next model call on."""
    old = await BUDGETS.get(call.scope, id)
    if (new := body.apply(old)).applies_to != old.applies_to:
        await _require_agent(call, new)
    return await report_budget(call.scope, await BUDGETS.update(call.scope, id, body.apply, call.if_match))


@routes.delete("/v1/budgets/{id}", needs="config:write")
async def delete_budget(call: Call, id: str) -> None:
    """Delete a budget."""
    await BUDGETS.delete(call.scope, id, call.if_match)
