"""Setting budgets, and reading what is spent of them."""

from tests.support.server import ok


def set_budget(client, per="profile", **fields):
    return ok(client.api.post("/budgets", json={"per": per, "period": "month", **fields}), 201)["budget"]["id"]


def spent(client, budget_id, **query):
    return ok(client.api.get(f"/budgets/{budget_id}", params=query))["budget"]["spent"]


def refusal(response):
    """The status and the code, whichever shape the route gives its errors."""
    body = response.json()
    return response.status_code, body.get("code") or body.get("error", {}).get("code")
