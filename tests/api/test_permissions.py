"""Each route declares a permission, and no credential gets past one that its principal lacks."""

import re

import pytest

from chalicelib.api.routing import Routes
from chalicelib.platform.errors import Forbidden
from chalicelib.resources.principal import API_KEY, NOBODY, Principal
from tests.support.assistants import SHOP, Visitor
from tests.support.server import TOKEN, ok, unique

VISITOR = Principal(kind="visitor", id="ada")


async def handler(call): ...


def test_a_route_that_names_no_permission_cannot_be_declared():
    with pytest.raises(TypeError, match="needs"):
        Routes(__name__).get("/v1/things")


def test_a_route_that_names_an_unknown_permission_cannot_be_declared():
    with pytest.raises(ValueError, match="GET /v1/things needs 'things:read', which is no permission"):
        Routes(__name__).get("/v1/things", needs="things:read")(handler)


@pytest.mark.parametrize("permission", ["approve", "delegate", "private_tools", "threads:read"])
def test_a_visitor_is_refused_what_is_the_owners(permission):
    with pytest.raises(Forbidden, match=permission):
        VISITOR.require(permission)


@pytest.mark.parametrize("principal", [NOBODY, VISITOR, API_KEY], ids=lambda principal: principal.kind)
def test_every_route_refuses_a_principal_without_its_permission(embedded, principal):
    agent_id = unique("shop")
    ok(embedded.api.post("/agents", json={"id": agent_id, "assistant": SHOP | {"public": True}}), 201)
    credentials = {
        "anonymous": {},
        "visitor": Visitor(embedded, agent_id).headers,
        "key": {"Authorization": f"Bearer {TOKEN}"},
    }
    headers = {"x-relay-auth": "", **credentials[principal.kind]}

    statuses = {
        f"{method} {path}": embedded.app.request(
            method, re.sub(r"\{\w+\}", agent_id, path), headers=headers
        ).status_code
        for path, methods in ok(embedded.api.get("/openapi.json"))["paths"].items()
        for method, operation in methods.items()
        if operation["x-permission"] != "deliver" and not principal.can(operation["x-permission"])
    }

    assert len(statuses) > 10
    assert {route: status for route, status in statuses.items() if status != 401} == {}
