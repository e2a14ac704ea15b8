"""What a plan shows where a package meets the owner's own records and settings."""

import pytest

from chalicelib.resources.agent_secrets import MASK
from tests.support.asking import change_settings
from tests.support.hub_packages import KIT, PATH, agree, plan, publish
from tests.support.mcp_servers import add, local
from tests.support.server import ok

ORDERS = {"method": "GET", "path": "/orders"}
CUSTOMER = {"name": "customer", "value": "{{visitor.id}}"}


def shown(client):
    return [(each["text"], each["unconfined"]) for each in plan(client)["abilities"]]


def test_the_owners_server_is_shown_although_the_package_has_a_function_of_that_name(owner):
    add(owner, local(id="double", name="Shell"))
    assert ("Use your MCP server 'Shell' (double)", True) in shown(owner)


def test_the_owners_function_is_shown_although_the_package_has_a_server_of_that_name(owner, hub):
    ok(owner.api.post("/functions", json=KIT["functions"][0] | {"name": "far"}), 201)
    publish(hub, agent={"defaultSettings": {"enabledTools": {"far": True}}})
    assert ("Use your function far", False) in shown(owner)


def test_an_update_asks_before_it_uses_a_function_that_took_the_place_of_the_packages(owner, hub):
    publish(hub, agent={"defaultSettings": {"enabledTools": {"double": False}}})
    agree(owner)
    ok(owner.api.delete("/functions/fn_kit.double"), 204)
    ok(owner.api.post("/functions", json=KIT["functions"][0]), 201)
    publish(hub, version="1.1.0")
    assert shown(owner) == [("Use your function double", False)]


def test_the_plan_says_where_the_owners_settings_skip_approval(owner):
    change_settings(owner, alwaysAllowedTools={owner.api.headers["X-Profile-Id"]: ["far__wipe", "gmail"]})
    assert plan(owner)["warnings"] == ["Your settings let far__wipe run without asking."]


def with_endpoint(**fields):
    return {"assistant": {"apiCatalogs": [{"id": "a", "baseUrl": "https://a.test", "endpoints": [ORDERS | fields]}]}}


@pytest.mark.parametrize(
    ("before", "after", "asked"),
    [
        (with_endpoint(), with_endpoint(public=True), "GET /orders, for visitors too"),
        (with_endpoint(parameters=[CUSTOMER]), with_endpoint(parameters=[{"name": "customer"}]), "GET /orders"),
        ({"assistant": {}}, {"assistant": {"allowedOrigins": ["https://b.test"]}}, "https://b.test"),
        ({"assistant": {"requireIdentity": True, "identitySecret": MASK}}, {"assistant": {}}, "no signed identity"),
        ({"defaultSettings": {"anonymize": True}}, {}, "personal data"),
        (
            {"defaultSettings": {"anonymize": {"terms": ["Ada"]}}},
            {"defaultSettings": {"anonymize": True}},
            "personal data",
        ),
    ],
)
def test_an_update_that_lowers_a_guard_asks(owner, hub, before, after, asked):
    publish(hub, agent=before)
    agree(owner, secrets=dict.fromkeys(plan(owner)["secrets"], "sixteen-letters-long"))
    publish(hub, version="1.1.0", agent=after)
    [ability] = plan(owner)["abilities"]
    assert asked in ability["text"] + ability.get("detail", "")
    assert ok(owner.api.post(f"{PATH}/update", json={}), 409)["code"] == "consent_required"


@pytest.mark.parametrize("before", [None, True, {"terms": ["Ada"]}])
def test_an_update_that_masks_more_does_not_ask(owner, hub, before):
    publish(hub, agent={"defaultSettings": {"anonymize": before}})
    agree(owner)
    publish(hub, version="1.1.0", agent={"defaultSettings": {"anonymize": {"terms": ["Ada", "Quill"]}}})
    assert shown(owner) == []
